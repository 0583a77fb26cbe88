"""What a photo says of where, when and through what lens it was taken: EXIF, and DJI's and senseFly's XMP."""

import math
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from overfly.shared.geo.lens import Lens, LensError
from overfly.shared.geo.pose import Attitude, Mount, Pose

Tags: TypeAlias = Mapping[Any, Any]

# A property is an attribute or an element. An XML parser would refuse the packets that some cameras write.
_PROPERTY = re.compile(rb"""[\s<](drone-dji|sensefly):(\w{1,40})\s*(?:=\s*["']|>)([^"'<]{1,200})""")
_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0}  # by FocalPlaneResolutionUnit
_NARROWEST_SENSOR = 3.0  # mm
_WEAKEST_FIELD = 0.06  # gauss along the ground; with less, near the magnetic poles, a compass is unreliable
_ANTARCTIC = -60.0  # degrees; further south the table of declinations wraps round between its points


@dataclass(frozen=True, slots=True)
class PhotoMeta:
    """What a photo's tags say of its place, time and lens. A field is None when they do not say."""

    pose: Pose | None = None
    lens: Lens | None = None  # of the picture as it is stored, before `orientation` turns it
    utc: float | None = None  # Unix time
    ground_resolution: float | None = None  # metres a pixel of the file as it is now
    taken: float | None = None  # the camera's own clock, in its unknown time zone, read as if it were UTC
    orientation: int = 1  # EXIF's
    width: int | None = None  # in pixels, as stored


def read_photo_meta(path: Path) -> PhotoMeta:
    """Read a photo's tags, and none of its pixels.

    A file that is no image, or has damaged tags, gives an empty result.
    """
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            size, packet = image.size, image.info.get("xmp", b"")
            # Asked for EXIF that is not in its header, Pillow decodes a whole PNG in search of it.
            if "exif" not in image.info and not packet and image.format != "TIFF":
                return PhotoMeta()
            main = Image.Image.getexif(image)
            exif, gps = {**main, **main.get_ifd(IFD.Exif)}, main.get_ifd(IFD.GPSInfo)
            if image.format == "TIFF":  # whose size Pillow gives already turned
                size = exif[Base.ImageWidth], exif[Base.ImageLength]
            xmp = {f"{s.decode()}:{n.decode()}": v.decode("latin-1") for s, n, v in _PROPERTY.findall(packet)}
    except Exception:  # Pillow's parsers raise many kinds on a damaged file
        return PhotoMeta()
    pose, lens, clock = _pose(gps, xmp), _lens(exif, xmp, size), _clock(exif)
    resolution = None
    if pose and lens and pose.height and pose.height > 0:
        resolution = lens.ground_resolution(size[0], pose.height, pose.camera())
    orientation = exif.get(Base.Orientation)
    orientation = int(orientation) if orientation in range(1, 9) else 1  # type: ignore[arg-type]
    return PhotoMeta(pose, lens, _utc(exif, gps, xmp, clock), resolution, clock, orientation, size[0])


def _number(tags: Tags, *names: Any) -> float | None:
    """The first of these tags that holds a finite number."""
    for name in names:
        with suppress(KeyError, TypeError, ValueError, ZeroDivisionError):
            if math.isfinite(value := float(tags[name])):
                return value
    return None


def _sixtieths(parts: Any) -> float | None:
    """Degrees or hours, from those and minutes and seconds."""
    with suppress(TypeError, ValueError, ZeroDivisionError):
        if math.isfinite(value := sum(float(part) / 60**place for place, part in enumerate(parts))):
            return value
    return None


def _coordinate(gps: Tags, tag: int, reference: int, negative: str) -> float | None:
    value = _sixtieths(gps.get(tag))
    return -value if value and str(gps.get(reference)).upper().startswith(negative) else value


def _attitude(xmp: Tags, yaw: str, pitch: str, roll: str) -> Attitude | None:
    tilt = _number(xmp, pitch)
    return None if tilt is None else Attitude(_number(xmp, yaw), tilt, _number(xmp, roll) or 0.0)


