import io
import shutil
import time
from dataclasses import replace

import cv2
import numpy as np
import pyproj
import pytest
import rasterio
from PIL import Image
from tests.support.models import save_flat_model
from tests.support.surveys import small_survey
from tests.support.waiting import until

from overfly.onboard.frame import Frame
from overfly.onboard.recorder import Recorder, RecorderOptions
from overfly.onboard.replay import ReplayOptions, replay
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.terrain import FLAT
from overfly.shared.model import model_file
from overfly.shared.recognizer import Recognizer
from overfly.shared.results import OutputError
from overfly.shared.seals import ResultKind, kind_of
from overfly.station.export import encode
from overfly.station.label.page import _map
from overfly.station.mosaic import MosaicError, write_mosaic
from overfly.station.mosaic.placed import PlacedPicture
from overfly.station.simulator.photos import write_flight
from overfly.station.simulator.relief import hills
from overfly.station.simulator.scenery import synthetic_ground


@pytest.fixture(scope="module")
def recognizer(tmp_path_factory):
    save_flat_model(path := tmp_path_factory.mktemp("model") / "model.ofm")
    return Recognizer.load(path)


@pytest.fixture(scope="module")
def flight(tmp_path_factory, recognizer):
    ground = synthetic_ground(0, (-17.0, 179.9999), (160, 120))  # across the antimeridian
    survey = small_survey(replace(ground, relief=hills(0, ground.extent, 4)), tilt=5)
    folder = write_flight(survey, tmp_path_factory.mktemp("photos"))
    return survey.ground, folder, replay(folder, recognizer)


def against(ground, path):
    """The ground's middle as the mosaic shows it and as it is, in BGR, and whether the mosaic has it all."""
    rows, columns = np.mgrid[20 : len(ground.image) - 20, 20 : ground.image.shape[1] - 20]
    east, north = (columns + 0.5) * ground.resolution, (rows + 0.5) * ground.resolution
    places = ground.projection(east - ground.extent[0] / 2, ground.extent[1] / 2 - north, inverse=True)
    with rasterio.open(path) as file:
        x, y = pyproj.Transformer.from_crs(4326, file.crs, always_xy=True).transform(*places)
        x = (x - file.bounds.left) % 360 + file.bounds.left if file.crs.is_geographic else x
        spots = [np.float32(each - 0.5) for each in ~file.transform @ (x, y)]
        shown = cv2.remap(cv2.merge(list(file.read()[::-1])), *spots, cv2.INTER_LINEAR)
        whole = cv2.remap(file.dataset_mask(), *spots, cv2.INTER_NEAREST).all()
    return np.float32(shown), np.float32(ground.image[20:-20, 20:-20]), whole


