import dataclasses

import cv2
import numpy as np
import pytest
from msgspec.structs import replace
from tests.support.flights import rotation, stated_view, to_degrees, to_metres

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.fusion.evidence import border_on, cells_in_view, patches_within
from overfly.onboard.pipeline.geometry.optics import Optics, corrected
from overfly.onboard.pipeline.geometry.projection import ground_at
from overfly.onboard.pipeline.geometry.view import Camera, Unlocated
from overfly.shared.geo.earth import wrap
from overfly.shared.geo.lens import Lens, LensError
from overfly.shared.geo.pose import Attitude, Pose
from overfly.shared.geo.terrain import Terrain
from overfly.shared.geo.zones import PATCH, MapGrid

LEVEL = Pose(latitude=47.0, longitude=8.0, height=100.0, attitude=Attitude(0.0))
SQUARE = Lens(field_of_view=90)
MATRIX = np.array([[900.0, 0, 655], [0, 910, 348], [0, 0, 1]])
DISTORTION = np.array([-0.25, 0.09, 0.002, -0.001, -0.01])


def view(pose=LEVEL, size=(200, 100), lens=SQUARE, orientation=1, **settings):
    frame = Frame(np.zeros(size[::-1], np.uint8), 0.0, 0, lens=lens, orientation=orientation)
    return stated_view(dataclasses.replace(frame, pose=pose), Camera(**settings))


def offset(seen, x, y):
    return seen.offsets(np.array([[x, y]], float))[0]


@pytest.mark.parametrize(
    ("changes", "pixel", "east_north"),
    [
        ({}, (200, 50), (100, 0)),
        ({}, (100, 0), (0, 50)),
        ({"attitude": Attitude(90.0)}, (100, 0), (50, 0)),
        ({"attitude": Attitude(0.0, 15.0)}, (100, 50), (0, 26.795)),  # nose up, so the belly looks ahead
        ({"attitude": Attitude(0.0, 0.0, 15.0)}, (100, 50), (-26.795, 0)),  # right wing down: it looks left
        ({"attitude": Attitude(0.0, 0.0, 15.0)}, (200, 50), (57.735, 0)),
        ({"attitude": Attitude(0.0, 20, 20), "gimbal": Attitude(180.0, -45)}, (100, 50), (0, -100)),
        ({"attitude": Attitude(90.0), "gimbal": Attitude(None, -45)}, (100, 50), (100, 0)),
        ({"gimbal": Attitude(30.0, -90, 0)}, (100, 0), (25, 43.301)),
        ({"gimbal": Attitude(-150.0, -90, 180)}, (100, 0), (25, 43.301)),
    ],
)
def test_worked_values(changes, pixel, east_north):
    assert offset(view(replace(LEVEL, **changes)), *pixel) == pytest.approx(east_north, abs=1e-3)


def test_mounting_and_an_unreported_gimbal():
    banked = replace(LEVEL, attitude=Attitude(90.0, 5, 20))
    assert offset(view(banked, stabilised=True), 100, 50) == pytest.approx((0, 0), abs=1e-9)
    assert offset(view(mount=Attitude(90.0, -45)), 100, 50) == pytest.approx((100, 0))
    assert offset(view(height=50.0, heading=180.0), 200, 50) == pytest.approx((-50, 0))


