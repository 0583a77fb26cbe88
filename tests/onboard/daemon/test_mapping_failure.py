import threading

import pytest
from tests.support.daemons import first, flying
from tests.support.waiting import until

from overfly.onboard.pipeline.fusion.registry import ZoneRegistry
from overfly.onboard.recorder import Recording
from overfly.shared.messages import Status, Zones
from overfly.station import Subscriber


@pytest.mark.parametrize("step", ["rewrite", "close"])
def test_the_flight_and_its_map_carry_on_after_mapping_fails(tmp_path, monkeypatch, caplog, step):
    failing, sound = threading.Event(), getattr(ZoneRegistry, step)

    def half_done(*arguments):
        done = sound(*arguments)
        if failing.is_set():
            raise IndexError("a slip")
        return done

    monkeypatch.setattr(ZoneRegistry, step, half_done)
    with flying(tmp_path, speed=100.0) as daemon, Subscriber(daemon.publisher.address) as ground:
        before = until(lambda: ground.map.zones)
        failing.set()
        first(ground, Status, lambda status: any("a slip" in problem for problem in status.problems))
        failing.clear()
        first(ground, Zones)
        known = ground.map.next_id
        after = until(lambda: max(zones := ground.map.zones) >= known and zones)
        assert before.keys() <= after.keys() and not ground.malformed
    (flight,) = (tmp_path / "card").iterdir()
    assert after.keys() <= Recording(flight).map_at().zones.keys()
    assert caplog.text.count("IndexError: a slip") == 1
