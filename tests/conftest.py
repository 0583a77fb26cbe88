import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# So that no test downloads the weights, or depends on whether they are cached, unless it asks for `teacher`.
os.environ["OVERFLY_TEACHER"] = "off"
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does, since idle threads spin


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait."""
    return (os.cpu_count() or 1) + 1


@pytest.fixture
def teacher(monkeypatch):
    """Training as a user has it, with the weights from the model hub."""
    monkeypatch.delenv("OVERFLY_TEACHER")


@pytest.fixture(scope="session")
def data():
    """The folder of real imagery and telemetry."""
    if not os.environ.get("OVERFLY_DATA"):
        pytest.skip("set OVERFLY_DATA to a folder of real data")
    return Path(os.environ["OVERFLY_DATA"]).resolve()
