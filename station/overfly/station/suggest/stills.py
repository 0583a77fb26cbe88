"""Frames of a video or a recording as photos, stating their scale in the tags that a drone's camera uses."""

import io
import math
from collections.abc import Iterator
from pathlib import Path

from PIL import Image
from PIL.ExifTags import IFD, Base

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.geometry.view import Camera
from overfly.onboard.pose.logged import logged_poses
from overfly.onboard.sources import Source
from overfly.shared.geo.lens import Lens
from overfly.shared.pixels import resized, size_of, to_bgr
from overfly.trainer.fit import Progress

INTERVAL = 0.5  # seconds between the frames of a video that are looked at
_SENSOR_WIDTH = 36.0  # mm; any will do, as only its ratio to the focal length is read
_MILLIMETRES = 4
_PACKET = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description rdf:about="" xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/" {}/>'
    "</rdf:RDF></x:xmpmeta>"
)


def sampled(
    source: Source, lens: Lens | None, progress: Progress, interval: float = INTERVAL
) -> Iterator[Frame]:
    """Every photo, or a frame each `interval` seconds; a video's with the poses of its subtitles."""
    poses = logged_poses(source)
    last = -math.inf
    for frame in source:
        progress("Looking through the flight", source.read, max(source.total or 0, source.read))
        if source.kind == "photos" or not 0 <= frame.time - last < 0.9 * interval:
            last = frame.time
            yield poses.attach(frame) if poses else frame


def resolution_of(frame: Frame) -> float | None:
    """Metres a pixel, by the frame's pose and lens or as its source states."""
    width = size_of(frame.pixels)[frame.orientation > 4]
    return Camera().ground_resolution(frame.pose, frame.lens, width) or frame.ground_resolution


def names_of(frame: Frame, source: Source, flight: Path) -> tuple[str, str]:
    """The frame's name for messages, and the name for a still of it."""
    if source.kind == "photos" and frame.name:
        return frame.name, f"{Path(frame.name).stem}.jpg"
    minutes, seconds = divmod(round(frame.time), 60)
    stem = flight.resolve().stem.lstrip(".")[:60]
    return f"frame {frame.index} at {minutes}:{seconds:02}", f"{stem}-{frame.index:06}.jpg"


def still(frame: Frame, resolution: float | None, scale: float | None) -> bytes:
    """A frame as a JPEG's bytes.

    A `scale` that the user gave is applied to the pixels, as no tag could carry it.
    """
    pixels, size = frame.pixels, size_of(frame.pixels)
    exif, packet = Image.Exif(), ""
    if scale:
        pixels = resized(pixels, (max(1, round(size[0] * scale)), max(1, round(size[1] * scale))))
    elif resolution and frame.lens and (pose := frame.pose):
        focal_length = frame.lens.focal_length(size[frame.orientation > 4])
        exif.get_ifd(IFD.Exif).update(
            {
                Base.FocalLength: focal_length * _SENSOR_WIDTH / size[0],
                Base.FocalPlaneXResolution: size[0] / _SENSOR_WIDTH,
                Base.FocalPlaneResolutionUnit: _MILLIMETRES,
            }
        )
        stated = {
            "GpsLatitude": pose.latitude,
            "GpsLongitude": pose.longitude,
            "RelativeAltitude": pose.height,
            # A level camera's zero would be read as a gimbal that does not report.
            "GimbalPitchDegree": min(-0.1, -math.degrees(math.asin(max(-1, min(1, pose.camera()[2, 0]))))),
        }
        packet = _PACKET.format(" ".join(f'drone-dji:{key}="{value:.7f}"' for key, value in stated.items()))
    file = io.BytesIO()
    bgr = to_bgr(pixels)
    picture = Image.frombytes("RGB", size_of(bgr), bgr.tobytes(), "raw", "BGR")
    picture.save(file, "JPEG", quality=95, exif=exif if packet else b"", xmp=packet.encode())
    return file.getvalue()
