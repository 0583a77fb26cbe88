"""A made-up flight, recorded as an aircraft records it."""

import cv2
import msgspec
import numpy as np
from tests.support.maps import HEADER, dotted, status

from overfly.onboard.recorder import channels
from overfly.onboard.recorder.segment import Segment
from overfly.shared.geo.pose import Pose
from overfly.shared.geo.zones import FrameZone
from overfly.shared.messages import ModelSummary, Zones

START = 1_700_000_000  # 2023-11-14 22:13:20 UTC
FIRST = ModelSummary(("water", "weed", "rock"), ("water", "weed"), 16, "a1" * 32)
PUSHED = ModelSummary(("reed", "weed", "water"), ("reed", "weed", "water"), 16, "b2" * 32)
SURVEYED = dotted(4, FIRST.interest)


def frame_over(zone, number, off_centre=0.0, name=None):
    """The zones message of a frame, 20 m wide, whose middle is `off_centre` metres east of a map's zone."""
    east, north = SURVEYED.grid.steps
    longitude, latitude = zone.longitude + off_centre * east, zone.latitude
    corners = [
        (longitude + x * east, latitude + y * north) for x, y in ((-10, 10), (10, 10), (10, -10), (-10, -10))
    ]
    found = FrameZone(zone.name, 400, 1.0, [(10, 10), (30, 10), (30, 30), (10, 30)], [])
    pose = Pose(latitude=latitude, longitude=longitude, height=10)
    return Zones(
        **HEADER,
        frame=number,
        name=name,
        utc=None,
        size=(40, 40),
        zones=[found],
        pose=pose,
        footprint=corners,
    )


def record_survey(folder, named=True):
    """100 s in five segments. A frame comes every 2 s until 32 s, and the first status after 1 s.

    Frames 4n to 4n + 2 show zone n + 1, best the second. The map lists it after the next frame, which
    does not show it. Another model flies from 20 s.
    """
    folder.mkdir(parents=True)
    jpeg, stamp = cv2.imencode(".jpg", np.full((40, 40, 3), 90, np.uint8))[1].tobytes(), channels.Stamp(0, 0)
    for number, seconds in enumerate(
        (range(10), range(10, 20), range(20, 30), range(30, 40), range(40, 101)), 1
    ):
        segment = Segment(folder / f"segment-000{number}.mcap")
        for second in seconds:
            records, frame = {}, second // 2
            if second < 32 and second % 2 == 0:
                name = f"DJI_{frame:04}.JPG" if named else None
                zones = frame_over(SURVEYED.zones[frame // 4], frame, (-8, 0, 6, 14)[frame % 4], name)
                place = {"latitude": zones.pose.latitude, "longitude": zones.pose.longitude}
                records = {
                    "zones": zones,
                    "pose": channels.Fix(timestamp=stamp, altitude=0, pose=zones.pose, **place),
                    "camera": channels.Image(
                        timestamp=stamp, data=jpeg, capture=channels.Capture(time=0, index=frame)
                    ),
                }
            if second:
                records["status"] = status(model=FIRST if second < 20 else PUSHED, utc=START + second)
            if second == seconds[0] or (second < 32 and second % 8 == 7):
                count = min((second + 1) // 8, 4)
                some = {"zones": SURVEYED.zones[:count], "patches": SURVEYED.patches[:count]}
                records["map"] = msgspec.structs.replace(SURVEYED, **some)
            for order, (topic, record) in enumerate(records.items()):
                segment.add(topic, (START + second) * 10**9 + order * 10**7, msgspec.json.encode(record))
        segment.close(last=number == 5)
    return folder