@pytest.mark.parametrize("home", [(8.5, 47.4), (151.2, -33.9), (179.9999, -16.8), (-70.0, 78.0)])
@pytest.mark.parametrize("seed", range(3))
def test_both_directions_agree_with_opencv_and_proj(home, seed):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(-180, 180), *rng.uniform(-15, 15, 2)
    ground = rng.uniform(-45, 45, (200, 2))
    north_east_down = np.column_stack([ground[:, ::-1], np.full(200, 60.0)])
    to_camera = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]]) @ rotation(*angles).T
    pixels = cv2.projectPoints(north_east_down, cv2.Rodrigues(to_camera)[0], np.zeros(3), MATRIX, DISTORTION)[
        0
    ]
    pixels = pixels[:, 0] + 0.5
    shown = ((pixels > 0) & (pixels < (1280, 720))).all(axis=1)
    pose = Pose(longitude=home[0], latitude=home[1], height=60.0, attitude=Attitude(*angles))
    seen = view(pose, (1280, 720), Lens.of_calibration(MATRIX, DISTORTION, (1280, 720)))
    assert shown.sum() > 50
    located = np.column_stack(to_metres(*seen.to_degrees(seen.offsets(pixels[shown])).T, home))
    assert located == pytest.approx(ground[shown], abs=0.01)
    projected = seen.pixels_of(np.column_stack(to_degrees(*ground.T, home)))
    assert projected[shown] == pytest.approx(pixels[shown], abs=0.1)
    assert np.isfinite(projected[:, 0]).tolist() == shown.tolist()
    grid = MapGrid(home[1] + 0.2, home[0] - 0.3, 0.8)  # a map that began 30 km away
    keys = patches_within(border_on(grid, seen))
    y, x = np.mgrid[:PATCH, :PATCH].reshape(2, -1) + 0.5
    for key, patch in zip(keys, cells_in_view(seen, grid, keys), strict=True):
        wanted = seen.pixels_of(np.column_stack(grid.to_degrees(key[0] * PATCH + x, key[1] * PATCH + y)))
        np.testing.assert_allclose(np.where(patch[2] >= 0, patch[:2], np.nan).T, wanted, atol=0.1)
    cells = np.column_stack(grid.to_cells(*to_degrees(*ground[shown].T, home)))
    assert set(map(tuple, (cells // PATCH).astype(int).tolist())) <= set(keys)


def test_distortion_does_not_fold_far_ground_into_the_frame():
    seen = view(size=(1280, 720), lens=Lens.of_calibration(MATRIX, [-0.2, 0, 0, 0], (1280, 720)))
    near, far = seen.pixels_of(seen.to_degrees(np.array([[50.0, 0], [220, 0]])))
    assert np.isfinite(near).all() and np.isnan(far).all()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_photo_shows_the_same_ground(orientation, tmp_path):
    from tests.support.flights import save_photo

    from overfly.shared.imaging.images import read_image

    stored = np.zeros((100, 200, 3), np.uint8)
    stored[16:24, 152:160] = 255
    turned = read_image(save_photo(tmp_path / "a.jpg", stored, orientation=orientation))
    y, x = np.argwhere(turned[..., 0] > 128).mean(axis=0) + 0.5
    assert offset(view(size=turned.shape[1::-1], orientation=orientation), x, y) == pytest.approx((56, 30))


def test_rays_near_the_horizon_are_dropped():
    oblique = view(replace(LEVEL, gimbal=Attitude(0.0, -25)))
    assert np.isnan(offset(oblique, 100, 35)).all() and np.isfinite(offset(oblique, 100, 45)).all()
    assert np.hypot(*oblique.border().T).max() < 275
    assert view(replace(LEVEL, gimbal=Attitude(0.0, 10))).border() is None
    assert view(size=(200, 200), lens=Lens(field_of_view=160)).border() is not None


def test_what_is_missing_is_never_guessed():
    assert view(None) is Unlocated.POSE
    assert view(replace(LEVEL, latitude=float("nan"))) is Unlocated.POSE
    assert view(replace(LEVEL, attitude=Attitude(float("inf")))) is Unlocated.POSE
    assert view(replace(LEVEL, height=None)) is Unlocated.HEIGHT
    assert view(replace(LEVEL, height=-3.0)) is Unlocated.LOW
    assert view(lens=None) is Unlocated.LENS


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
def test_calibration_files(suffix, tmp_path):
    path = tmp_path / f"lens.{suffix}"
    file = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for item in ("image_width", 1280), ("image_height", 720), ("camera_matrix", MATRIX):
        file.write(*item)
    file.write("distortion_coefficients", np.r_[DISTORTION, np.zeros(9)][None])
    file.release()
    lens = Lens.read(path)
    assert lens.focal_length(1280) == pytest.approx(900) and lens.distortion[:5] == tuple(DISTORTION)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert Lens.read(path) == lens


@pytest.mark.parametrize("text", ["", "hello", "%YAML:1.0\n---\ncamera_matrix: 3\n", "{", '{"a": 1}'])
def test_other_files_are_no_calibration(text, tmp_path):
    (tmp_path / "lens.yml").write_text(text)
    with pytest.raises(LensError, match="camera_matrix"):
        Lens.read(tmp_path / "lens.yml")


@pytest.mark.parametrize("seed", range(4))
def test_over_hills_a_ray_stops_at_the_first_ground_that_it_meets(seed):
    rng = np.random.default_rng(seed)
    heights = cv2.resize(rng.uniform(470, 530, (5, 5)), (40, 40), interpolation=cv2.INTER_CUBIC)
    terrain = Terrain(7.996, 46.997, 2e-4, 1.5e-4, heights.astype(np.float32))
    seen = dataclasses.replace(
        view(replace(LEVEL, attitude=Attitude(*rng.uniform(-10, 10, 3)))), terrain=terrain
    )
    pixels = rng.uniform(5, (195, 95), (30, 2))
    offsets, drops = seen.offsets(pixels), np.arange(0, 200, 0.01)
    for (north, east, down), offset in zip(seen.optics.rays(pixels) @ seen.rotation.T, offsets, strict=True):
        path = np.outer(drops, (east / down, north / down))
        under = terrain.at(8.0, 47.0) + 100 - drops <= terrain.at(*seen.to_degrees(path).T)
        assert offset == pytest.approx(path[under.argmax()], abs=0.03)
    assert seen.pixels_of(seen.to_degrees(offsets)) == pytest.approx(pixels, abs=0.01)


@pytest.mark.parametrize(
    ("lens", "zoom", "bend"),
    [
        *((SQUARE, *fit) for fit in ((0, 0), (0.3, 0.05), (-0.2, -0.3))),
        *((Lens.of_calibration(MATRIX, DISTORTION, (1280, 720)), *fit) for fit in ((0, 0), (0.3, -0.05))),
    ],
)
def test_a_corrected_lens_gives_the_corrected_rays(lens, zoom, bend):
    optics, pixels = Optics(lens, (1280, 720), 1), np.random.default_rng(0).uniform(0, (1280, 720), (50, 2))
    stated = optics.rays(pixels)[:, 1:]
    wanted = stated / (np.exp(zoom) * (1 + bend * (stated**2).sum(axis=1, keepdims=True)))
    assert corrected(optics, zoom, bend).rays(pixels)[:, 1:] == pytest.approx(wanted, rel=5e-3, abs=1e-3)


@pytest.mark.parametrize("angles", [(30, -90, 0), (-150, -89.99, 170), (100, -45, 10), (0, 0, 0)])
def test_a_views_pose_gives_the_same_view(angles):
    seen = view(replace(LEVEL, gimbal=Attitude(*angles)))
    assert view(seen.pose()).rotation == pytest.approx(seen.rotation, abs=1e-4)


def test_a_very_wide_lens_with_no_bend_can_be_corrected():
    optics = Optics(Lens(field_of_view=156.5), (1920, 1080), 1)
    assert np.allclose(corrected(optics, 0.0, 0.0).border, optics.border)


@pytest.mark.parametrize("pitch", [-90, -45, -10, 40])
def test_a_footprint_is_the_borders_corners(pitch):
    heights = np.random.default_rng(0).uniform(0, 20, (6, 5)).astype(np.float32)
    hills = Terrain(179.998, 46.998, 1e-3, 1e-3, heights)
    seen = view(replace(LEVEL, longitude=179.9999, gimbal=Attitude(70.0, pitch)))
    seen = dataclasses.replace(seen, terrain=hills)
    if pitch > 0:
        assert seen.footprint() is None and seen.border() is None
        return
    corners = seen.to_degrees(seen.border()[::4])
    assert np.array(seen.footprint()) == pytest.approx(wrap(corners), abs=1e-10)
    assert [ground_at(hills, *corner) for corner in corners] == pytest.approx(hills.at(*corners.T))
