"""Files played at their own pace."""

import time

import pytest
from tests.support.daemons import write_photos
from tests.support.waiting import until

from overfly.onboard.playback import Pace, Playback
from overfly.onboard.sources import open_source


@pytest.mark.parametrize(
    ("every_frame", "delays"), [(False, [0, 0.5, 0, 0.25, 0, 0]), (True, [0, 0.5, 0, 0.5, 5, 0])]
)
def test_a_late_reader_a_long_gap_and_a_step_back(every_frame, delays):
    pace, now, found = Pace(2, every_frame), 100.0, []
    for moment, work in [(0, 0), (1, 0.75), (2, 0), (3, 0), (60, 0), (5, 0)]:
        found.append(pace.delay(moment, now))
        now += found[-1] + work
    assert found == delays


def test_playback_waits_for_each_photo_and_a_slow_reader_gets_the_newest(tmp_path):
    with open_source(write_photos(tmp_path, 6)) as source:
        prepared, taken = [], []
        for frame, captured in Playback(source, 50, 1, lambda frame: prepared.append(time.monotonic())):
            taken.append((frame.index, captured))
            until(lambda: source.state == "ended")
    assert len(prepared) == 1
    assert len(taken) <= 2
    assert taken[-1][0] == 5
    assert taken[-1][1] >= prepared[0] + 5 / 50
