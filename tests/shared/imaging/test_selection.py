import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS
from tests.support.flights import pose_at, save_photo

from overfly.shared.imaging.images import list_files
from overfly.shared.imaging.selection import select_photos

COLOUR = np.zeros((40, 60, 3), np.uint8)
HERE = pose_at(0, 0)


@pytest.fixture
def card(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in "RGB", "NIR", "RAW":
        (tmp_path / folder).mkdir()
    return lambda: select_photos(list_files(tmp_path.relative_to(tmp_path)))


def grey(name, dtype=np.uint8, like=None):
    Image.fromarray(np.zeros((40, 60), dtype)).save(name, exif=Image.open(like).info["exif"] if like else b"")


def names(selection):
    return [path.as_posix() for path in selection.photos]


def bands(*names):
    items = "".join(f"<rdf:li>{name}</rdf:li>" for name in names)
    return f"<Camera:BandName><rdf:Seq>{items}</rdf:Seq></Camera:BandName>"


@pytest.mark.parametrize(
    ("name", "xmp", "kind"),
    [
        ("b.jpg", '<rdf:Description drone-dji:ImageSource="InfraredCamera"/>', "thermal"),
        ("b.jpg", "<drone-skydio:CameraSource>INFRARED</drone-skydio:CameraSource>", "thermal"),
        ("b.jpg", bands("LWIR"), "thermal"),
        ("DJI_20240501100000_0001_T.JPG", True, "thermal"),
        ("IRX_0001.JPG", True, "thermal"),
        ("NIR/a.jpg", bands("NIR"), "single-band"),
        ("NIR/a.jpg", bands("Red", "Garbage", "NIR"), "multispectral"),
    ],
)
def test_other_spectra_are_left_out_only_beside_colour(card, name, xmp, kind):
    save_photo(name, COLOUR, HERE, xmp=xmp)
    assert (names(card()), card().notes) == ([name], [])
    save_photo("RGB/a.jpg", COLOUR, HERE, xmp=bands("Red", "Green", "Blue"))
    assert names(card()) == ["RGB/a.jpg"] and card().shortfall is None
    assert card().notes[0].startswith(f"Left out 1 {kind} file (")


def test_an_untagged_thermal_photo_is_known_by_its_size(card):
    save_photo("a.jpg", COLOUR, HERE), save_photo("b.jpg", np.zeros((512, 640, 3), np.uint8), HERE)
    save_photo("plain.jpg", np.zeros((512, 640, 3), np.uint8))
    assert names(card()) == ["a.jpg", "plain.jpg"]


def test_grey_files(card):
    save_photo("a.jpg", COLOUR, HERE)
    grey("a_G.TIF", np.uint16), grey("a_mask.png"), grey("a_heat.tif", np.float32)
    grey("NIR/a.jpg", like="a.jpg"), grey("RAW/a site of its own.png")
    assert names(card()) == ["RAW/a site of its own.png", "a.jpg"]
    assert card().notes[0].startswith("Left out 4 single-band files")


def test_a_screenshot_does_not_displace_a_monochrome_cameras_photos(card):
    grey("a.jpg", like=save_photo("a.jpg", COLOUR, HERE))
    Image.fromarray(COLOUR).save("screen.png")
    assert "a.jpg" in names(card())


def test_a_named_file_is_kept(card, tmp_path):
    save_photo("a.jpg", COLOUR), grey("b.png")
    assert len(select_photos(list_files(tmp_path), named={tmp_path / "b.png"}).photos) == 2


def test_raw_twins_are_no_loss_but_other_unreadable_pictures_are(card, tmp_path):
    save_photo("a.JPG", COLOUR)
    for name in "A.dng", "RAW/a.DNG", "a.MRK", "a.MP4":
        (tmp_path / name).write_bytes(b"x")
    assert card().shortfall is None and card().notes[0].startswith("Left out 1 video (a.MP4)")
    for name in "NIR/a.DNG", "b.heic":
        (tmp_path / name).write_bytes(b"x")
    assert card().shortfall.startswith(
        "Left out 2 pictures (a.DNG, b.heic): DNG and HEIC files cannot be read"
    )


@pytest.mark.parametrize(
    ("norths", "statuses", "located"),
    [
        ([0, 20, 40, 60], "VVVV", [True] * 4),
        ([0, 20, 20, 20, 80], "AAVVA", [True, True, False, False, True]),  # the fix was lost
        ([5, 5, 5], "VVV", [False] * 3),
        ([90_000, 0, 20], "VVV", [False, True, True]),  # where it was last switched off
        ([0], "V", [False]),
    ],
)
def test_void_positions_are_used_where_they_make_a_track(card, norths, statuses, located):
    for n, (north, status) in enumerate(zip(norths, statuses, strict=True)):
        save_photo(f"{n}.jpg", COLOUR, pose_at(0, north), second=2 * n, gps={GPS.GPSStatus: status})
    selection = card()
    assert [meta.pose is not None for meta in selection.photos.values()] == located
    assert any("were not used" in note for note in selection.notes) != all(located)
    assert all(meta.ground_resolution for meta in selection.photos.values())
