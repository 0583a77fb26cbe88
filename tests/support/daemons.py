"""Real daemons for tests: in a thread, or as `overfly` processes."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import cv2
from tests.support.models import save_flat_model, scene
from tests.support.waiting import until

from overfly.onboard.config import load
from overfly.onboard.daemon.daemon import Daemon
from overfly.station.bench.synthetic_camera import SyntheticCamera

OVERFLY = [sys.executable, "-c", "from overfly.cli.main import main; main()"]
ANY_PORT = "tcp://127.0.0.1:0"


def pond():
    return scene(320, 192, water=(96, 48, 224, 144))


def write_photos(folder, count):
    folder.mkdir(exist_ok=True)
    for number in range(count):
        cv2.imwrite(str(folder / f"{number}.png"), pond())
    return folder


@contextmanager
def started(*arguments, cwd, environment=(), **options):
    """An `overfly` process whose keys and recordings stay in `cwd`."""
    inherited = {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"}
    homes = {"XDG_CONFIG_HOME": str(cwd), "XDG_STATE_HOME": str(cwd), "STATE_DIRECTORY": ""}
    environment = {k: v for k, v in (inherited | homes | dict(environment)).items() if v is not None}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [*OVERFLY, *map(str, arguments)]
    with subprocess.Popen(command, cwd=cwd, env=environment, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def flying(folder, settings=(), *, picture=None, rate=20, speed=30.0, set_off=None):
    """A daemon in a thread, over a pond every 100 m. `settings` has keys such as "link.keys"."""
    model = Path(folder, "model.ofm")
    if not model.exists():
        save_flat_model(model, interest=["water"])
    defaults = {"model": str(model), "recorder.folder": str(Path(folder, "card")), "map.check_heading": False}
    link = {} if "link.dial" in dict(settings) else {"link.publish": ANY_PORT}
    camera = SyntheticCamera(pond() if picture is None else picture, 0.25, rate, speed, set_off)
    daemon = Daemon(load(None, defaults | link | dict(settings)), camera)
    stop, up, failures = threading.Event(), threading.Event(), []

    def run():
        try:
            daemon.run(stop.is_set, up.set)
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        with patch(
            "overfly.onboard.link.publisher._JOIN_SECONDS", 0
        ):  # this camera never ends, so none can miss out
            until(lambda: up.is_set() or failures, 300)
        if not failures:
            yield daemon
    finally:
        stop.set()
        thread.join(60)
    if failures:
        raise failures[0]
    assert not thread.is_alive(), "the daemon did not stop"


def first(subscriber, kind, condition=lambda message: True):
    """The next message of that type that meets the condition."""

    def look():
        while message := subscriber.receive(0):
            if isinstance(message, kind) and condition(message):
                return message
        return None

    return until(look)
