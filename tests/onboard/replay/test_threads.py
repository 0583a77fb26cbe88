import pytest
from tests.support.models import save_flat_model
from tests.support.surveys import small_survey
from threadpoolctl import threadpool_info, threadpool_limits

from overfly.onboard.replay import replay
from overfly.shared import Recognizer
from overfly.station.simulator.photos import write_flight


def blas_threads():
    return max((pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"), default=1)


def test_replay_solves_on_one_thread_and_gives_the_caller_its_own_back(tmp_path):
    save_flat_model(tmp_path / "model.ofm")
    photos, during = write_flight(small_survey(), tmp_path / "photos"), set()
    with threadpool_limits(2, "blas"):
        if blas_threads() == 1:
            pytest.skip("this numpy has no pool of threads")
        replay(
            photos, Recognizer.load(tmp_path / "model.ofm"), progress=lambda *_: during.add(blas_threads())
        )
        assert (during, blas_threads()) == ({1}, 2)
