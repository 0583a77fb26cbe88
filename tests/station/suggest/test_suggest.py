"""Picking the frames to label next."""

import json
import tracemalloc
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from tests.support import labels as L
from tests.support.commands import failure_of
from tests.support.correction import Brighton
from tests.support.flights import pose_at, save_photo
from tests.support.footage import write_video
from tests.support.models import CLASSES, flat_model, save_flat_model, scene
from tests.support.waiting import until

from overfly.onboard.frame import Frame
from overfly.onboard.recorder import Recorder, RecorderOptions
from overfly.shared.errors import OverflyError
from overfly.shared.geo.lens import Lens
from overfly.shared.imaging.images import read_image
from overfly.shared.imaging.photo_meta import read_photo_meta
from overfly.shared.model.grid import TileGrid
from overfly.shared.recognizer import Recognizer
from overfly.station.suggest import suggest
from overfly.station.suggest.choice import Candidate, Shortlist
from overfly.station.suggest.looks import fault, impression
from overfly.trainer.readers import read_datasets

KNOWN = Recognizer(flat_model())
STRANGE = {"pink": (185, 40, 185), "teal": (110, 90, 5)}


def view(seed, strange=None, width=96):
    """Grass and a road, with a patch that the model does not know."""
    picture = scene(192, 128, "grass", road=(0, 16 * (seed % 8), 192, 16 * (seed % 8) + 16))
    if strange:
        picture[32:128, :width] = STRANGE[strange]
    grain = np.random.default_rng(seed).integers(-12, 13, (128, 192, 1))
    return (picture + grain).clip(0, 255).astype(np.uint8)


@pytest.fixture
def flight(tmp_path):
    """Two views of a large pink patch, and one of a smaller teal one."""
    (folder := tmp_path / "photos").mkdir()
    views = [view(0), view(1, "pink", 112), view(2, "pink"), view(3), view(4, "teal", 64), view(5)]
    for index, picture in enumerate(views):
        save_photo(folder / f"DJI_{index}.JPG", picture, pose_at(0, 10 * index), second=index)
    return folder


def frames(result):
    return [each.frame for each in result.written]


def label(photo):
    shapes = [{"label": n, "points": L.corners((x, 0, x + 64, 64))} for n, x in (("grass", 99), ("pink", 0))]
    return L.write(photo.with_suffix(".json"), {"shapes": shapes, "imagePath": photo.name})


def test_the_most_uncertain_comes_first_and_the_next_is_unlike_it(flight, tmp_path):
    result = suggest(KNOWN, flight, tmp_path / "labels", 2)
    assert frames(result) == ["DJI_1.JPG", "DJI_4.JPG"]
    assert result.written[0].unknown == pytest.approx(112 * 96 / (192 * 128))
    assert [each.reason for each in result.written] == [f"{n}% is unfamiliar ground" for n in (44, 25)]
    assert all(each.file.read_bytes() == (flight / each.frame).read_bytes() for each in result.written)
    assert result.labels.read_text().splitlines() == list(CLASSES)


@pytest.mark.parametrize("shift, gain", [(0, 1), (0.9, 0.1), (-3, 1)])
@pytest.mark.parametrize("doubtful", [(0.2, 0.0), (0.7, 0.69)], ids=["low best", "small margin"])
def test_only_the_order_of_memberships_counts(shift, gain, doubtful):
    shortlist = Shortlist(1, [])
    for index, pair in enumerate([(0.7, 0.0), (0.8, 0.1), doubtful, (0.7, 0.1)]):
        memberships = np.full((8, 12, 2), shift + gain * np.array(pair), np.float32)
        grid = TileGrid(np.zeros((8, 12), np.uint8), memberships, 16, (192, 128))
        shortlist.add(Candidate(str(index), "", Path(), 0, impression(view(index), grid)))
    assert [each.name for each in shortlist.chosen()] == ["2"]


@pytest.mark.parametrize(
    "rows, sureness, reason",
    [
        (1, 0.7, "12% looks like road, which is rare: 1% of the flight"),
        (8, 0.2, "100% looks like road, a class that the model is unsure of all through the flight"),
    ],
)
def test_a_rare_or_a_weak_class_is_picked_and_named(rows, sureness, reason):
    shortlist, rng = Shortlist(1, []), np.random.default_rng(0)
    for index in range(10):
        labels, memberships = np.zeros((8, 12), np.uint8), np.zeros((8, 12, 2), np.float32)
        memberships[..., 0] = rng.uniform(0.6, 0.8, (8, 12))
        if index == 6:
            labels[:rows], memberships[:rows] = 1, (0, sureness)
        picture = np.array([(60, 140, 50), (120, 120, 120)], np.uint8)[labels.repeat(16, 0).repeat(16, 1)]
        seen = impression(picture, TileGrid(labels, memberships, 16, (192, 128)))
        shortlist.add(Candidate(str(index), "", Path(), 0, seen))
    assert [each.name for each in shortlist.chosen()] == ["6"]
    assert reason in shortlist.reasons(["grass", "road"])[0]


