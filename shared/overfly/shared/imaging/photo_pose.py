"""Where a photo was taken and which way the camera pointed, by each maker's tags and angle convention."""

import math

from msgspec.structs import replace
from PIL.ExifTags import GPS, Base

from overfly.shared.geo.pose import Attitude, Mount, Pose
from overfly.shared.imaging.tags import Tags, number, sixtieths

_WEAKEST_FIELD = 0.06  # gauss along the ground; with less, near the magnetic poles, a compass is unreliable
_ANTARCTIC = -60.0  # degrees; further south the table of declinations wraps round between its points


def _dji(*names: str) -> list[str]:
    """Autel writes DJI's tags under prefixes of its own."""
    return [f"{prefix}:{name}" for prefix in ("drone-dji", "drone", "drone-autel") for name in names]


# {} stands for yaw, pitch or roll. These all follow Attitude: a gimbal's pitch is −90 straight down.
_GIMBAL = *_dji("gimbal{}degree"), "drone-parrot:camera{}degree", "drone-skydio:cameraorientationned/{}"
_AIRCRAFT = *_dji("flight{}degree"), "drone-parrot:drone{}degree", "drone-skydio:vehicleorientationned/{}"
_LATITUDE = *_dji("gpslatitude", "latitude"), "drone-skydio:latitude", "sensefly:latitude"
_LONGITUDE = (
    *_dji("gpslongitude", "gpslongtitude", "longitude"),
    "drone-skydio:longitude",
    "sensefly:longitude",
)
_HEIGHT = (
    *_dji("relativealtitude"),
    "drone-skydio:relativealtitude",
    "sensefly:height",
    "camera:abovegroundaltitude",
)
_ALTITUDE = *_dji("absolutealtitude"), "drone-skydio:absolutealtitude", "sensefly:altitudeamsl"


def pose_of(exif: Tags, gps: Tags, xmp: Tags) -> Pose | None:
    """The pose that a photo's tags state, or None without a position. GPSStatus is not looked at."""
    latitude = _coordinate(gps, GPS.GPSLatitude, GPS.GPSLatitudeRef, "S")
    longitude = _coordinate(gps, GPS.GPSLongitude, GPS.GPSLongitudeRef, "W")
    if latitude is None or longitude is None:
        latitude, longitude = number(xmp, *_LATITUDE), number(xmp, *_LONGITUDE)
    if latitude is None or longitude is None or abs(latitude) > 90 or abs(longitude) > 180:
        return None
    if latitude == longitude == 0:  # the receiver had no fix
        return None
    place = Pose(
        latitude=latitude,
        longitude=longitude,
        height=number(xmp, *_HEIGHT),
        altitude=_altitude(gps, xmp),
        accuracy=_accuracy(gps, xmp),
    )
    pose = _with_angles(place, xmp, str(exif.get(Base.Make, "")).lower())
    return _with_bearing(pose, gps) if pose.heading is None else pose


def _coordinate(gps: Tags, tag: int, reference: int, negative: str) -> float | None:
    value = sixtieths(gps.get(tag))
    return -value if value and str(gps.get(reference)).upper().startswith(negative) else value


def _altitude(gps: Tags, xmp: Tags) -> float | None:
    if (altitude := number(gps, GPS.GPSAltitude)) is None:
        return number(xmp, *_ALTITUDE)
    return -abs(altitude) if gps.get(GPS.GPSAltitudeRef) in (1, b"\1") else altitude


def _accuracy(gps: Tags, xmp: Tags) -> float | None:
    rtk = max(number(xmp, *_dji(axis)) or 0.0 for axis in ("rtkstdlat", "rtkstdlon"))
    stated = rtk, number(xmp, "camera:gpsxyaccuracy"), number(gps, GPS.GPSHPositioningError)
    return next((metres for metres in stated if metres and metres > 0), None)


def _with_angles(pose: Pose, xmp: Tags, make: str) -> Pose:
    gimbal = _attitude(xmp, *_GIMBAL)
    aircraft = _attitude(xmp, *_AIRCRAFT, "sensefly:{}angle") or Attitude(None)
    pose = replace(pose, attitude=replace(aircraft, yaw=number(xmp, *_yaws(*_AIRCRAFT), "sensefly:heading")))
    # Some DJI models write zeros for a gimbal that they do not read. It is level, and taken to look down.
    if gimbal == Attitude(0.0, 0.0, 0.0) and "drone-dji:gimbalpitchdegree" in xmp:
        return replace(pose, mount=Mount(stabilised=True))
    if gimbal:
        return replace(pose, gimbal=gimbal)
    # Pix4D's angles are those of an airframe that would carry the camera in the usual mounting.
    if camera := _attitude(xmp, "camera:{}"):
        camera = replace(camera, roll=-camera.roll) if make.startswith("sensefly") else camera
        return replace(pose, attitude=camera, mount=Mount(), yaw_from="camera")
    if (yaw := number(xmp, *_yaws(*_GIMBAL, "camera:{}"))) is not None:
        return replace(pose, attitude=replace(aircraft, yaw=yaw), yaw_from="camera")
    return pose


def _yaws(*patterns: str) -> list[str]:
    return [pattern.format("yaw") for pattern in patterns]


def _attitude(xmp: Tags, *patterns: str) -> Attitude | None:
    for pattern in patterns:
        yaw, pitch, roll = (number(xmp, pattern.format(angle)) for angle in ("yaw", "pitch", "roll"))
        if pitch is not None:
            return Attitude(yaw, pitch, roll or 0.0)
    return None


def _with_bearing(pose: Pose, gps: Tags) -> Pose:
    """With EXIF's direction of the picture as its heading, or failing that the direction of travel."""
    if (yaw := _true_bearing(pose, gps, GPS.GPSImgDirection, GPS.GPSImgDirectionRef)) is not None:
        return replace(pose, attitude=replace(pose.attitude, yaw=yaw), yaw_from="compass")
    # A receiver that is still, or does not know, writes a track of zero.
    if number(gps, GPS.GPSTrack) and (yaw := _true_bearing(pose, gps, GPS.GPSTrack, GPS.GPSTrackRef)):
        return replace(pose, attitude=replace(pose.attitude, yaw=yaw), yaw_from="GPS track")
    return pose


def _true_bearing(pose: Pose, gps: Tags, tag: int, reference: int) -> float | None:
    bearing = number(gps, tag)
    if bearing is None or not str(gps.get(reference)).upper().startswith("M"):
        return bearing
    from pymavlink.mavextra import get_mag_field_ef

    if pose.latitude < _ANTARCTIC or not (field := get_mag_field_ef(pose.latitude, pose.longitude)):
        return None
    declination, dip, strength = field
    return bearing + declination if strength * math.cos(math.radians(dip)) >= _WEAKEST_FIELD else None
