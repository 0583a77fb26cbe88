"""Thumbnails are cut where the frame shows their zones."""

from dataclasses import replace

import cv2
import numpy as np
from tests.support.flights import ground_in_view, shoot, stated_view, to_degrees

from overfly.onboard.link.previews import ThumbnailQueue
from overfly.shared.geo.zones import GroundZone, MapChanges


def zone_at(number, east, north):
    longitude, latitude = to_degrees(east, north)
    return GroundZone(number, "water", round(latitude * 1e7), round(longitude * 1e7), 100, 50, 1, 1)


def test_a_thumbnail_is_centred_on_its_zone_and_cut_once():
    angles, size = (40, 15, -10), (480, 320)
    frame = shoot(lambda east, north: np.zeros_like(east), 0, 0, angles=angles, size=(960, 640))
    view = stated_view(replace(frame, pixels=np.zeros((640, 960, 3), np.uint8)))
    east, north = (axis[100, 300] for axis in ground_in_view(0, 0, 40, angles, size))
    picture = cv2.circle(np.zeros((320, 480, 3), np.uint8), (300, 100), 6, (255, 255, 255), -1)
    seen, withdrawn, done = (zone_at(number, east, north) for number in (1, 2, 3))
    queue = ThumbnailQueue()
    queue.update(MapChanges(revision=1, zones=(seen, withdrawn, done, zone_at(4, 500, 0))), done={3})
    queue.update(MapChanges(revision=2, withdrawn=(2,)), done={3})
    assert not queue.cut()
    queue.add(7, picture, lambda: view)
    (thumbnail,) = queue.cut()
    assert (thumbnail.zone, thumbnail.frame) == (1, 7)
    bright = np.argwhere(cv2.imdecode(np.frombuffer(thumbnail.jpeg, np.uint8), 0) > 128)
    assert np.allclose(bright.mean(axis=0), 48, atol=1.5)
    assert not queue.cut()
