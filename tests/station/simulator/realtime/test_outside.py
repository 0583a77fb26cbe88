import time

import numpy as np
import pytest
from tests.support.scripted_autopilot import HEIGHT, LATITUDE, LONGITUDE, ScriptedAutopilot
from tests.support.waiting import until

from overfly.onboard.pose.autopilot import Autopilot, AutopilotOptions
from overfly.onboard.sources import SourceOptions, open_source
from overfly.shared.pixels import to_bgr
from overfly.station.simulator.realtime.aircraft import Aircraft
from overfly.station.simulator.realtime.outside import OutsideAutopilot
from overfly.station.simulator.scenery import Scenery
from overfly.station.simulator.settings import Settings, SimulationError
from overfly.station.simulator.survey import Survey

PICTURE = np.zeros((200, 200, 3), np.uint8)
PICTURE[78:82, 108:112] = 255  # 10 m east and 20 m north of the middle


def test_the_camera_is_where_the_autopilot_says_and_the_daemon_hears_it_too():
    with ScriptedAutopilot() as scripted:
        outside = OutsideAutopilot(scripted.connection)
        ground = Scenery(PICTURE, 1.0, outside.wait_for_position())
        survey = Survey(ground, Settings(height=120, field_of_view=90, size=(200, 150), rate=5))
        with (
            Aircraft(survey, outside=outside) as aircraft,
            Autopilot(AutopilotOptions(connection=aircraft.autopilot)) as daemons,
            open_source(aircraft.source, SourceOptions(deadline=60)) as camera,
        ):
            until(lambda: daemons.at(time.monotonic()) and daemons.health().clock_error is not None)
            photo = next(photo for frame in camera if (photo := to_bgr(frame.pixels)).any())
            middle = np.argwhere(photo[..., 0] > 127).mean(axis=0)
            assert middle == pytest.approx((74.5 - 20 * 100 / HEIGHT, 99.5 + 10 * 100 / HEIGHT), abs=1)
            scripted.armed = False
            until(lambda: outside.finished)


def test_ground_that_the_aircraft_cannot_reach_is_refused():
    Scenery(PICTURE, 1.0, (LATITUDE + 0.01, LONGITUDE)).require_near((LATITUDE, LONGITUDE))
    with pytest.raises(SimulationError, match=r"111 km.*48\.00000,8\.00000"):
        Scenery(PICTURE, 1.0, (LATITUDE + 1, LONGITUDE)).require_near((LATITUDE, LONGITUDE))
