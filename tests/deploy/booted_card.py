"""Flights of a whole arm64 system. deploy/qemu/system.sh makes the card, and then runs this file.

Run as a program, it writes what goes on the card. The tests follow one card through its life, in order.
"""

import hashlib
import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from tests.support.daemons import OVERFLY, started
from tests.support.models import save_flat_model
from tests.support.scripted_autopilot import LATITUDE, ScriptedAutopilot

from overfly.onboard.daemon.precompile import blank_models
from overfly.onboard.recorder import Recording
from overfly.shared.link import keys
from overfly.shared.model import model_file

FOLDER = Path(os.environ["OVERFLY_CARD"])
CARD, ROOT_OFFSET = FOLDER / "flown.img", 532480 * 512
DEFAULTS = (Path(__file__).parents[2] / "deploy/overfly.toml").read_text()
# The default config, but for what an emulator and a camera with no lens need.
CONFIG = DEFAULTS.replace("[1920, 1080]", "[640, 480]\nframe_rate = 5\ndeadline = 10")
CONFIG += "\n[view]\nfield_of_view = 60\n[map]\ncheck_heading = false\n"
HEARD = FOLDER / "heard.json"  # zones that reached the ground in the first flight

pytestmark = pytest.mark.timeout(900)


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, **options).stdout


def sha256(name):
    return hashlib.sha256((FOLDER / name).read_bytes()).hexdigest()


def copy_to_boot(name, data):
    run("mcopy", "-o", "-i", f"{CARD}@@4M", "-", f"::overfly/{name}", input=data)


def on_boot(name):
    return run("mtype", "-i", f"{CARD}@@4M", f"::{name}").decode()


def in_root(request):
    return run("debugfs", "-R", request, f"{CARD}?offset={ROOT_OFFSET}").decode()


