"""The tutorial's commands, taken from the page and run in one shell."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from PIL import Image
from tests.support.proxy import free_port

from overfly.shared.model import model_file

DOCS = Path(__file__).parents[2] / "docs"


def download_stand_in(reduced, folder):
    """The public photos are 4000 px wide."""
    folder.mkdir(parents=True)
    for path in reduced.glob("*.JPG"):
        with Image.open(path) as photo:
            large = photo.resize((4000, 2250), Image.Resampling.BICUBIC)
            large.save(folder / path.name, quality=95, exif=photo.info["exif"], xmp=photo.info["xmp"])


def run_in_shell(script, folder):
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "XDG_CONFIG_HOME": str(folder / "config"),
        "XDG_STATE_HOME": str(folder / "state"),
    }
    with (folder / "stdout").open("a") as stdout:
        shell = subprocess.Popen(
            ["bash", "-euxc", script],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            start_new_session=True,
        )
    try:
        assert shell.wait() == 0
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    return (folder / "stdout").read_text()


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_tutorial(data, teacher, tmp_path):
    page = (DOCS / "tutorial.md").read_text()
    set_up, labelling, mapping, *blocks = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    assert "overfly " not in set_up  # it needs the internet, so it is the one block that is not run
    download_stand_in(data / "brighton", tmp_path / "drone_dataset_brighton_beach" / "images")
    shutil.copytree(DOCS / "brighton", tmp_path / "docs" / "brighton")
    naming, label = labelling.splitlines()
    script = [
        naming,
        "".join(blocks).replace(":5555", f":{free_port()}"),
        "wait $!",  # the daemon, started last, must end well
        "kill -0 %1",  # and the station must still be up
        f"exec 3< <(exec {label})",
        "read -r address <&3; kill $!; echo Labelling at $address",
        # tests/station/label paints and trains. Here, another model stands in for the one that it gives.
        "cp brighton/first.ofm site.ofm",
        mapping,
    ]

    printed = run_in_shell("\n".join(script), tmp_path)

    out = tmp_path / "brighton"
    assert re.search(r"^http://127\.0\.0\.1:\d+", printed, re.MULTILINE)
    assert "Labelling at http://127.0.0.1:" in printed
    assert "road" in (tmp_path / "report.html").read_text()
    assert "road" in (out / "report.html").read_text()
    assert len(list((out / "seen").glob("*.jpg"))) == 18
    roads = [zone["properties"] for zone in json.loads((tmp_path / "zones.geojson").read_text())["features"]]
    assert {zone["class"] for zone in roads} == {"road"}
    assert 1800 < sum(zone["area_m2"] for zone in roads) < 3000  # of 13,000 m² flown over

    lines = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    heard = [{zone["class"] for zone in line["zones"]} for line in lines if line.get("type") == "zones"]
    assert set().union(*heard[:3]) == {"road"}
    assert set().union(*heard[3:]) == {"road", "water"}
    assert model_file.load(out / "flying.ofm").interest == ("road", "water")
    assert "<name>water</name>" in (out / "zones.kml").read_text()
    assert any((tmp_path / "state").rglob("*.mcap")), "the station saved nothing"
