"""A photo's position, time and lens, from its EXIF and XMP."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal, TypeAlias

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Pose
from overfly.shared.imaging.photo_lens import lens_of
from overfly.shared.imaging.photo_pose import pose_of
from overfly.shared.imaging.tags import Tags, read_xmp, sixtieths

Spectrum: TypeAlias = Literal["colour", "thermal", "single-band", "multispectral"]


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
    void_pose: Pose | None = None  # in place of `pose`, when the receiver marked its position as void
    spectrum: Spectrum = "colour"  # unless the tags name another

    @property
    def geotagged(self) -> bool:
        """Whether the photo states a position, void or not."""
        return bool(self.pose or self.void_pose)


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
            xmp = read_xmp(packet or exif.get(Base.XMLPacket, b""))
    except Exception:  # Pillow's parsers raise many kinds on a damaged file
        return PhotoMeta()
    pose, lens, clock = pose_of(exif, gps, xmp), lens_of(exif, xmp, size), _clock(exif)
    resolution = None
    if pose and lens and pose.height and pose.height > 0:
        resolution = lens.ground_resolution(size[0], pose.height, pose.camera())
    orientation, void = exif.get(Base.Orientation), gps.get(GPS.GPSStatus) == "V"
    return PhotoMeta(
        pose=None if void else pose,
        lens=lens,
        utc=_utc(exif, gps, xmp, clock),
        ground_resolution=resolution,
        taken=clock,
        orientation=int(orientation) if orientation in range(1, 9) else 1,  # type: ignore[arg-type]
        width=size[0],
        void_pose=pose if void else None,
        spectrum=_spectrum(xmp),
    )


def _spectrum(xmp: Tags) -> Spectrum:
    source = xmp.get("drone-dji:imagesource") or xmp.get("drone-skydio:camerasource", "")
    named = xmp.get("camera:bandname") or xmp.get("drone-dji:bandname") or xmp.get("flir:bandname", "")
    if any(word in source or word in named for word in ("thermal", "lwir")) or source.startswith("infrared"):
        return "thermal"
    bands = {band.strip() for band in named.split(",")}
    if len(bands) == 1:
        return "colour" if bands <= {"", "rgb", "redgreenblue"} else "single-band"
    return "colour" if bands == {"red", "green", "blue"} else "multispectral"


def _clock(exif: Tags) -> float | None:
    with suppress(KeyError, ValueError):
        taken = datetime.strptime(str(exif[Base.DateTimeOriginal]).strip("\0 "), "%Y:%m:%d %H:%M:%S")
        digits = str(exif.get(Base.SubsecTimeOriginal, "")).strip("\0 ")
        return taken.replace(tzinfo=UTC).timestamp() + (float(f"0.{digits}") if digits.isdecimal() else 0.0)
    return None


def _utc(exif: Tags, gps: Tags, xmp: Tags, clock: float | None) -> float | None:
    with suppress(KeyError, ValueError):
        return datetime.fromisoformat(xmp["sensefly:utctime"].upper()).replace(tzinfo=UTC).timestamp()
    with suppress(KeyError, ValueError, OverflowError):
        if (hours := sixtieths(gps[GPS.GPSTimeStamp])) is not None:
            day = datetime.strptime(str(gps[GPS.GPSDateStamp]).strip("\0 "), "%Y:%m:%d").replace(tzinfo=UTC)
            return (day + timedelta(hours=hours)).timestamp()
    with suppress(KeyError, ValueError):
        zone = datetime.strptime(str(exif[Base.OffsetTimeOriginal]).strip("\0 "), "%z").utcoffset()
        if clock is not None and zone is not None:
            return clock - zone.total_seconds()
    return None
