"""A synthetic recording of any length, written much faster than it would be flown."""

from pathlib import Path

import cv2
import msgspec

from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.onboard.recorder import RecorderOptions, channels
from overfly.onboard.recorder.card import Card
from overfly.onboard.recorder.maps import MapWriter
from overfly.shared.messages import VERSION, Status, Zones
from overfly.shared.pixels import Bytes, to_bgr
from overfly.shared.recognizer import Recognizer
from overfly.station.bench.synthetic_camera import SyntheticCamera

CAMERA_RATE = 30
SPEED = 10.0  # metres a second


def record(folder: Path, recognizer: Recognizer, picture: Bytes, seconds: int) -> None:
    """A straight flight over the picture, repeated. Only the frames that are kept are classified; the
    zones of each stand in for those of the camera's frames that follow it."""
    options = RecorderOptions(folder=str(folder))
    camera = SyntheticCamera(picture, recognizer.model.ground_resolution or 0.05, None, SPEED, set_off=0)
    card = Card(options)
    maps = MapWriter(card)
    with Pipeline(recognizer, check_heading=False) as pipeline:
        maps.add(pipeline.snapshot(), 0)
        for index in range(seconds * CAMERA_RATE):
            time, now = index / CAMERA_RATE, index * 10**9 // CAMERA_RATE
            header = {"version": VERSION, "session": "synthetic", "sequence": index + 1, "time": time}
            if kept := index % (CAMERA_RATE / options.frame_rate) == 0:
                frame = camera.frame_at(time, index)
                result = pipeline.process(frame)
            seen = {"pose": result.pose, "footprint": result.footprint, "size": result.grid.size}
            zones = Zones(**header, frame=index, name=None, utc=None, zones=result.zones, **seen)
            items: dict[str, object] = {"zones": zones}
            if index % CAMERA_RATE == 0:
                items["status"] = Status(**header, state="running", frames=index)
            if kept:
                quality = [cv2.IMWRITE_JPEG_QUALITY, options.jpeg_quality]
                stamp, pose = channels.stamp(now), frame.pose
                items[channels.POSE] = channels.Fix(
                    timestamp=stamp, latitude=pose.latitude, longitude=pose.longitude, altitude=0, pose=pose
                )
                items[channels.CAMERA] = channels.Image(
                    timestamp=stamp,
                    data=cv2.imencode(".jpg", to_bgr(frame.pixels), quality)[1].tobytes(),
                    capture=channels.Capture(time=time, index=index, lens=frame.lens, pose=pose),
                )
            for topic, item in items.items():
                card.add(topic, now, msgspec.json.encode(item))
            if kept and result.changes:
                maps.add(result.changes, now)
            if index % CAMERA_RATE == 0:
                card.sync()
    card.close()
