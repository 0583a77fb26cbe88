"""The base install, from a wheel, in an environment that cannot see the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from tests.support.dems import write_dem
from tests.support.proxy import free_port

ROOT = Path(__file__).parents[2]

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(["uv", "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_packages(wheel):
    files = {
        path.relative_to(package.parent).as_posix()
        for package in ROOT.glob("*/overfly")
        if package.parent.name in {"shared", "trainer", "onboard", "station", "cli"}
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert "overfly/station/page/web/index.html" in files
    with zipfile.ZipFile(wheel) as archive:
        assert files == {name for name in archive.namelist() if name.startswith("overfly/")}


def test_the_base_install_flies_and_names_what_it_lacks(wheel, tmp_path):
    venv = tmp_path / "venv"
    subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, venv], check=True, cwd=tmp_path)
    subprocess.run(["uv", "pip", "install", "--quiet", "--python", venv, wheel], check=True, cwd=tmp_path)
    environment = {"PATH": os.defpath, "HOME": str(tmp_path)}

    def overfly(line, status=0):
        command = [venv / "bin" / "overfly", *line.split()]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    overfly("demo .")
    zones = json.loads((tmp_path / "map.geojson").read_text())["features"]
    assert {"road", "water"} <= {zone["properties"]["class"] for zone in zones}

    overfly("simulate --write flight --area 100x100 --relief 5")
    (tmp_path / "overfly.toml").write_text(
        f'model = "model.ofm"\nsource = "flight"\n[link]\npublish = "tcp://127.0.0.1:{free_port()}"\n'
    )
    overfly("pair")
    overfly("check --config overfly.toml")
    overfly("run --config overfly.toml --photo-rate 10")
    overfly("replay .local/state/overfly/recordings/flight-0001 --model model.ofm --export again.geojson")
    assert json.loads((tmp_path / "again.geojson").read_text())["features"]

    write_dem(tmp_path / "dem.tif")
    assert "`overfly terrain" in overfly("replay flight --model model.ofm --terrain dem.tif", status=1).stderr
    shutil.copy(ROOT / "tests/formats/terrain-v1/slope.oft", tmp_path)
    overfly("replay flight --model model.ofm --terrain slope.oft")

    for line in ("station", "terrain dem.tif", "replay flight --model model.ofm --export map.tif"):
        message = overfly(line, status=1).stderr
        assert "[ground]" in message and "Traceback" not in message
