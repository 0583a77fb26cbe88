import json
import os
import re
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from overfly.cli.main import GROUND_MODULES
from overfly.shared import Recognizer


@pytest.mark.slow
def test_the_demo_maps_new_ground_on_the_base_install(tmp_path):
    absent = tmp_path / "absent"
    absent.mkdir()
    for name in GROUND_MODULES:
        (absent / f"{name}.py").write_text("raise ModuleNotFoundError(name=__name__)")
    done = subprocess.run(
        [Path(sys.executable).with_name("overfly"), "demo"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(absent)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"mIoU ([\d.]+)", done.stdout)[1]) > 0.75

    folder = tmp_path / "overfly-demo"
    zones = json.loads((folder / "map.geojson").read_text())["features"]
    classes = Recognizer.load(folder / "model.ofm").model.classes
    assert {zone["properties"].get("class") for zone in zones} >= set(classes)
    for name in ("overlay.png", "map.png"):
        assert cv2.imread(folder / name).std() > 20
