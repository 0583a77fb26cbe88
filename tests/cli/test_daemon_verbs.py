"""run, watch, pair, push, check and bench, as processes."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from tests.support.commands import failure_of
from tests.support.daemons import ANY_PORT, first, flying, started, write_photos
from tests.support.models import save_flat_model
from tests.support.proxy import free_port
from tests.support.scripted_autopilot import ScriptedAutopilot

from overfly.onboard.recorder import Recording
from overfly.shared.link.keys import load
from overfly.shared.messages import Status, Zones
from overfly.station import Subscriber

ROOT = Path(__file__).parents[2]
RUN = ("run", "--model", "model.ofm", "--source", "photos")
UNHURRIED = ("--photo-rate", 0.4)  # so that neither a frame nor a subscriber that is held up misses its turn


@pytest.fixture
def here(tmp_path):
    save_flat_model(tmp_path / "model.ofm", interest=["water"])
    write_photos(tmp_path / "photos", 2)
    return tmp_path


@pytest.fixture
def overfly(here, monkeypatch, capsys):
    """Runs a command in this process; gives its failure if any, and its output."""
    monkeypatch.chdir(here)
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(here))
    return lambda *arguments: (failure_of(*arguments), capsys.readouterr().out)


def test_watch_and_the_documented_lines_get_a_short_run_from_first_to_last(here):
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    page = (ROOT / "docs/reference/wire-format.md").read_text()
    lines = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    assert len(lines.splitlines()) <= 10
    with (
        subprocess.Popen([sys.executable, "-c", lines, endpoint], stdout=subprocess.PIPE, text=True) as plain,
        started("watch", endpoint, "--until-end", cwd=here) as watch,
    ):
        try:
            assert "Waiting" in watch.stderr.readline()
            with started(*RUN, *UNHURRIED, "--publish", endpoint, cwd=here) as daemon:
                assert (daemon.communicate()[0], daemon.returncode) == ("", 0)
            assert plain.stdout.readline().split()[1:] == ["water", str(128 * 96)]
        finally:
            plain.kill()
        messages = [json.loads(line) for line in watch.communicate()[0].splitlines()]
    zones = [message for message in messages if message["type"] == "zones"]
    assert [(m["version"], m["sequence"], m["name"]) for m in zones] == [(1, 1, "0.png"), (1, 2, "1.png")]
    assert sorted(zones[0]["zones"][0]["outline"]) == [[96, 48], [96, 144], [224, 48], [224, 144]]
    assert (zones[0]["zones"][0]["class"], zones[0]["unlocated"]) == ("water", "no position")
    assert (messages[-1]["state"], messages[-1]["frames"], watch.returncode) == ("ended", 2, 0)
    assert len(list(Recording(here / "overfly/recordings").records({"zones"}))) == 2


def test_systemd_hears_of_readiness_and_of_each_advance_and_sigterm_is_clean(here, monkeypatch):
    # The daemon's own folder: under QEMU, as on macOS, a token there shows that both ends are one user.
    monkeypatch.setenv("XDG_CONFIG_HOME", str(here))
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
        Subscriber(endpoint, until_end=True) as ground,
    ):
        systemd.bind(f"\0overfly-test-{os.getpid()}")
        systemd.settimeout(300)
        slow, environment = ("--photo-rate", "0.01"), {"NOTIFY_SOCKET": f"@overfly-test-{os.getpid()}"}
        with started(*RUN, *slow, "--publish", endpoint, cwd=here, environment=environment) as daemon:
            assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
            systemd.settimeout(0.5)
            with pytest.raises(TimeoutError):  # no frame, no vouching
                systemd.recv(99)
            first(ground, Status, lambda status: status.frames)
            daemon.send_signal(signal.SIGTERM)
            assert "Traceback" not in daemon.communicate()[1]
        assert (daemon.returncode, systemd.recv(99), list(ground)[-1].state) == (0, b"STOPPING=1", "stopped")


def test_an_unreadable_photo_is_counted_and_the_exit_says_so(here):
    (here / "photos/1.png").write_bytes(b"rubbish")
    with started(*RUN, "--publish", ANY_PORT, "--no-record", cwd=here) as daemon:
        assert "read 1 of 2 photos" in daemon.communicate()[1].splitlines()[-1]
    assert daemon.returncode == 1
    assert not (here / "overfly").exists()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("run",), "--model"),
        ((*RUN, "--threads", "0"), "threads = 0"),
        (("watch", "http://a"), "tcp://HOST:PORT"),
    ],
)
def test_a_mistake_gets_a_message(here, arguments, expected):
    with started(*arguments, cwd=here) as process:
        error = process.communicate()[1]
    assert (process.returncode, error[:7], expected in error) == (1, "Error: ", True)


def test_pair_push_and_watch(overfly, here):
    assert overfly("pair", "keys") == (None, "keys/aircraft.key\nkeys/ground.key\n")
    assert "exists" in overfly("pair", "keys")[0]
    assert overfly("pair", "keys", "--add", "tablet", "--revoke", "ground")[0] is None
    assert list(load(here / "keys", "aircraft").trusted) == ["tablet"]
    save_flat_model("new.ofm", interest=["grass"])
    with flying(here, {"link.keys": str(here / "keys")}) as daemon:
        link = daemon.publisher.address, "--keys", "keys/tablet.key"
        assert "now runs" in overfly("push", "new.ofm", *link)[1]
        assert daemon.publisher.model.interest == ("grass",)
        assert overfly("push", "previous", *link)[0] is None
        assert daemon.publisher.model.interest == ("water",)
        with started("watch", *link, "--topic", "map", "--count", "1", cwd=here) as watch:
            assert [json.loads(line)["type"] for line in watch.stdout] == ["map"]


def test_check_passes_a_sound_aircraft_and_names_each_fault(overfly, here):
    def check(settings, *options):
        (here / "a.toml").write_text(f'model = "model.ofm"\nsource = "photos"\n{settings}')
        failure, output = overfly("check", "--config", "a.toml", "--json", *options)
        return failure, {
            row["check"]: (row["verdict"], row["text"]) for row in map(json.loads, output.splitlines())
        }

    overfly("pair", "keys")
    with ScriptedAutopilot() as autopilot:
        link = f'link = {{publish = "{ANY_PORT}", keys = "keys"}}\n'
        pose = f'autopilot = {{connection = "{autopilot.connection}", system = 1}}\n'
        failure, rows = check(f"{link}{pose}view.field_of_view = 60", "--wait", "60")
    assert failure is None
    assert [rows[name][0] for name in ("model", "camera", "pose", "view", "keys")] == ["ok"] * 5

    (here / "model.ofm").write_bytes(b"")
    (here / "keys/aircraft.key").chmod(0o644)
    with socket.socket(type=socket.SOCK_DGRAM) as mute:
        mute.bind(("127.0.0.1", 0))
        pose = f'autopilot.connection = "udpout:127.0.0.1:{mute.getsockname()[1]}"\n'
        failure, rows = check(
            f"{link}{pose}recorder.folder = 'model.ofm/a'", "--wait", "0.2", "--source", "nothing"
        )
    remedies = {
        "model": "overfly train",
        "camera": "Expected",
        "pose": "Check",
        "disk": "folder",
        "keys": "chmod",
    }
    assert failure == 1
    assert [(rows[name][0], text in rows[name][1]) for name, text in remedies.items()] == [("fail", True)] * 5
    assert rows["clock"][0] == "warn"


def test_bench_measures_the_real_daemon(overfly):
    options = "--source", "photos", "--size", "320x192", "--seconds", "0.3", "--json"
    found = json.loads(overfly("bench", "--model", "model.ofm", *options)[1])
    assert (found["size"], found["picture"]) == ([320, 192], "from the source")
    assert min(found["classify_ms"], found["latency_ms"], found["highest_frame_rate"], found["cpu_ms"]) > 0
    assert sys.platform != "linux" or 0 < found["heap_mb"] < found["resident_mb"]


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["spoilt cache", "nowhere to write"])
def test_it_starts(here, fault):
    """From a copy of the install, in which the kernels of one folder have the fault."""
    with flying(here):  # so that the others are in the cache
        pass
    for package in ("shared", "onboard"):
        drafts = shutil.ignore_patterns("*.part", "*.pyc.*")  # of other tests, and gone in a moment
        shutil.copytree(ROOT / package, here / package, ignore=drafts)
    cache = here / "onboard/overfly/onboard/pipeline/geometry/__pycache__"
    if fault == "spoilt cache":
        for number, path in enumerate([*cache.glob("*.nbc"), *here.glob("shared/**/bits.*.nbc")]):
            path.write_bytes(path.read_bytes()[: 500 * (number % 2)])
    else:
        shutil.rmtree(cache, ignore_errors=True)
        cache.touch()  # unlike a mode, this stops root too
    homeless = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME"))
    homeless |= {"HOME": os.devnull, "PYTHONPATH": f"{here / 'shared'}:{here / 'onboard'}"}
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    with (
        Subscriber(endpoint) as ground,
        started(*RUN, *UNHURRIED, "--publish", endpoint, cwd=here, environment=homeless) as daemon,
    ):
        log = daemon.communicate()[1]
        assert daemon.returncode == 0, log
        assert first(ground, Zones).zones[0].name == "water"
    assert fault == "nowhere to write" or "Compiling" in log
