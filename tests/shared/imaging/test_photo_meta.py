import random

import numpy as np
import pytest
from PIL import Image, ImageFile
from PIL.ExifTags import GPS, Base
from tests.support.flights import FIELD_OF_VIEW, pose_at, save_photo

from overfly.shared.geo.pose import Attitude
from overfly.shared.imaging.photo_meta import PhotoMeta, read_photo_meta

PICTURE = np.zeros((40, 60, 3), np.uint8)
SYDNEY = pose_at(0, 0, 50.0, yaw=-140.0, home=(151.2, -33.9))
TEN_O_CLOCK = 1714557600  # 2024-05-01 10:00 UTC


@pytest.fixture
def read(tmp_path):
    return lambda pose=SYDNEY, **options: read_photo_meta(
        save_photo(tmp_path / "a.jpg", PICTURE, pose, **options)
    )


def test_dji(read):
    meta = read(exif={Base.ExifImageWidth: 6000, Base.ExifImageHeight: 4000}, gps={GPS.GPSAltitude: 850.0})
    assert (meta.pose.longitude, meta.pose.latitude) == pytest.approx((151.2, -33.9), abs=1e-8)
    assert (meta.pose.height, meta.pose.gimbal) == (50, Attitude(-140, -90, 0))
    assert meta.lens.field_of_view == pytest.approx(FIELD_OF_VIEW, abs=1e-3)
    assert meta.ground_resolution == pytest.approx(50 * 36 / 28 / 60)  # by the real width, not the stale one
    assert (meta.taken, meta.utc) == (TEN_O_CLOCK, None)


def test_height_above_the_sea_is_not_height_above_the_ground(read):
    meta = read(xmp=False, gps={GPS.GPSAltitude: 850.0})
    assert (meta.pose.height, meta.pose.heading, meta.ground_resolution) == (None, None, None)


@pytest.mark.parametrize(
    ("home", "north", "heading"),
    [
        ((151.2, -33.9), "T", 40),
        ((151.2, -33.9), "M", 52.8),  # the declinations are the World Magnetic Model's for 2025
        ((-68.8, 44.8), "M", 24.9),
        ((-110.0, 82.0), "M", None),
    ],
)
def test_a_magnetic_heading_is_turned_to_true_north_where_a_compass_works(read, home, north, heading):
    stated = {GPS.GPSImgDirection: 40.0, GPS.GPSImgDirectionRef: north}
    pose = read(pose_at(0, 0, home=home), xmp=False, gps=stated).pose
    assert pose.heading == pytest.approx(heading, abs=1)


def test_sensefly_and_properties_as_elements(read):
    stated = {
        "Heading": 54.5,
        "Height": 72,
        "PitchAngle": 10,
        "RollAngle": -2,
        "UTCTime": "2024-05-01T10:00:07",
    }
    meta = read(xmp="".join(f"<sensefly:{name}>{value}</sensefly:{name}>" for name, value in stated.items()))
    assert (meta.pose.attitude, meta.pose.height, meta.utc) == (Attitude(54.5, 10, -2), 72, TEN_O_CLOCK + 7)


def test_a_gimbal_of_zeros_is_one_that_was_not_read(read):
    stated = {"GimbalYaw": 0, "GimbalPitch": 0, "GimbalRoll": 0, "FlightYaw": 70, "FlightPitch": -12}
    pose = read(xmp="".join(f" drone-dji:{name}Degree='{value}'" for name, value in stated.items())).pose
    assert pose.camera() == pytest.approx(Attitude(70, -90).matrix())


def test_factory_calibration_applies_only_while_the_distortion_is_left_in(read):
    xmp = ' drone-dji:DewarpData="2020-01-01;4700,4690,12,-6,-0.27,0.11,0,0,-0.03" drone-dji:DewarpFlag="{}"'
    exif = {Base.ExifImageWidth: 6000, Base.ExifImageHeight: 4000}
    lens = read(xmp=xmp.format(0), exif=exif).lens
    assert (lens.focal_length(6000), lens.centre, lens.distortion[0]) == (
        pytest.approx(4700),
        (0.002, -0.001),
        -0.27,
    )
    assert not read(xmp=xmp.format(1), exif=exif).lens.distortion


@pytest.mark.parametrize(("width", "field_of_view"), [(4000, pytest.approx(90)), (60, None)])
def test_a_lens_from_the_sensors_size(read, width, field_of_view):
    exif = {Base.FocalLengthIn35mmFilm: 0, Base.FocalLength: 4.0, Base.FocalPlaneXResolution: 12700.0}
    lens = read(exif={**exif, Base.ExifImageWidth: width, Base.ExifImageHeight: width * 2 // 3}).lens
    assert (lens and lens.field_of_view) == field_of_view


def test_utc(read):
    assert (
        read(exif={Base.OffsetTimeOriginal: "+02:00", Base.SubsecTimeOriginal: "25"}).utc
        == TEN_O_CLOCK - 7199.75
    )
    assert (
        read(gps={GPS.GPSDateStamp: "2024:05:01", GPS.GPSTimeStamp: (9.0, 0.0, 1.0)}).utc
        == TEN_O_CLOCK - 3599
    )


def test_no_fix_is_no_pose(read):
    assert read(pose_at(0, 0, home=(0.0, 0.0))).pose is None
    assert read(gps={GPS.GPSStatus: "V"}).pose is None


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_pixels_are_never_decoded(suffix, tmp_path, monkeypatch):
    loads = []
    Image.fromarray(PICTURE).save(tmp_path / f"a.{suffix}")
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda image: loads.append(image))
    assert read_photo_meta(tmp_path / f"a.{suffix}") == PhotoMeta() and not loads


def test_damaged_metadata_never_raises(tmp_path):
    clean, rng, poses = save_photo(tmp_path / "a.jpg", PICTURE, SYDNEY).read_bytes(), random.Random(0), set()
    for _ in range(500):
        damaged = bytearray(clean)
        for _ in range(3):
            damaged[rng.randrange(450)] = rng.choice([0, 1, 2, 7, 255, rng.randrange(256)])
        (tmp_path / "a.jpg").write_bytes(damaged)
        poses.add(read_photo_meta(tmp_path / "a.jpg").pose)
    assert None in poses and len(poses) > 2
    assert all(abs(pose.latitude) <= 90 and abs(pose.longitude) <= 180 for pose in poses if pose)


def test_real_cameras(data):
    dji = read_photo_meta(data / "brighton/DJI_0024.JPG")
    assert (dji.pose.height, dji.pose.heading) == (39.9, -140) and dji.ground_resolution == pytest.approx(
        0.036, abs=1e-3
    )
    wing = read_photo_meta(data / "other-cameras/seneca/IMG_0466.jpg")
    assert (wing.pose.height, wing.pose.attitude.pitch) == pytest.approx((72.61, 10.9), abs=0.01)
    assert wing.lens.field_of_view == pytest.approx(71.6, abs=0.1)
    bare = read_photo_meta(data / "other-cameras/caliterra/IMG_9374.jpg").pose
    assert (round(bare.latitude, 4), bare.height, bare.heading) == (30.1715, None, None)
