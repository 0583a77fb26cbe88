"""Each maker's tags, spelled as its cameras spell them."""

import numpy as np
import pytest
from PIL.ExifTags import GPS, Base
from tests.support.flights import pose_at, rotation, save_photo

from overfly.shared.imaging.photo_meta import read_photo_meta
from overfly.shared.imaging.tags import read_xmp

FULL_SIZE = {Base.ExifImageWidth: 6000, Base.ExifImageHeight: 4000}
NOMINAL = 6000 * 28 / 36  # pixels


@pytest.fixture
def read(tmp_path):
    def read(xmp=False, exif=(), gps=(), size=(60, 40), make=None):
        picture = np.zeros((size[1], size[0], 3), np.uint8)
        exif = {**FULL_SIZE, **dict(exif), **({Base.Make: make} if make else {})}
        return read_photo_meta(
            save_photo(tmp_path / "a.jpg", picture, pose_at(0, 0), xmp=xmp, exif=exif, gps=gps)
        )

    return read


def elements(prefix, **values):
    return "".join(f"<{prefix}:{name}>{value}</{prefix}:{name}>\n" for name, value in values.items())


def attributes(prefix, element="rdf:Description", **values):
    return f"<{element} " + " ".join(f'{prefix}:{name}="{value}"' for name, value in values.items()) + "/>"


def skydio(name, **fields):
    body = elements("drone-skydio", **fields)
    return f'<drone-skydio:{name} rdf:parseType="Resource">\n{body}</drone-skydio:{name}>'


DJI = {"GimbalYawDegree": "+90.0", "GimbalPitchDegree": -60, "GimbalRollDegree": 0, "RelativeAltitude": 40}
NED = {"Roll": 0, "Pitch": -60, "Yaw": 90}
OTHER = {"Roll": 3, "Pitch": 60, "Yaw": -90}
PIX4D = {"Yaw": 90, "Pitch": 30, "Roll": 0, "AboveGroundAltitude": "4000/100"}


@pytest.mark.parametrize(
    ("xmp", "height", "source"),
    [
        (attributes("drone-dji", **DJI) + elements("Camera", **OTHER), 40, "gimbal"),
        (attributes("drone", **DJI), 40, "gimbal"),  # Autel
        (attributes("Camera", **PIX4D), 40, "camera"),  # older Autel
        (elements("Camera", **PIX4D), 40, "camera"),  # Sentera
        (
            elements("drone-parrot", CameraYawDegree=90, CameraPitchDegree=-60, DroneYawDegree=5)
            + elements("Camera", AboveGroundAltitude="5242880/131072"),
            40,
            "gimbal",
        ),
        (elements("sensefly", Heading=90, PitchAngle=30, RollAngle=0, Height=40), 40, "aircraft"),
        (
            skydio("VehicleOrientationNED", **OTHER)
            + skydio("CameraOrientationNED", **NED)
            + skydio("CameraOrientationFLU", **OTHER),
            None,
            "gimbal",
        ),
        (
            attributes("drone-skydio", "drone-skydio:CameraOrientationFLU", **OTHER)
            + attributes("drone-skydio", "drone-skydio:CameraOrientationNED", **NED),
            None,
            "gimbal",
        ),
    ],
)
def test_a_camera_that_looks_east_30_degrees_from_straight_down(read, xmp, height, source):
    pose = read(xmp, gps={GPS.GPSImgDirection: 200.0}).pose
    forward, right, _ = pose.camera().T
    assert forward == pytest.approx((0, 0.5, 0.866), abs=1e-3) and right == pytest.approx((-1, 0, 0))
    assert (pose.height, pose.heading_source) == (height, source)


@pytest.mark.parametrize(("make", "roll"), [("Sentera", 10), ("senseFly", -10)])
def test_pix4d_angles_turn_a_camera_that_looks_down(read, make, roll):
    pose = read(elements("Camera", Yaw=40, Pitch=5, Roll=10), make=make).pose
    assert pose.camera()[:, 0] == pytest.approx(rotation(40, 5, roll)[:, 2])


def test_zeros_are_a_stated_angle_from_other_makers(read):
    assert read(elements("Camera", Yaw=0, Pitch=0, Roll=0)).pose.states_tilt
    level = read(skydio("CameraOrientationNED", Yaw=0, Pitch=0, Roll=0)).pose
    assert level.camera()[:, 0] == pytest.approx((1, 0, 0))


@pytest.mark.parametrize(
    ("xmp", "gps", "heading", "source"),
    [
        (False, {GPS.GPSImgDirection: 20.0, GPS.GPSTrack: 50.0}, 20, "compass"),
        (False, {GPS.GPSTrack: 50.0}, 50, "GPS track"),
        (False, {GPS.GPSTrack: 0.0}, None, None),
        (attributes("drone-dji", FlightYawDegree=70), {GPS.GPSTrack: 50.0}, 70, "aircraft"),
        (elements("Camera", Yaw=15), {}, 15, "camera"),
    ],
)
def test_other_headings(read, xmp, gps, heading, source):
    pose = read(xmp, gps=gps).pose
    assert (pose.heading, pose.heading_source) == (heading, source)


