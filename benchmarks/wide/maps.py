"""The verbs that make, compare and prepare for maps."""

import cv2
import numpy as np
import rasterio
from benchmarks.wide.survey import Survey
from tests.support.dems import write_dem
from tests.support.orthomosaics import NORTH, UTM, WEST, write_ortho

from overfly.shared.model import model_file

_TILED = {"tiled": True, "compress": "deflate", "zlevel": 1}


def first_replay(survey: Survey) -> None:
    """As after installing, with no kernel compiled. The CPU time includes the children that help."""
    with survey.no_kernels():
        survey.report("replay, compiling", "replay", survey.data / "brighton", "--model", survey.model)
    with survey.no_kernels():
        survey.report("prepare, compiling", "prepare")
        survey.report("prepare again", "prepare")


def deliverables(survey: Survey) -> None:
    """The real flights with each kind of output, and their change against a map with other settings."""
    for flight in (survey.data / "brighton", survey.data / "flights/seneca")[: 1 if survey.quick else None]:
        site = flight.name
        folder = survey.folder(f"maps of {site}")
        replay = "replay", flight, "--model", survey.model, "--best-guess"
        survey.report(f"replay {site}, GeoPackage", *replay, "--export", folder / "a.gpkg")
        outputs = "--export", folder / "b.gpkg", "--export", folder / "b.html", "--mosaic", folder / "b.tif"
        survey.report(f"replay {site}, report and mosaic", *replay, "--scale", 0.7, *outputs)
        survey.report(f"change, {site}", "change", folder / "a.gpkg", folder / "b.gpkg")


def orthomosaics(survey: Survey) -> None:
    """Each is one photo repeated, and is compared with the same moved by three metres."""
    photo = cv2.imread(str(survey.data / "brighton/DJI_0025.JPG"))
    size = model_file.load(survey.model).ground_resolution or 0.05
    for side in (2000, 8000)[: 1 if survey.quick else None]:
        folder = survey.folder(f"orthomosaic {side}")
        picture = np.tile(photo, (side // len(photo) + 1, side // photo.shape[1] + 1, 1))[:side, :side]
        for name, east in (("a", 0), ("b", 3)):
            place = rasterio.Affine(size, 0, WEST + east, 0, -size, NORTH)
            write_ortho(folder / f"{name}.tif", picture, transform=place, **_TILED)
        replay = "replay", "--model", survey.model, "--export"
        survey.report(f"replay an orthomosaic of {side} px", *replay, folder / "a.gpkg", folder / "a.tif")
        survey.report("the same, to a GeoTIFF", *replay, folder / "map.tif", folder / "b.tif")
        survey.report(f"change, {side} px", "change", folder / "a.gpkg", folder / "map.tif")


def terrain(survey: Survey) -> None:
    for side in (200, 4000)[: 1 if survey.quick else None]:
        hills = cv2.resize(np.random.default_rng(0).normal(300, 40, (20, 20)), (side, side)).astype(
            np.float32
        )
        place = rasterio.Affine(2, 0, WEST, 0, -2, NORTH)
        dem = write_dem(survey.scratch / f"dem {side}.tif", hills, UTM, place)
        survey.report(f"terrain, {side} px", "terrain", dem, "-o", dem.with_suffix(".oft"))
