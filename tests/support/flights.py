"""Flights over ground that a function describes, drawn with OpenCV and PROJ and none of Overfly's geometry.

    ground = lambda east, north: np.where(np.hypot(east, north) < 10, WATER, GRASS)
    frames = [shoot(ground, 0, north, index=i) for i, north in enumerate(range(-20, 21, 5))]

`shoot` gives a frame of one pixel a tile, for `LabelReader`; `photograph` gives a textured picture.
"""

from types import SimpleNamespace

import cv2
import numpy as np
import pyproj
import shapely
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from tests.support.models import CLASSES, paint

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.geometry.exposure import exposure_of
from overfly.onboard.pipeline.geometry.view import Camera, Unlocated
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Attitude, Pose
from overfly.shared.model.grid import TileGrid

GRASS, ROAD, WATER, SOIL = range(4)
HOME = 8.5, 47.4  # longitude, latitude
GEOD = pyproj.Geod(ellps="WGS84")
FIELD_OF_VIEW = 65.4705  # a 35 mm equivalent of 28 on a 3:2 frame


def to_degrees(east, north, home=HOME):
    east, north = np.broadcast_arrays(np.asarray(east, float), north)
    start = (np.full(east.shape, value) for value in home)
    return GEOD.fwd(*start, np.degrees(np.arctan2(east, north)), np.hypot(east, north))[:2]


def to_metres(longitude, latitude, home=HOME):
    start = (np.full(np.shape(longitude), value) for value in home)
    bearing, _, distance = GEOD.inv(*start, longitude, latitude)
    return distance * np.sin(np.radians(bearing)), distance * np.cos(np.radians(bearing))


def in_metres(shape, home=HOME):
    return shapely.transform(shape, lambda points: np.column_stack(to_metres(*points.T, home)))


def rotation(yaw, pitch, roll):
    """Body to north, east, down, as three turns about fixed axes."""
    z, y, x = (
        cv2.Rodrigues(np.radians(v, dtype=float))[0] for v in ([0, 0, yaw], [0, pitch, 0], [roll, 0, 0])
    )
    return z @ y @ x


def pose_at(east, north, height=40.0, yaw=0.0, pitch=0.0, roll=0.0, home=HOME):
    longitude, latitude = map(float, to_degrees(east, north, home))
    return Pose(latitude=latitude, longitude=longitude, height=height, attitude=Attitude(yaw, pitch, roll))


def ground_in_view(east, north, height, angles, size):
    """Metres east and north of each pixel of a camera that looks down from the airframe, top forward."""
    focal_length = size[0] / 2 / np.tan(np.radians(FIELD_OF_VIEW / 2))
    x, y = np.meshgrid(*((np.arange(side) + 0.5 - side / 2) / focal_length for side in size))
    n, e, down = np.tensordot(rotation(*angles), np.stack([-y, x, np.ones_like(x)]), 1)
    return east + e * height / down, north + n * height / down


def shoot(
    ground, east, north, *, index=0, time=None, height=40.0, angles=(0, 0, 0), home=HOME, size=(48, 32)
):
    labels = np.asarray(ground(*ground_in_view(east, north, height, angles, size)), np.uint8)
    pose = pose_at(east, north, height, *angles, home=home)
    time = 2.0 * index if time is None else time
    return Frame(labels, time, index, lens=Lens(field_of_view=FIELD_OF_VIEW), pose=pose)


def stated_view(frame, camera=Camera()):  # noqa: B008 (frozen)
    """The frame's view by what it states alone, or why it has none."""
    exposure = exposure_of(frame, frame.pose and camera.complete(frame.pose), camera)
    return exposure.stated if exposure else Unlocated.POSE


class LabelReader:
    """A recogniser for frames whose pixels are already labels."""

    def __init__(self, classes=CLASSES, interest=None):
        self.model = SimpleNamespace(
            classes=classes, interest=interest or classes, tile=1, require_tiles=lambda: None
        )

    def scale_for(self, ground_resolution):
        return 1.0

    def classify(self, pixels, scale, best_guess):
        return TileGrid(
            pixels, np.ones((*pixels.shape, len(self.model.classes)), np.float32), 1, pixels.shape[::-1]
        )


_GRAIN = cv2.resize(np.random.default_rng(0).integers(-24, 25, (400, 400)).astype(np.float32), (1200, 1200))


def photograph(ground, east, north, *, height=40.0, angles=(0, 0, 0), size=(480, 320), textured=True):
    """In the colours of `flat_model`, with a grain fixed to the ground."""
    x, y = ground_in_view(east, north, height, angles, size)
    picture = paint(np.asarray(ground(x, y), np.uint8), tile=1)
    if textured:
        maps = (np.float32(v * 6 + 600) for v in (x, y))
        grain = cv2.remap(_GRAIN, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        picture = (picture + grain[..., None]).astype(np.uint8)
    return picture


def save_photo(path, picture, pose=None, *, xmp=True, second=0, orientation=1, exif=(), gps=()):
    """As a DJI camera writes it; without `xmp`, with a position only."""
    tags = Image.Exif()
    tags[Base.Orientation] = orientation
    taken = f"2024:05:01 10:{second // 60:02}:{second % 60:02}"
    tags[IFD.Exif] = {Base.FocalLengthIn35mmFilm: 28, Base.DateTimeOriginal: taken, **dict(exif)}
    packet = xmp.encode() if isinstance(xmp, str) else b""
    if pose:
        tags[IFD.GPSInfo] = {
            GPS.GPSLatitudeRef: "NS"[pose.latitude < 0],
            GPS.GPSLatitude: _sexagesimal(pose.latitude),
            GPS.GPSLongitudeRef: "EW"[pose.longitude < 0],
            GPS.GPSLongitude: _sexagesimal(pose.longitude),
            **dict(gps),
        }
        if xmp is True:
            packet = (
                f'<rdf:Description drone-dji:RelativeAltitude="{pose.height:+.2f}" '
                f'drone-dji:GimbalYawDegree="{pose.attitude.yaw:+.2f}" drone-dji:GimbalPitchDegree="-90.00"/>'
            ).encode()
    Image.fromarray(picture[..., ::-1]).save(path, exif=tags, xmp=packet, quality=92)
    return path


def _sexagesimal(degrees):
    minutes, seconds = divmod(abs(degrees) * 3600, 60)
    return *divmod(minutes, 60), round(seconds, 5)
