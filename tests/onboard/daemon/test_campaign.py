"""A short, seeded run of the fault campaign, without the timing."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

# The soak is long enough that memory is first judged after its buffers have filled, which takes about 6 s.
# It is too short for a push, since remapping would fill the very seconds whose heaps are compared.
SHORT = "kills cuts inputs soak --seed 1 --kills 3 --cuts 4 --inputs 200 --minutes 0.4 --pushes 0 --untimed"


@pytest.mark.slow
def test_the_campaign_passes():
    command = [sys.executable, "-m", "benchmarks.faults", *SHORT.split()]
    result = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    kills, cuts, inputs, soak = map(json.loads, result.stdout.splitlines())
    assert (kills["kills"], cuts["maps_equal"], inputs["inputs"]) == (3, 4, 200)
    assert kills["model_swaps"] and kills["power_cuts"] and cuts["models_pushed"] == 2
    assert soak["aligned"] > 0


@pytest.mark.slow
def test_the_daemon_is_heard_across_the_radio_and_its_outage():
    command = [sys.executable, "-m", "benchmarks.faults", "radio", "--radio", "60", "--untimed"]
    result = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert json.loads(result.stdout)["zones"] > 10