def _pose(gps: Tags, xmp: Tags) -> Pose | None:
    latitude = _coordinate(gps, GPS.GPSLatitude, GPS.GPSLatitudeRef, "S")
    longitude = _coordinate(gps, GPS.GPSLongitude, GPS.GPSLongitudeRef, "W")
    if latitude is None or longitude is None:
        latitude = _number(xmp, "drone-dji:GpsLatitude", "sensefly:Latitude")
        longitude = _number(xmp, "drone-dji:GpsLongitude", "drone-dji:GpsLongtitude", "sensefly:Longitude")
    if latitude is None or longitude is None or abs(latitude) > 90 or abs(longitude) > 180:
        return None
    if latitude == longitude == 0 or gps.get(GPS.GPSStatus) == "V":  # the receiver had no fix
        return None
    angles = "Yaw", "Pitch", "Roll"
    gimbal = _attitude(xmp, *(f"drone-dji:Gimbal{angle}Degree" for angle in angles))
    attitude = _attitude(xmp, *(f"drone-dji:Flight{angle}Degree" for angle in angles)) or _attitude(
        xmp, "sensefly:Heading", "sensefly:PitchAngle", "sensefly:RollAngle"
    )
    # Some DJI models write zeros for a gimbal that they do not read. It is level, and taken to look down.
    unread = gimbal == Attitude(0.0, 0.0, 0.0)
    return Pose(
        latitude=latitude,
        longitude=longitude,
        height=_number(xmp, "drone-dji:RelativeAltitude", "sensefly:Height"),  # GPSAltitude is above the sea
        attitude=attitude or Attitude(_true_heading(gps, latitude, longitude)),
        gimbal=None if unread else gimbal,
        mount=Mount(stabilised=True) if unread else None,
        accuracy=_number(xmp, "drone-dji:RtkStdLat") or _number(gps, GPS.GPSHPositioningError),
    )


def _true_heading(gps: Tags, latitude: float, longitude: float) -> float | None:
    heading = _number(gps, GPS.GPSImgDirection)
    if heading is None or not str(gps.get(GPS.GPSImgDirectionRef)).upper().startswith("M"):
        return heading
    from pymavlink.mavextra import get_mag_field_ef

    if latitude < _ANTARCTIC or not (field := get_mag_field_ef(latitude, longitude)):
        return None
    declination, dip, strength = field
    return heading + declination if strength * math.cos(math.radians(dip)) >= _WEAKEST_FIELD else None


def _lens(exif: Tags, xmp: Tags, size: tuple[int, int]) -> Lens | None:
    # A reduced photo often keeps the sensor's pixel count in EXIF. Figures in pixels go with that count,
    # and everything else with the file's real size.
    stated = _number(exif, Base.ExifImageWidth) or size[0], _number(exif, Base.ExifImageHeight) or size[1]
    full_width = max(stated) if size[0] >= size[1] else min(stated)
    with suppress(LensError, ValueError, ZeroDivisionError):
        if equivalent := _number(exif, Base.FocalLengthIn35mmFilm):
            nominal = Lens.of_equivalent(equivalent, size)
            return _dewarp(xmp, nominal, full_width) or nominal
        focal_length, density = _number(exif, Base.FocalLength), _number(exif, Base.FocalPlaneXResolution)
        unit = _MILLIMETRES.get(exif.get(Base.FocalPlaneResolutionUnit, 2))
        # An editor that updated the count but not the density would make the sensor absurdly small.
        if focal_length and density and unit and max(stated) / density * unit >= _NARROWEST_SENSOR:
            return Lens.of_focal_length(focal_length, full_width / density * unit)
    return None


def _dewarp(xmp: Tags, nominal: Lens, width: float) -> Lens | None:
    """The factory calibration of DJI's survey cameras, for a photo whose distortion was left in."""
    if _number(xmp, "drone-dji:DewarpFlag") == 0:
        with suppress(KeyError, ValueError, ZeroDivisionError):
            fx, fy, cx, cy, *terms = map(float, xmp["drone-dji:DewarpData"].rpartition(";")[2].split(","))
            if np.isclose(fx, nominal.focal_length(width), rtol=0.15):
                view = Lens.of_focal_length(fx, width).field_of_view
                centre = cx / width, cy / width
                return Lens(field_of_view=view, centre=centre, aspect=fy / fx, distortion=tuple(terms))
    return None


def _clock(exif: Tags) -> float | None:
    with suppress(KeyError, ValueError):
        taken = datetime.strptime(str(exif[Base.DateTimeOriginal]).strip("\0 "), "%Y:%m:%d %H:%M:%S")
        digits = str(exif.get(Base.SubsecTimeOriginal, "")).strip("\0 ")
        return taken.replace(tzinfo=UTC).timestamp() + (float(f"0.{digits}") if digits.isdecimal() else 0.0)
    return None


def _utc(exif: Tags, gps: Tags, xmp: Tags, clock: float | None) -> float | None:
    with suppress(KeyError, ValueError):
        return datetime.fromisoformat(xmp["sensefly:UTCTime"]).replace(tzinfo=UTC).timestamp()
    with suppress(KeyError, ValueError, OverflowError):
        if (hours := _sixtieths(gps[GPS.GPSTimeStamp])) is not None:
            day = datetime.strptime(str(gps[GPS.GPSDateStamp]).strip("\0 "), "%Y:%m:%d").replace(tzinfo=UTC)
            return (day + timedelta(hours=hours)).timestamp()
    with suppress(KeyError, ValueError):
        zone = datetime.strptime(str(exif[Base.OffsetTimeOriginal]).strip("\0 "), "%z").utcoffset()
        if clock is not None and zone is not None:
            return clock - zone.total_seconds()
    return None
