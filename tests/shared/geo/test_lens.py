import pytest

from overfly.shared.geo.lens import Lens, LensError

ROS = """\
image_width: 1280
image_height: 720
camera_name: narrow_stereo/left
camera_matrix:
  rows: 3
  cols: 3
  data: [ 900.,    0.,  645.9,
            0.,  891.,  359.5,
            0.,    0.,    1. ]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data:
  - -0.25
  - 0.1
  - 3e-05
  - 0
  - 0
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("start", ["", "%YAML:1.0\n", "# from the bench\n---\n"])
def test_a_ros_calibration(tmp_path, encoding, start):
    (tmp_path / "ost.yaml").write_text(start + ROS, encoding, newline="\r\n")
    lens = Lens.read(tmp_path / "ost.yaml")
    assert (lens.focal_length(1280), lens.aspect, *lens.centre) == pytest.approx((900, 0.99, 0.005, 0))
    assert lens.distortion == (-0.25, 0.1, 3e-5, 0, 0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("plumb_bob", "equidistant", "distortion model 'equidistant'"),
        ("900.", "0.", "expected camera_matrix"),  # an uncalibrated camera's
        ("645.9", "645,9", "expected camera_matrix"),
        ("  rows: 3", "\trows: 3", "Line 5 is not valid YAML"),
        ("image_height", "height", "expected camera_matrix"),
    ],
)
def test_an_unusable_ros_calibration_is_refused(tmp_path, old, new, message):
    (tmp_path / "ost.yaml").write_text(ROS.replace(old, new))
    with pytest.raises(LensError, match=message):
        Lens.read(tmp_path / "ost.yaml")
