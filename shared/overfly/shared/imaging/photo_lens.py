"""The lens that a photo states: its maker's calibration or its nominal focal length, and any digital zoom."""

import math
from contextlib import suppress

from msgspec.structs import replace
from PIL.ExifTags import Base

from overfly.shared.geo.lens import Lens
from overfly.shared.imaging.tags import Tags, number, numbers

_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0}  # by FocalPlaneResolutionUnit
_NARROWEST_SENSOR, _WIDEST_SENSOR = 3.0, 120.0  # mm
_LARGEST_CROP_FACTOR = 8.0  # a sensor of 1/3.2 inch has 7.6
_AGREEMENT = 0.2  # a calibration further than this from the nominal focal length is for another picture size


def lens_of(exif: Tags, xmp: Tags, size: tuple[int, int]) -> Lens | None:
    """The lens of a picture stored at this width and height, or None if its tags do not give one."""
    # A reduced photo often keeps the sensor's pixel count in EXIF. Figures in pixels go with that count,
    # and everything else with the file's real size.
    stated = number(exif, Base.ExifImageWidth) or size[0], number(exif, Base.ExifImageHeight) or size[1]
    width = max(stated) if size[0] >= size[1] else min(stated)
    with suppress(ValueError, ZeroDivisionError):
        full, zoom = (width, width * size[1] / size[0]), max(1.0, number(exif, Base.DigitalZoomRatio) or 1.0)
        sensor = _sensor_width(exif, full)
        lens = nominal = _nominal(exif, size, sensor, zoom)
        for calibration in (_dewarped, _in_pixels, _in_millimetres):
            with suppress(ValueError, ZeroDivisionError):
                found = calibration(xmp, full, sensor or _implied_width(exif, nominal))
                if found and (not nominal or _agree(found, nominal)):
                    lens = found
                    break
        return lens and lens.cropped(zoom)
    return None


def _agree(one: Lens, other: Lens) -> bool:
    return math.isclose(one.focal_length(1), other.focal_length(1), rel_tol=_AGREEMENT)


def _sensor_width(exif: Tags, full: tuple[float, float]) -> float | None:
    density = number(exif, Base.FocalPlaneXResolution)
    unit = _MILLIMETRES.get(exif.get(Base.FocalPlaneResolutionUnit, 2))
    # An editor that updated the count but not the density would make the sensor absurdly small.
    if density and unit and _NARROWEST_SENSOR <= max(full) / density * unit <= _WIDEST_SENSOR:
        return full[0] / density * unit
    return None


def _implied_width(exif: Tags, nominal: Lens | None) -> float | None:
    """The sensor's width in millimetres, from the real and the equivalent focal length."""
    focal_length = number(exif, Base.FocalLength)
    return focal_length / nominal.focal_length(1) if focal_length and nominal else None


def _nominal(exif: Tags, size: tuple[int, int], sensor: float | None, zoom: float) -> Lens | None:
    """Without the digital zoom, which some cameras count in their equivalent focal length and some do not."""
    focal_length, equivalent = number(exif, Base.FocalLength), number(exif, Base.FocalLengthIn35mmFilm)
    physical = Lens.of_focal_length(focal_length, sensor) if focal_length and sensor else None
    if not equivalent:
        return physical
    stated, wider = Lens.of_equivalent(equivalent, size), Lens.of_equivalent(equivalent / zoom, size)
    if physical:
        return min(stated, wider, key=lambda lens: abs(lens.field_of_view - physical.field_of_view))
    return wider if focal_length and equivalent / focal_length > _LARGEST_CROP_FACTOR else stated


def _dewarped(xmp: Tags, full: tuple[float, float], sensor: float | None) -> Lens | None:
    """The factory calibration of DJI's survey cameras, for a photo whose distortion was left in."""
    if number(xmp, "drone-dji:dewarpflag") != 0:
        return None
    fx, fy, cx, cy, *terms = numbers(xmp, "drone-dji:dewarpdata")
    width = _calibrated_size(xmp, full)[0]
    lens = Lens.of_focal_length(fx, width)
    return replace(lens, centre=(cx / width, cy / width), aspect=fy / fx, distortion=tuple(terms))


def _in_pixels(xmp: Tags, full: tuple[float, float], sensor: float | None) -> Lens | None:
    """DJI's and Skydio's focal length and optical centre, in pixels of the full-size picture."""
    fx = number(xmp, "drone-dji:calibratedfocallength", "drone-skydio:calibratedfocallength/x")
    if not fx:
        return None
    size, fy = _calibrated_size(xmp, full), number(xmp, "drone-skydio:calibratedfocallength/y") or fx
    return replace(Lens.of_focal_length(fx, size[0]), centre=_offset(_centre(xmp), size), aspect=fy / fx)


def _in_millimetres(xmp: Tags, full: tuple[float, float], sensor: float | None) -> Lens | None:
    """Pix4D's perspective model."""
    focal_length = number(xmp, "camera:perspectivefocallength")
    if not (focal_length and sensor) or xmp.get("camera:modeltype") == "fisheye":
        return None
    in_pixels = xmp.get("camera:perspectivefocallengthunits") == "px"
    lens = Lens.of_focal_length(focal_length, full[0] if in_pixels else sensor)
    k1, k2, k3, p1, p2 = numbers(xmp, "camera:perspectivedistortion") or [0.0] * 5
    terms = k1, k2, p1, p2, k3
    centre = _offset(numbers(xmp, "camera:principalpoint"), (sensor, sensor * full[1] / full[0]))
    return replace(lens, centre=centre, distortion=terms if any(terms) else ())


def _centre(xmp: Tags) -> list[float]:
    names = "drone-dji:calibratedopticalcenter", "drone-skydio:calibratedopticalcenter/"
    return [value for axis in "xy" if (value := number(xmp, *(name + axis for name in names)))]


def _calibrated_size(xmp: Tags, full: tuple[float, float]) -> tuple[float, float]:
    """The size that figures in pixels refer to. If a resizer rewrote EXIF's, the centre shows it."""
    if len(centre := _centre(xmp)) == 2:
        across, down = 2 * centre[0] / full[0], 2 * centre[1] / full[1]
        if math.isclose(across, down, rel_tol=0.05) and not math.isclose(across, 1, rel_tol=0.05):
            return 2 * centre[0], 2 * centre[1]
    return full


def _offset(point: list[float], size: tuple[float, float]) -> tuple[float, float]:
    """A principal point as Lens.centre. One far from the middle is for another crop of the sensor."""
    if len(point) == 2:
        offset = (point[0] - size[0] / 2) / size[0], (point[1] - size[1] / 2) / size[0]
        if max(map(abs, offset)) < 0.03:
            return offset
    return 0.0, 0.0