@contextmanager
def booted(name):
    """The aircraft with an autopilot on its serial port, and `overfly watch`. It ends in a power cut."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    endpoint, log = f"tcp://127.0.0.1:{port}", FOLDER / f"{name}.log"
    with ScriptedAutopilot(speed=2.0) as autopilot:
        wire = (
            f"udp,id=wire,host=127.0.0.1,port={autopilot.connection.rpartition(':')[2]},localaddr=127.0.0.1"
        )
        options = {
            "-M": "virt",
            "-cpu": "cortex-a53",  # the least that a card may meet; its kernels were compiled on an a72
            "-m": "1024",
            "-display": "none",
            "-kernel": FOLDER.parent / "vmlinuz",
            "-initrd": FOLDER.parent / "initrd.img",
            "-append": "root=/dev/vda2 rw console=ttyS0 quiet systemd.journald.forward_to_console=1",
            "-drive": f"file={CARD},format=raw,if=virtio",
            "-netdev": f"user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:5555",  # no internet
            "-serial": "chardev:wire",
        }
        command = ["qemu-system-aarch64", "-nodefaults", *(part for pair in options.items() for part in pair)]
        command += ["-chardev", wire, "-chardev", f"file,id=log,path={log}"]
        command += ["-device", "pci-serial,chardev=log", "-device", "virtio-net-pci,netdev=net,romfile="]
        watch = ("watch", endpoint, "--keys", FOLDER, "--timeout", 400)
        with subprocess.Popen(command) as machine, started(*watch, cwd=FOLDER) as watcher:
            try:
                yield endpoint, map(json.loads, watcher.stdout)
            finally:
                machine.kill()
    assert "Compiling kernels" not in log.read_text(errors="replace")


def first(lines, kind, condition=lambda line: True):
    deadline = time.monotonic() + 400
    for line in lines:
        print(json.dumps(line)[:600])
        if line.get("type") == kind and condition(line):
            return line
        assert time.monotonic() < deadline
    raise AssertionError("overfly watch heard nothing")


def test_the_card_has_no_password_and_no_secret_on_its_boot_partition():
    run("cp", "--sparse=always", FOLDER / "card.img", CARD)
    assert all(line.split(":")[1][0] in "*!" for line in in_root("cat /etc/shadow").splitlines())
    secret = keys.load(FOLDER, "aircraft").secret
    with CARD.open("rb") as card:
        assert secret.encode() not in card.read(ROOT_OFFSET)
    assert secret in in_root("cat /var/lib/overfly/aircraft.key")
    assert "serial0" not in on_boot("cmdline.txt")
    assert on_boot("config.txt").count("enable_uart=1") == 1


def test_it_starts_by_itself_and_flies_on_picamera2_until_the_power_goes():
    with booted("picamera2") as (endpoint, lines):
        zones = first(lines, "zones", lambda line: line["footprint"])
        assert ([zone["class"] for zone in zones["zones"]], zones["size"]) == (["water"], [640, 480])
        assert zones["pose"]["latitude"] == pytest.approx(LATITUDE, abs=0.02)
        first(lines, "map", lambda line: line["zones"])
        assert first(lines, "status")["model"]["sha256"] == sha256("first.ofm")
        for name in ("learned.ofm", "pushed.ofm"):
            run(*OVERFLY, "push", FOLDER / name, endpoint, "--keys", FOLDER)
            wanted = sha256(name)
            status = first(lines, "status", lambda line, wanted=wanted: line["model"]["sha256"] == wanted)
        HEARD.write_text(json.dumps(zones))
        print("At the power cut:", status)


def test_after_the_cut_it_has_the_pushed_model_and_takes_a_config_for_v4l2():
    copy_to_boot("overfly.toml", CONFIG.replace('"picamera2"', '"/dev/video0"').encode())
    with booted("vivid") as (_, lines):
        zones = first(lines, "zones", lambda line: line["footprint"])
        assert "road" in [zone["class"] for zone in zones["zones"]]  # the grey bar of vivid's test card
        assert first(lines, "status")["model"]["sha256"] == sha256("pushed.ofm")
    assert on_boot("overfly/report.txt") == "Took overfly.toml.\n"


def test_the_log_of_the_cut_flights_is_on_the_card():
    assert "system" in in_root(f"ls /var/log/journal/{in_root('cat /etc/machine-id').strip()}")


def test_the_recording_of_the_cut_flight_opens(tmp_path):
    root = FOLDER / "root.img"
    run("dd", f"if={CARD}", f"of={root}", "bs=1M", f"skip={ROOT_OFFSET >> 20}", "conv=sparse")
    assert subprocess.run(["e2fsck", "-p", root]).returncode <= 1  # plays the journal, as a boot would
    run("debugfs", "-R", f"rdump /var/lib/overfly/recordings /var/cache/overfly {tmp_path}", root)
    root.unlink()
    flight = min((tmp_path / "recordings").glob("flight-*"))
    recording, heard = Recording(flight), json.loads(HEARD.read_text())
    recorded = [json.loads(record.data) for record in recording.records(["zones"])]
    assert (heard["session"], heard["frame"]) in [(zones["session"], zones["frame"]) for zones in recorded]
    # Not only at the end: the blank model that was pushed may have outvoted the pond by then.
    assert any(recording.map_at(record.time).zones for record in recording.records(["map"]))
    replay = "replay", flight, "--model", FOLDER / "first.ofm", "--export", tmp_path / "map.geojson"
    assert subprocess.run([*OVERFLY, *replay]).returncode == 3  # partial, since it was cut short
    assert json.loads((tmp_path / "map.geojson").read_text())["features"]
    assert not list((tmp_path / "overfly").rglob("*.nbc")), "a kernel was compiled in flight"


def test_it_takes_a_model_from_the_boot_partition_and_the_watchdog_restarts_a_blind_daemon():
    copy_to_boot("Autumn.OFM", (FOLDER / "learned.ofm").read_bytes())
    copy_to_boot("overfly.toml", CONFIG.replace('"picamera2"', '"/dev/video9"').encode())
    with booted("blind") as (_, lines):
        status = first(lines, "status")
        assert status["model"]["sha256"] == sha256("learned.ofm")
        first(lines, "status", lambda line: line["session"] != status["session"])
    assert "Watchdog timeout" in (FOLDER / "blind.log").read_text(errors="replace")


if __name__ == "__main__":
    keys.pair(FOLDER)
    save_flat_model(FOLDER / "first.ofm", interest=["water"])
    save_flat_model(FOLDER / "pushed.ofm", interest=["water", "road"])
    model_file.save(blank_models()[0], FOLDER / "learned.ofm")
    (FOLDER / "overfly.toml").write_text(CONFIG)
    (FOLDER / "ssh.pub").write_text("ssh-ed25519 AAAA not-a-key\n")
