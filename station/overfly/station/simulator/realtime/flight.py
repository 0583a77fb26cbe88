"""A survey flown in real time for a real daemon, whose map comes back through a real subscriber."""

import logging
import math
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from overfly.shared.link.endpoint import DEFAULT_ENDPOINT
from overfly.shared.messages import Preview, Status, Zones
from overfly.station.client.subscriber import Subscriber
from overfly.station.ports import reserved_port
from overfly.station.simulator.realtime.aircraft import HOST, Aircraft
from overfly.station.simulator.realtime.outside import OutsideAutopilot
from overfly.station.simulator.report import Outcome
from overfly.station.simulator.settings import SimulationError
from overfly.station.simulator.survey import Survey
from overfly.trainer.fit import Progress, silent

PATIENCE = 300.0  # seconds for a daemon of our own to start, which may have to compile its kernels
SETTLE = 3.0  # seconds after which another daemon is taken to be ready, or its map to be final
log = logging.getLogger(__name__)


def fly(
    survey: Survey,
    model: Path,
    endpoint: str | None = None,
    progress: Progress = silent,
    on_preview: Callable[[Preview], None] | None = None,
    *,
    outside: OutsideAutopilot | None = None,
    recordings: Path | None = None,
) -> Outcome:
    """Start `overfly run` with this model, fly the survey for it, and stop it.

    An `outside` autopilot flies its own mission instead. The daemon records only if given `recordings`.
    """
    topics = ["status", "zones", "map"] + ["preview"] * bool(on_preview)
    with ExitStack() as stack:
        endpoint = endpoint or f"tcp://{HOST}:{stack.enter_context(reserved_port())}"
        subscriber = stack.enter_context(Subscriber(endpoint, topics=topics))
        aircraft = stack.enter_context(Aircraft(survey, outside=outside))
        config = stack.enter_context(_configuration(aircraft, endpoint, recordings))
        daemon = stack.enter_context(_DaemonProcess(config, model))
        progress("Starting the daemon", 0, 1)
        while not _ready(subscriber, aircraft):
            daemon.check(starting=True)
            subscriber.receive(0.2)
        for event in _flight(aircraft, subscriber, progress):
            daemon.check(starting=False)
            if on_preview and isinstance(event, Preview):
                on_preview(event)
        daemon.stop()  # it sends the rest of its map, and then its last status
        while not subscriber.ended:
            if subscriber.receive(5 * SETTLE) is None:
                raise SimulationError(f"The daemon stopped without sending its whole map.\n{daemon.log()}")
        return _outcome(subscriber)


def serve(
    survey: Survey,
    port: int,
    endpoint: str | None = None,
    progress: Progress = silent,
    *,
    outside: OutsideAutopilot | None = None,
    recordings: Path | None = None,
) -> Outcome:
    """Wait for a daemon that the user starts, and fly the survey for it."""
    endpoint = endpoint or DEFAULT_ENDPOINT
    with Subscriber(endpoint) as subscriber:
        with (
            Aircraft(survey, port, port and port + 1, outside) as aircraft,
            _configuration(aircraft, endpoint, recordings) as config,
        ):
            log.info("Camera: %s. Autopilot: %s.", aircraft.source, aircraft.autopilot)
            log.info("Waiting for: overfly run --config %s --model MODEL", shlex.quote(str(config)))
            while not aircraft.connected:
                time.sleep(0.1)
            connected = time.monotonic()
            while not _ready(subscriber, aircraft):
                # It may publish somewhere that we do not hear. One that we do hear is given longer.
                if time.monotonic() > connected + SETTLE * (10 if subscriber.connected else 1):
                    break
                subscriber.receive(0.2)
            for _ in _flight(aircraft, subscriber, progress):
                pass
        revision = None
        while revision != (revision := subscriber.map.revision):
            time.sleep(SETTLE)
        if "status" not in subscriber.latest:
            log.warning("No score: nothing was heard at %s. Only a daemon without keys is heard.", endpoint)
        return _outcome(subscriber)


def _flight(aircraft: Aircraft, subscriber: Subscriber, progress: Progress) -> Iterator[object]:
    """Set off, and yield what the subscriber hears (None while nothing) until the last frame is in."""
    if outside := aircraft.outside:
        log.info("The camera is ready. Fly your mission; disarming or Ctrl-C ends it.")
        with suppress(KeyboardInterrupt):
            while not outside.finished:
                yield subscriber.receive(0.2)
        return
    aircraft.set_off()
    total = aircraft.survey.duration + 2 / aircraft.survey.settings.rate
    while (flown := aircraft.survey_time(time.monotonic())) < total:
        progress("Flying, in seconds", round(flown), math.ceil(total))
        yield subscriber.receive(0.2)


def _ready(subscriber: Subscriber, aircraft: Aircraft) -> bool:
    """Whether the daemon locates frames; or takes them at all, from an aircraft that has yet to take off."""
    latest = subscriber.latest.get("zones")
    return isinstance(latest, Zones) and (latest.footprint is not None or bool(aircraft.outside))


def _outcome(subscriber: Subscriber) -> Outcome:
    status = subscriber.latest.get("status")
    if not (isinstance(status, Status) and status.model):
        return Outcome()
    return Outcome(status.frames, subscriber.map, status.model.interest)


@contextmanager
def _configuration(aircraft: Aircraft, endpoint: str, recordings: Path | None) -> Iterator[Path]:
    settings = aircraft.survey.settings
    # Made-up flights must not push real ones out of the quota.
    recorder = f"folder = {_quoted(str(recordings.absolute()))}" if recordings else "enabled = false"
    with tempfile.TemporaryDirectory(prefix="overfly-") as folder:
        path = Path(folder, "simulator.toml")
        path.write_text(
            f'source = "{aircraft.source}"\n'
            f"camera.deadline = {2 + 2 / settings.rate}\n"
            f"camera.latency = {aircraft.latency}\n"
            f"view.field_of_view = {settings.field_of_view}\n"
            f'autopilot.connection = "{aircraft.autopilot}"\n'
            f"{'' if aircraft.outside else 'autopilot.system = 1'}\n"
            "autopilot.gimbal = false\n"  # the simulated camera is fixed to the airframe
            f"recorder.{recorder}\n"
            f"link.publish = {_quoted(endpoint)}\n"
            f"link.preview_width = {min(settings.size[0], 1920)}\n",
            "utf-8",
        )
        yield path


def _quoted(text: str) -> str:
    return msgspec.json.encode(text).decode()


class _DaemonProcess:
    def __init__(self, config: Path, model: Path) -> None:
        self._log = config.with_name("daemon.log")
        self._deadline = time.monotonic() + PATIENCE
        command = [sys.executable, "-P", "-c", "from overfly.cli.main import main; main()", "run"]
        with self._log.open("wb") as file:
            self._process = subprocess.Popen(
                [*command, f"--config={config}", f"--model={model}"], stdout=file, stderr=file
            )

    def __enter__(self) -> "_DaemonProcess":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        try:
            self._process.wait(5 * SETTLE)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def stop(self) -> None:
        self._process.terminate()

    def log(self) -> str:
        return "\n".join(self._log.read_text("utf-8", "replace").splitlines()[-20:])

    def check(self, starting: bool) -> None:
        if self._process.poll() is not None:
            raise SimulationError(f"The daemon has exited. It said:\n{self.log()}")
        if starting and time.monotonic() > self._deadline:
            raise SimulationError(f"The daemon located no frame in {PATIENCE:.0f} s. It said:\n{self.log()}")
