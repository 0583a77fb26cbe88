"""The survey written as geotagged photos, for `overfly replay`; or with masks, for `overfly train`."""

import logging
import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec
from pathlib import Path

import cv2
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from overfly.onboard.replay import ReplayOptions, replay
from overfly.shared.geo.pose import Pose
from overfly.shared.imaging.overlay import class_colours
from overfly.shared.recognizer import Recognizer
from overfly.station.simulator.camera import as_gimbal, focal_length
from overfly.station.simulator.control import gcp_list
from overfly.station.simulator.report import Outcome
from overfly.station.simulator.settings import Settings, SimulationError
from overfly.station.simulator.survey import Survey
from overfly.trainer.fit import Progress, silent

MAX_PHOTOS = 20_000
START = datetime(2025, 6, 1, 10, tzinfo=UTC)  # fixed, so that a seed gives the same files
DEM = "truth/dem.tif"  # apart from the photos, or it would be taken for one
GCP_LIST = "gcp_list.txt"
SENSOR = 10  # its width in millimetres
_XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description rdf:about="" xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/" {}/>'
    "</rdf:RDF></x:xmpmeta>"
)


def record(
    survey: Survey,
    folder: Path,
    labelled: bool = False,
    recognizer: Recognizer | None = None,
    progress: Progress = silent,
) -> Outcome:
    """Write the flight and, given a recogniser, replay it."""
    images = write_flight(survey, folder, labelled, progress)
    if recognizer is None:
        return Outcome(len(list(images.glob("*.jpg"))))
    options = ReplayOptions(gcp=folder / GCP_LIST if survey.settings.control_points else None)
    summary = replay(images, recognizer, options, progress=progress, tell=logging.getLogger(__name__).info)
    return Outcome(summary.frames, summary.map, recognizer.model.interest)


def write_flight(survey: Survey, folder: Path, labelled: bool = False, progress: Progress = silent) -> Path:
    """Write a survey's photos, and return their folder: `folder`, or its images/ if they are `labelled`."""
    count = 1 + math.ceil(survey.duration * survey.settings.rate)
    if count > MAX_PHOTOS:
        raise SimulationError(
            f"The survey would take {count:,} photos; the limit is {MAX_PHOTOS:,}. "
            "Give a lower --rate, a greater --height or a smaller --area."
        )
    if labelled and survey.ground.truth is None:
        raise SimulationError("--labelled needs to know the ground's classes. Give a mask with --truth.")
    if folder.exists() and any(folder.iterdir()):
        raise SimulationError(f"{folder} is not empty, and two flights would mix. Give a new folder.")
    images = folder / "images" if labelled else folder
    images.mkdir(parents=True, exist_ok=True)
    if labelled:
        (folder / "masks").mkdir()
        (folder / "labelmap.txt").write_text(_labelmap(survey.ground.classes), "utf-8")
    if survey.ground.relief and find_spec("rasterio"):
        from overfly.station.simulator.geotiff import write_relief

        write_relief(folder / DEM, survey.ground)
    times = {f"SIM_{index + 1:05}": index / survey.settings.rate for index in range(count)}
    if survey.settings.control_points:
        marked = gcp_list(survey, {f"{name}.jpg": time for name, time in times.items()})
        (folder / GCP_LIST).write_text(marked, "utf-8")
    for index, (name, time) in enumerate(times.items()):
        pose = survey.pose(time)
        Image.fromarray(cv2.cvtColor(survey.photo(time), cv2.COLOR_BGR2RGB)).save(
            images / f"{name}.jpg", quality=95, exif=_exif(pose, time, survey.settings), xmp=_xmp(pose)
        )
        if labelled:
            mask = Image.fromarray(survey.truth(time))
            mask.putpalette(b"".join(map(bytes, class_colours(survey.ground.classes))).ljust(768, b"\0"))
            mask.save(folder / "masks" / f"{name}.png", compress_level=1)
        progress("Taking photos", index + 1, count)
    return images


def _labelmap(classes: Sequence[str]) -> str:
    legend = [*zip(classes, class_colours(classes), strict=True), ("unlabeled", (0, 0, 0))]
    return "".join(f"{name}:{','.join(map(str, colour))}::\n" for name, colour in legend)


def _exif(pose: Pose, time: float, settings: Settings) -> Image.Exif:
    taken = START + timedelta(seconds=time)
    exif = Image.Exif()
    exif.update({Base.Make: "Overfly", Base.Model: "simulator"})
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: f"{taken:%Y:%m:%d %H:%M:%S}",
        Base.SubsecTimeOriginal: f"{taken:%f}",
        Base.OffsetTimeOriginal: "+00:00",
        Base.FocalLength: focal_length(settings) * SENSOR / settings.size[0],
        Base.FocalPlaneXResolution: settings.size[0] / (SENSOR / 10),
        Base.FocalPlaneResolutionUnit: 3,  # centimetres
    }
    exif[IFD.GPSInfo] = {
        GPS.GPSLatitudeRef: "S" if pose.latitude < 0 else "N",
        GPS.GPSLatitude: _sixtieths(pose.latitude),
        GPS.GPSLongitudeRef: "W" if pose.longitude < 0 else "E",
        GPS.GPSLongitude: _sixtieths(pose.longitude),
        GPS.GPSHPositioningError: pose.accuracy,
    }
    return exif


def _sixtieths(angle: float) -> tuple[float, float, float]:
    minutes, seconds = divmod(abs(angle) * 3600, 60)
    return *divmod(minutes, 60), round(seconds, 5)


def _xmp(pose: Pose) -> bytes:
    """Height and angles, for which EXIF has no tags, under the names that DJI gives them."""
    fields = {"RelativeAltitude": pose.height}
    for part, angles in (("Flight", pose.attitude), ("Gimbal", as_gimbal(pose.attitude))):
        for axis in ("Yaw", "Pitch", "Roll"):
            fields[f"{part}{axis}Degree"] = getattr(angles, axis.lower())
    return _XMP.format(
        " ".join(f'drone-dji:{name}="{value:+.4f}"' for name, value in fields.items())
    ).encode()
