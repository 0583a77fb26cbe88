import os
import subprocess
import sys

import numpy as np
import pytest
from numba import config
from tests.support.flights import GRASS, WATER, photograph, pose_at, save_photo
from tests.support.models import save_flat_model
from tests.support.waiting import until

from overfly.cli.compile_ahead import STAGES, compiling_ahead
from overfly.shared.kernels.jit import kernel


@pytest.mark.slow
def test_the_children_leave_a_replay_only_the_recogniser_to_compile(tmp_path, monkeypatch):
    cache = tmp_path / "cache"
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(cache))
    monkeypatch.setattr(config, "CACHE_DIR", str(cache))
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    with compiling_ahead(*STAGES):
        kernel(lambda: 1)()
        for last in ("least_squares._add_front", "borders._draw"):
            until(lambda last=last: list(cache.glob(f"*/{last}.*")), 300)
    ahead = set(cache.glob("*/*.nbc"))
    (flight := tmp_path / "flight").mkdir()
    for north in (0, 10, 20):
        picture = photograph(lambda x, y: np.where(np.hypot(x, y) < 7, WATER, GRASS), 0, north)
        save_photo(flight / f"{north}.jpg", picture, pose_at(0, north), second=north)
    command = [sys.executable, "-c", "from overfly.cli.main import main; main()", "replay", flight]
    subprocess.run([*command, "--model", save_flat_model(tmp_path / "model.ofm")], check=True)
    assert {path.name.partition(".")[0] for path in set(cache.glob("*/*.nbc")) - ahead} == {"bits", "rings"}