def test_altitude_and_accuracy(read):
    assert read(gps={GPS.GPSAltitude: 850.0}).pose.altitude == 850
    assert read(gps={GPS.GPSAltitude: 28.0, GPS.GPSAltitudeRef: b"\1"}).pose.altitude == -28
    rtk = read(attributes("drone-dji", AbsoluteAltitude="+99.5", RtkStdLat=0.01, RtkStdLon=0.02)).pose
    assert (rtk.altitude, rtk.accuracy) == (99.5, 0.02)
    assert read(elements("Camera", GPSXYAccuracy="3/100")).pose.accuracy == 0.03
    assert read(attributes("drone-dji", RtkStdLat=0)).pose.accuracy is None


@pytest.mark.parametrize("counted", [6000, 5400, 60])
def test_a_calibrated_focal_length_outlives_resizing(read, counted):
    stated = {"CalibratedOpticalCenterX": 3000, "CalibratedOpticalCenterY": 2000}
    exif = {Base.ExifImageWidth: counted, Base.ExifImageHeight: counted * 2 // 3}
    lens = read(attributes("drone-dji", CalibratedFocalLength=5100, **stated), exif).lens
    assert lens.focal_length(6000) == pytest.approx(5100)


def test_a_calibration_for_another_size_is_passed_over(read):
    lens = read(attributes("drone-dji", CalibratedFocalLength=2300)).lens
    assert lens.focal_length(6000) == pytest.approx(NOMINAL)


def test_skydio_calibration(read):
    xmp = skydio("CalibratedFocalLength", X=4800, Y=4752) + skydio("CalibratedOpticalCenter", X=3030, Y=1994)
    lens = read(xmp).lens
    assert (lens.focal_length(6000), lens.aspect, *lens.centre) == pytest.approx((4800, 0.99, 0.005, -0.001))


@pytest.mark.parametrize("sensor", [{Base.FocalPlaneXResolution: 1e4, Base.FocalPlaneResolutionUnit: 3}, {}])
def test_pix4d_calibration(read, sensor):
    stated = {"PrincipalPoint": "3.06,1.97", "PerspectiveDistortion": "0.1, 0.2, 0.3, 0.004, 0.005"}
    xmp = elements("Camera", PerspectiveFocalLength=5, **stated)
    lens = read(xmp, {Base.FocalLength: 28 / 6, **sensor}).lens  # the sensor is 6 mm wide
    assert (lens.focal_length(6), *lens.centre) == pytest.approx((5, 0.01, -0.005), abs=1e-5)
    assert lens.distortion == (0.1, 0.2, 0.004, 0.005, 0.3)


@pytest.mark.parametrize(
    ("exif", "times"),
    [
        ({Base.DigitalZoomRatio: 0.0}, 1),
        ({Base.DigitalZoomRatio: 2.0}, 2),
        ({Base.DigitalZoomRatio: 2.0, Base.FocalLength: 5.0}, 2),
        ({Base.DigitalZoomRatio: 2.0, Base.FocalLength: 5.0, Base.FocalLengthIn35mmFilm: 56}, 2),
        (
            {
                Base.DigitalZoomRatio: 2.0,
                Base.FocalLength: 14.0,
                Base.FocalLengthIn35mmFilm: 56,
                Base.FocalPlaneXResolution: 6000 / 18 * 25.4,
            },
            2,
        ),
    ],
)
def test_digital_zoom_counts_once(read, exif, times):
    assert read(exif=exif).lens.focal_length(6000) == pytest.approx(times * NOMINAL)


@pytest.mark.parametrize("size", [(64, 36), (64, 48), (60, 40)])
def test_a_portrait_photo_has_the_same_focal_length(read, size):
    wide, tall = read(size=size).lens, read(size=size[::-1]).lens
    assert tall.focal_length(size[1]) == pytest.approx(wide.focal_length(size[0]))


def test_xmp_lists_structures_and_unclosed_elements():
    packet = b"""<x:xmpmeta><rdf:Description a:One = '1'><a:Cut>2<a:Empty/><a:Blank></a:Blank>
        <a:List><rdf:Seq><rdf:li>Red</rdf:li> <rdf:li>NIR</rdf:li></rdf:Seq></a:List>
        <a:Pair><rdf:Description a:X="3"><a:Y>4</a:Y></rdf:Description></a:Pair><a:Last>5</a:Last>"""
    assert read_xmp(packet) == {
        "a:one": "1",
        "a:cut": "2",
        "a:list": "red,nir",
        "a:pair/x": "3",
        "a:pair/y": "4",
        "a:last": "5",
    }


def test_a_real_photo_with_gps_alone_states_its_altitude(data):
    pose = read_photo_meta(data / "other-cameras/caliterra/IMG_9374.jpg").pose
    assert pose.height is None and 300 < pose.altitude < 450
