"""What the scripts refuse before they start, and that the pins and the health check hold."""

import configparser
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from tests.support.daemons import ANY_PORT, started, write_photos
from tests.support.models import save_flat_model
from tests.support.waiting import until

from overfly.onboard.daemon import systemd
from overfly.onboard.daemon.precompile import blank_models
from overfly.shared.link import keys
from overfly.shared.model.model import Description

DEPLOY = Path(__file__).parents[2] / "deploy"
CARD = ("stock.img", "-o", "card.img", "--model", "model.ofm", "--keys", ".")

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the scripts are for Linux")


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        (("-o", "stock.img"), "exists or is a device"),
        (("-o", "link.img"), "exists or is a device"),
        (("-o", "nowhere/card.img"), "no folder nowhere"),
        (("--model", "ground.key"), "not a model"),
        (("--keys", "ground.key"), "not an aircraft's key"),
        (("--config", "none.toml"), "none.toml is not a file"),
        (("--ssh-key", "ground.key"), "not a public SSH key"),
        (("--hostname", "my drone"), "hostname is my drone"),
        (("--hotspot", "field"), "needs --country"),
        (("--wifi", "field", "--country", "GB"), "8 to 63"),
        (("--colour",), "Unknown option --colour"),
        (("--model",), "needs a value"),
    ],
)
def test_the_card_tool_refuses_a_mistake_and_writes_nothing(tmp_path, more, expected):
    keys.pair(tmp_path)
    save_flat_model(tmp_path / "model.ofm")
    (tmp_path / "stock.img").write_text("stock")
    (tmp_path / "link.img").symlink_to(tmp_path / "absent")
    before = sorted(tmp_path.iterdir())
    command = [DEPLOY / "card.sh", *CARD, *more]
    done = subprocess.run(command, cwd=tmp_path, input="short\n", capture_output=True, text=True)
    assert done.returncode == 1 and expected in done.stderr
    assert (sorted(tmp_path.iterdir()), (tmp_path / "stock.img").read_text()) == (before, "stock")


@pytest.mark.parametrize("hotspot", [True, False])
def test_only_a_hotspot_turns_off_protected_management_frames(tmp_path, hotspot):
    function = re.search(
        r"^add_wifi\(\) \{.*?^\}", (DEPLOY / "card.sh").read_text(), re.DOTALL | re.MULTILINE
    )[0]
    names = {"hotspot": "field" * hotspot, "wifi": "home" * (not hotspot), "password": "12345678"}
    subprocess.run(
        ["bash", "-euc", f"{function}\nadd_wifi"],
        env=os.environ | names | {"root": str(tmp_path)},
        check=True,
    )
    profile = configparser.ConfigParser()
    profile.read(next(tmp_path.rglob("*.nmconnection")))
    security = dict(profile["wifi-security"])
    assert security.pop("psk") == "12345678" and security.pop("key-mgmt") == "wpa-psk"
    assert security == {"proto": "rsn"} | (
        {"pmf": "1", "pairwise": "ccmp", "group": "ccmp"} if hotspot else {}
    )


@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
def test_the_pins_meet_the_dependencies(suite):
    pins = dict(re.findall(r"^(\S+)==(\S+)", (DEPLOY / f"constraints-{suite}.txt").read_text(), re.MULTILINE))
    project = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]
    for needed in map(Requirement, project["dependencies"]):
        assert needed.name in pins and pins[needed.name] in needed.specifier, "run deploy/pin.sh"


def test_every_method_is_compiled_ahead():
    assert {type(model.description) for model in blank_models()} == set(Description.__args__)


def test_the_health_check_passes_on_a_frame_and_on_nothing_less(tmp_path_factory, monkeypatch):
    address = tmp_path_factory.mktemp("h") / "s"
    monkeypatch.setenv("NOTIFY_SOCKET", str(address))
    with subprocess.Popen([sys.executable, DEPLOY / "healthy.py"]) as check:
        until(address.exists)
        systemd.notify("READY=1")
        with pytest.raises(subprocess.TimeoutExpired):
            check.wait(0.2)
        systemd.notify("WATCHDOG=1")
    assert check.returncode == 0


@pytest.mark.slow
def test_after_prepare_a_flight_compiles_nothing(tmp_path):
    environment = {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    with started("prepare", cwd=tmp_path, environment=environment) as prepare:
        assert prepare.wait() == 0
    kernels = sorted(tmp_path.rglob("*.nbc"))
    subprocess.run([sys.executable, "-m", "tests.deploy.synthetic", tmp_path], check=True, cwd=DEPLOY.parent)
    flight = ("--model", "model.ofm", "--source", write_photos(tmp_path / "photos", 2), "--publish", ANY_PORT)
    with started("run", *flight, "--scale", "0.7", cwd=tmp_path, environment=environment) as daemon:
        assert "Classified 2 frames" in daemon.communicate()[1]
    assert kernels and kernels == sorted(tmp_path.rglob("*.nbc"))


def test_what_is_imported_ahead_needs_no_ground_library():
    script = "import sys; from overfly.cli.main import GROUND_MODULES, build\n"
    script += "sys.modules.update(dict.fromkeys(GROUND_MODULES)); build()\n"
    script += "from overfly.onboard.daemon.precompile import import_what_flies; import_what_flies()"
    subprocess.run([sys.executable, "-c", script], check=True)