def unevenness(shown, true):
    """But for a steady slope across the site, which overlaps cannot tell from the sun's."""
    ratio = np.log(cv2.blur(shown, (25, 25)) / cv2.blur(true, (25, 25)))[::8, ::8]
    plane = np.vstack([np.indices(ratio.shape[:2]).reshape(2, -1), np.ones(ratio.size // 3)]).T
    return float(np.sqrt(np.linalg.lstsq(plane, ratio.reshape(-1, 3), rcond=None)[1].max() / len(plane)))


@pytest.mark.parametrize(("resolution", "crs"), [(None, None), (0.15, 3832), (0.6, 4326)])
def test_the_mosaic_is_the_ground_in_its_place(flight, tmp_path, resolution, crs):
    ground, folder, summary = flight
    mosaic = write_mosaic(folder, summary, tmp_path / "m.tif", resolution, crs and pyproj.CRS(crs))
    shown, true, whole = against(ground, mosaic.path)
    shift, _ = cv2.phaseCorrelate(shown[..., 1], true[..., 1])
    assert whole and np.hypot(*shift) * ground.resolution < 0.15
    assert np.corrcoef(shown.ravel(), true.ravel())[0, 1] > 0.96 and unevenness(shown, true) < 0.02
    assert (
        mosaic.resolution == pytest.approx(resolution or 0.25, rel=0.05)
        and "not a true orthophoto" in mosaic.line()
    )
    with rasterio.open(mosaic.path) as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG" and not file.dataset_mask().all()
        assert "not a true orthophoto" in file.tags()["TIFFTAG_IMAGEDESCRIPTION"]
    assert [path.name for path in tmp_path.iterdir()] == ["m.tif"]


def test_exposures_and_dark_corners_are_evened_out(flight, tmp_path, monkeypatch):
    ground, folder, summary = flight
    folder, rng = shutil.copytree(folder, tmp_path / "photos"), np.random.default_rng(0)
    corners = 1 - 0.25 * (np.mgrid[-1:1:300j, -1:1:400j] ** 2).mean(axis=0)
    for path in sorted(folder.glob("*.jpg")):
        with Image.open(path) as photo:
            gain = rng.uniform(0.6, 1) * rng.uniform(0.93, 1, 3) * corners[..., None]
            Image.fromarray(np.uint8(photo * gain)).save(path, exif=photo.getexif(), quality=95)
    evened = unevenness(*against(ground, write_mosaic(folder, summary, tmp_path / "m.tif").path)[:2])
    monkeypatch.setattr("overfly.station.mosaic.exposure._MOST", 0)
    as_taken = unevenness(*against(ground, write_mosaic(folder, summary, tmp_path / "m.tif").path)[:2])
    assert evened < 0.04 and as_taken > 0.1


def test_a_recordings_mosaic(recognizer, tmp_path):
    survey = small_survey()
    with Recorder(RecorderOptions(folder=str(tmp_path / "card"), frame_rate=240)) as recorder:
        for index, second in enumerate(np.arange(0, survey.duration + 2, 2).tolist()):
            time.sleep(0.02)  # so that a frame is due
            pose, lens = survey.pose(second), Lens(field_of_view=80)
            recorder.frame(Frame(survey.photo(second), second, index, lens=lens, pose=pose))
            until(lambda: recorder.health().frames > index)  # noqa: B023
    folder = tmp_path / "card"
    mosaic = write_mosaic(folder, replay(folder, recognizer), tmp_path / "m.tif")
    shown, true, whole = against(survey.ground, mosaic.path)
    assert whole and np.corrcoef(shown.ravel(), true.ravel())[0, 1] > 0.96


def test_a_mosaic_replaces_only_a_mosaic_as_it_was_left(flight, tmp_path):
    path = write_mosaic(*flight[1:], tmp_path / "m.tif", 2).path
    assert kind_of(path) is ResultKind.MOSAIC
    path.chmod(0o640)
    assert write_mosaic(*flight[1:], path, 3).width < 100 and path.stat().st_mode & 0o777 == 0o640
    path.write_bytes(edited := path.read_bytes() + b"x")
    with pytest.raises(OutputError, match="has been edited"):
        write_mosaic(*flight[1:], path, 2)
    assert path.read_bytes() == edited


def test_what_is_too_fine_or_too_large_is_refused(flight, tmp_path):
    _, folder, summary = flight
    with pytest.raises(MosaicError, match=r"resolution of 0\.06\d or more"):
        write_mosaic(folder, summary, tmp_path / "m.tif", 0.01)
    far = replace(summary, views=summary.views | {0: replace(summary.views[0], latitude=-16, longitude=179)})
    with pytest.raises(MosaicError, match="gigapixels"):
        write_mosaic(folder, far, tmp_path / "m.tif", 0.25)
    with pytest.raises(MosaicError, match="No frame was located"):
        write_mosaic(folder, replace(summary, views={}), tmp_path / "m.tif")
    assert not list(tmp_path.iterdir())
    assert write_mosaic(folder, far, tmp_path / "m.tif", most_pixels=1e6).resolution > 50


def test_a_footprint_places_a_picture_as_its_view_does(flight):
    view = replace(flight[2].views[3], terrain=FLAT)
    by_view = PlacedPicture.of_view(view)
    by_corners = PlacedPicture.of_footprint(by_view.outline[::4])
    places = view.to_degrees(np.random.default_rng(0).uniform(-25, 25, (20, 2)))
    assert by_corners.spots_of(places)[0] == pytest.approx(by_view.spots_of(places)[0], abs=0.003)
    for unsound in [(0, 0)] * 4, by_view.outline[:3], by_view.outline[[0, 8, 4, 12]], [(np.nan, 0)] * 4:
        assert PlacedPicture.of_footprint(unsound) is None


@pytest.mark.slow
def test_the_labelling_pages_map_lies_over_the_mosaic(flight, recognizer, tmp_path):
    given = model_file.encode(recognizer.model), flight[1], ReplayOptions(), tmp_path / "m.tif"
    plain, over = (Image.open(io.BytesIO(encode(each.map, ".png"))) for each in _map(*given, lambda *_: None))
    assert len(over.getcolors(1 << 24)) > 10 * len(plain.getcolors(1 << 24))