@pytest.mark.parametrize("metres, second", [(5, "teal"), (500, "darker")])
def test_the_same_place_at_another_exposure_waits_for_other_places(metres, second):
    pink, shortlist = view(0, "pink", 112), Shortlist(2, [])
    for name, picture, north in (
        ("pink", pink, 0),
        ("darker", view(0, "pink") // 3 * 2, metres),
        ("teal", view(0, "teal", 64), 999),
    ):
        seen = impression(picture, KNOWN.classify(view(0, "pink") if name == "darker" else picture))
        shortlist.add(Candidate(name, "", Path(), 0, seen, (8.5, 47.4 + north / 111_000, 50)))
    assert [each.name for each in shortlist.chosen()] == ["pink", second]


def test_a_long_flight_is_not_kept_and_its_rare_frames_are_found():
    seen = {kind: impression(view(0, kind), KNOWN.classify(view(0, kind))) for kind in (None, *STRANGE)}
    shortlist, peaks = Shortlist(5, []), []
    tracemalloc.start()
    for index in range(600):
        kind = {7: "teal", 500: "pink"}.get(index)
        own = replace(seen[kind], thumbnail=seen[kind].thumbnail.copy())
        shortlist.add(Candidate(str(kind), "", Path(), 0, own))
        peaks.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert peaks[-1] < 1.2 * peaks[100]
    assert sorted(each.name for each in shortlist.chosen()) == ["None", "pink", "teal"]


def test_useless_frames_are_passed_over(flight, tmp_path):
    noise = np.random.default_rng(0).integers(0, 9, (128, 192, 3), np.uint8)
    blocks = cv2.resize(noise[:4, :6] * 28, (192, 128), interpolation=cv2.INTER_NEAREST)
    for name, picture in (
        ("cap", noise),
        ("sun", 255 - noise // 2),
        ("blur", cv2.GaussianBlur(blocks, (0, 0), 12)),
    ):
        save_photo(flight / f"{name}.jpg", picture)
    save_photo(flight / "pad.jpg", view(6, "pink", 192), pose_at(0, 0, height=0.3))
    result = suggest(KNOWN, flight, tmp_path / "labels", 10)
    assert result.skipped == {"blank": 2, "blurred": 1, "on the ground": 1}
    assert all(name.startswith("DJI") for name in frames(result))


def test_blur_on_real_photos(data):
    photo = read_image(data / "brighton" / "DJI_0030.JPG", 2)
    calm_water = cv2.resize(photo[250:, 730:], None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    assert fault(photo) is fault(photo // 2) is fault(calm_water) is None
    assert fault(cv2.GaussianBlur(photo, (0, 0), 4)) == fault(cv2.blur(photo, (20, 1))) == "blurred"


@pytest.mark.parametrize("where", ["output", "flight", "elsewhere"])
def test_a_labelled_frame_is_known_under_any_name_and_size(flight, tmp_path, where):
    folder = {"output": tmp_path / "labels", "flight": flight, "elsewhere": tmp_path / "old"}[where]
    label(L.save_photo(folder / "renamed.png", cv2.resize(read_image(flight / "DJI_1.JPG"), (384, 256))))
    result = suggest(KNOWN, flight, tmp_path / "labels", 1, labelled=[folder] * (where == "elsewhere"))
    assert frames(result) == ["DJI_4.JPG"]
    assert result.skipped.total() == 1 + (where == "flight")


def test_nothing_of_the_users_is_replaced_and_train_reads_only_what_is_labelled(flight, tmp_path):
    labels = tmp_path / "labels"
    label(L.save_photo(labels / "dji_1.png", view(7)))  # another flight's photo of the same number
    L.write(labels / "DJI_4.json", {"shapes": []})
    L.write(labels / "labels.txt", "\ufeffreeds\r\nGrass")
    before = {file: file.read_bytes() for file in labels.iterdir() if file.suffix != ".txt"}
    first = suggest(KNOWN, flight, labels, 2)
    assert [each.file.name for each in first.written] == ["DJI_1-2.JPG", "DJI_4-2.JPG"]
    assert all(file.read_bytes() == content for file, content in before.items())
    assert first.labels.read_text().splitlines() == ["reeds", "Grass", "road", "water", "soil"]
    assert [Path(each.name).name for each in read_datasets([labels]).examples] == ["dji_1.png"]

    label(first.written[0].file)
    assert len(read_datasets([labels]).examples) == 2
    second = suggest(KNOWN, flight, labels, 2)
    assert second.waiting == 1 and not {*frames(second)} & {*frames(first)}


def test_a_videos_stills_state_the_scale_of_its_subtitles(tmp_path):
    video = write_video(tmp_path / "clip.mp4", [view(0)] * 10 + [view(1, "pink")] * 10, rate=10)
    cue = "[latitude: 47.1] [longitude: -8.2] [rel_alt: 48.0 abs_alt: 850.0]"
    cues = (f"{i + 1}\n00:00:0{i},000 --> 00:00:0{i + 1},000\n{cue}\n\n" for i in range(3))
    L.write(tmp_path / "clip.SRT", "".join(cues))
    model = Recognizer(flat_model(ground_resolution=0.5))
    assert suggest(model, video, tmp_path / "bare").unscaled == 4
    result = suggest(model, video, tmp_path / "labels", 3, lens=Lens(field_of_view=90))
    assert [each.file.name for each in result.written] == ["clip-000010.jpg", "clip-000000.jpg"]
    assert (result.examined, result.unscaled) == (4, 0)
    label(result.written[0].file)
    (example,) = read_datasets([tmp_path / "labels"]).examples
    assert example.ground_resolution == pytest.approx(2 * 48 / 192, rel=1e-3)
    assert np.abs(example.read_image()[64:, :64].mean(axis=(0, 1)) - STRANGE["pink"]).max() < 6


@pytest.mark.parametrize("orientation, pitch", [(1, 0), (6, 25)])
def test_a_recordings_stills_state_their_scale_and_place(tmp_path, orientation, pitch):
    pose, lens = pose_at(5, 5, height=30, pitch=pitch), Lens(field_of_view=60)
    with Recorder(RecorderOptions(folder=str(tmp_path / "card"), keep_free_mb=0)) as recorder:
        recorder.frame(Frame(view(0, "teal"), 0, 0, lens=lens, pose=pose, orientation=orientation))
        until(lambda: recorder.health().frames)
    (written,) = suggest(KNOWN, tmp_path / "card", tmp_path / "labels").written
    meta = read_photo_meta(written.file)
    across = 2 * 30 / np.cos(np.radians(pitch)) * np.tan(np.radians(30))
    assert meta.ground_resolution == pytest.approx(across / (192 if orientation == 1 else 128), rel=1e-3)
    assert meta.pose.latitude == pytest.approx(pose.latitude, abs=1e-6)


def test_a_given_scale_is_applied_to_the_pixels(flight, tmp_path):
    (written,) = suggest(KNOWN, flight, tmp_path / "labels", 1, scale=2).written
    assert read_image(written.file).shape == (256, 384, 3)
    assert read_photo_meta(written.file).ground_resolution is None


def test_refusals_write_nothing(flight, tmp_path):
    masks, coco = L.write_masks(tmp_path / "masks"), L.write_coco(tmp_path / "coco")
    before = sorted(tmp_path.rglob("*"))
    for source, output, message in [
        (flight, flight, "the flight itself"),
        (flight, masks, "expected only labelme's files"),
        (flight, coco, "expected only labelme's files"),
        (flight, flight / "DJI_0.JPG", "expected a folder"),
        (flight, tmp_path / "no" / "such", "expected a folder"),
        (tmp_path / "missing", tmp_path / "new", "There is no"),
    ]:
        with pytest.raises(OverflyError, match=message):
            suggest(KNOWN, source, output)
    assert sorted(tmp_path.rglob("*")) == before


def test_the_command(flight, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_flat_model("model.ofm")

    def run(*arguments):
        return failure_of("suggest", "model.ofm", "photos", *arguments), capsys.readouterr()

    (flight / "DJI_1.JPG").rename(flight / "\x1b[2J.JPG")
    status, output = run("-o", "to label", "-n", "1")
    assert not status and "\x1b" not in output.out and "Chose 1 of 6 frames." in output.out
    assert "labelme 'to label' --labels 'to label/labels.txt'" in output.out
    (flight / "DJI_0.JPG").write_bytes(b"\xff\xd8 cut short")
    status, output = run("-o", "to label", "-n", "1", "--json")
    assert status == 3 and "read 5 of 6" in output.err
    assert [each["frame"] for each in json.loads(output.out)["written"]] == ["DJI_4.JPG"]


@pytest.mark.slow
def test_suggestions_find_the_classes_that_one_brighton_photo_lacks(data, tmp_path):
    brighton, labels = Brighton(data / "brighton", tmp_path), tmp_path / "labels"
    first = brighton.start(labels, "DJI_0019.JPG")
    before = brighton.score(first)
    assert before.missing == ("beach", "water")

    assert len(suggest(first, brighton.flight, labels).written) == 3
    after = brighton.score(brighton.label_and_train(labels))
    recall = after.by_name(after.recall)
    print(f"mean recall {before.mean_recall:.3f} to {after.mean_recall:.3f}", recall)
    assert not after.missing and min(recall["water"], recall["beach"]) > 0.5
    assert after.mean_recall > before.mean_recall + 0.2
