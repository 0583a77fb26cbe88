"""A card as the aircraft wrote it, through each verb that reads one."""

import json
import logging
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS
from tests.support.commands import failure_of
from tests.support.daemons import ANY_PORT
from tests.support.flights import GRASS, WATER, photograph, pose_at, save_photo
from tests.support.footage import write_subtitled, write_video
from tests.support.models import save_flat_model, scene

from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.onboard.sources import open_source
from overfly.trainer.readers import read_datasets
from overfly.trainer.readers.unlabelled import with_unlabelled

# In the order taken: the counter starts again in each folder, and the folders' numbers have wrapped.
NAMES = ["999MEDIA/DJI_0001.JPG", "999MEDIA/DJI_0002.JPG", "100MEDIA/DJI_0001.JPG", "100MEDIA/DJI_0002.JPG"]
BANDS, THERMAL = "Left out 4 single-band files", "Left out 4 thermal files"


def ground(x, y):
    return np.where(np.hypot(x - 10, y - 15) < 7, WATER, GRASS)


@pytest.fixture
def overfly(tmp_path, monkeypatch, capsys):
    """Runs a verb beside `clean` and `card`, with the same photos; gives its failure, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    for name in "handlers", "propagate":  # the verbs take over the log
        monkeypatch.setattr(logging.getLogger("overfly"), name, getattr(logging.getLogger("overfly"), name))
    save_flat_model("model.ofm", tile=8, interest=["water"], ground_resolution=0.107)
    Path("clean").mkdir()
    for n, name in enumerate(NAMES):
        picture, pose, path = photograph(ground, 0, 10 * n), pose_at(0, 10 * n), Path("card", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        save_photo(f"clean/{n}.JPG", picture, pose, second=n)
        save_photo(path, picture, pose, second=n, gps={GPS.GPSStatus: "V"})
        save_photo(path.with_stem(f"{path.stem}_T"), 255 - picture, pose, second=n)
        Image.fromarray(picture[..., 1].astype(np.uint16) * 200).save(path.with_name(f"{path.stem}_NIR.TIF"))
        path.with_suffix(".DNG").write_bytes(b"raw")
    return lambda *arguments: (failure_of(*arguments), *capsys.readouterr())


def replay(overfly, *arguments):
    failure, out, err = overfly("replay", *arguments, "--model", "model.ofm", "--json")
    return json.loads(out or "{}") | {"exit": failure, "said": out + err}


def run(overfly):
    return overfly(
        "run",
        "--model",
        "model.ofm",
        "--source",
        "card",
        "--no-record",
        "--publish",
        ANY_PORT,
        "--photo-rate",
        20,
    )


def covers(out):
    return sorted(json.loads(line)["cover"]["water"] for line in out.splitlines())


def test_each_verb_takes_the_same_photos(overfly):
    failure, out, err = overfly("classify", "model.ofm", "card", "--overlays", "card/o", "--masks", "card/m")
    assert failure is None and BANDS in err and THERMAL in err
    assert covers(out) == covers(overfly("classify", "model.ofm", "clean")[1])
    assert covers(out) == covers(overfly("classify", "model.ofm", "card")[1])

    failure, out, _ = overfly("suggest", "model.ofm", "card", "-o", "card/to label", "--json")
    suggested = json.loads(out)
    assert (failure, suggested["examined"], suggested["partial"]) == (None, 4, False)
    assert BANDS in out and THERMAL in out and suggested["written"]
    for each in suggested["written"]:
        assert Path(each["file"]).read_bytes() == Path("card", each["frame"]).read_bytes()

    Path("card/thumbnails").mkdir()
    Image.new("RGB", (48, 32)).save("card/thumbnails/DJI_0001.JPG")
    with open_source("card") as source:
        assert [frame.name for frame in source] == NAMES
    got, wanted = replay(overfly, "card"), replay(overfly, "clean")
    assert (got["exit"], got["partial"], got["frames"], got["located"]) == (None, False, 4, 4)
    assert (got["classes"], got["covered_m2"]) == (wanted["classes"], wanted["covered_m2"])
    assert got["classes"]["water"]["area_m2"] == pytest.approx(154, rel=0.15)
    assert BANDS in got["said"] and THERMAL in got["said"]

    failure, _, err = run(overfly)
    assert failure is None and BANDS in err and THERMAL in err


def as_classes():
    """A copy of the card whose folders are named as classes are: 999 and 100."""
    for folder in Path("card").iterdir():
        shutil.copytree(folder, Path("classes", folder.name.removesuffix("MEDIA")))
    return Path("classes")


def test_class_folders_are_read_as_a_card_is(overfly):
    dataset = read_datasets([as_classes()])
    assert sorted(example.name for example in dataset.examples) == sorted(
        f"classes/{name.replace('MEDIA', '')}" for name in NAMES
    )
    assert all(example.ground_resolution == pytest.approx(0.107, abs=1e-3) for example in dataset.examples)
    assert BANDS in " ".join(dataset.notes) and THERMAL in " ".join(dataset.notes) and not dataset.partial


def test_a_labelled_card_lends_training_only_its_colour_photos(overfly):
    shapes = [
        {"label": name, "shape_type": "rectangle", "points": [[x, 0], [x + 50, 50]]}
        for name, x in (("grass", 0), ("water", 300))
    ]
    Path("card", NAMES[0]).with_suffix(".json").write_text(json.dumps({"shapes": shapes}))
    dataset = with_unlabelled(read_datasets([Path("card")]), [Path("card")])
    used = [Path(example.name).resolve() for example in (*dataset.examples, *dataset.unlabelled)]
    assert sorted(used) == sorted(Path("card", name).resolve() for name in NAMES)
    assert BANDS in " ".join(dataset.notes) and THERMAL in " ".join(dataset.notes) and not dataset.partial


def test_pictures_that_cannot_be_read_make_each_result_partial(overfly):
    for name in "grass", "water":
        Path("classes", name).mkdir(parents=True)
        for n in range(3):
            save_photo(f"classes/{name}/{n}.jpg", scene(32, 32, name))
    for folder in "card/100MEDIA", "classes/water":
        Path(folder, "IMG_7.HEIC").write_bytes(b"heic")
    got = replay(overfly, "card")
    assert (got["exit"], got["partial"], got["located"]) == (3, True, 4) and "IMG_7.HEIC" in got["notes"][-1]
    for command in (
        ("suggest", "model.ofm", "card", "-o", "out", "--json"),
        ("evaluate", "model.ofm", "classes", "--json"),
        ("train", "classes", "-o", "new.ofm", "--method", "paper", "--tile", 8),
    ):
        failure, out, err = overfly(*command)
        assert failure == 3 and "IMG_7.HEIC" in err
        assert json.loads(out)["partial"] if "--json" in command else Path("new.ofm").exists()
    failure, out, _ = overfly("classify", "model.ofm", "card")
    assert (
        "1 of 5 pictures" in failure
        and "HEIC files cannot be read" in json.loads(out.splitlines()[-1])["error"]
    )
    assert "IMG_7.HEIC" in run(overfly)[0]


def test_each_verb_names_a_half_copied_photo(overfly):
    path = Path("card", NAMES[1])
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2].ljust(len(data), b"\0"))
    got = replay(overfly, "card")
    assert (got["exit"], got["partial"], got["located"], got["failed"]) == (3, True, 3, 1)
    assert NAMES[1] in got["notes"][-1]
    for failure, _, err in (
        overfly("classify", "model.ofm", "card"),
        overfly("suggest", "model.ofm", "card", "-o", "out"),
        run(overfly),
    ):
        assert failure and f"{NAMES[1]} is damaged" in f"{failure} {err}"
    failure = overfly("train", as_classes(), "-o", "new.ofm", "--method", "paper", "--tile", 8)[0]
    assert "999/DJI_0002.JPG is damaged" in failure


def test_one_bad_frame_never_ends_a_replay(overfly, monkeypatch):
    Path("clean/empty.JPG").touch()
    process = Pipeline.process
    monkeypatch.setattr(
        Pipeline, "process", lambda p, frame: 1 / 0 if frame.name == "2.JPG" else process(p, frame)
    )
    got = replay(overfly, "clean")
    assert (got["exit"], got["frames"], got["located"], got["failed"]) == (3, 3, 3, 2)
    assert got["notes"][-1].endswith("read 3 of 5 photos; 2 failed. Skipped 2.JPG, empty.JPG.")
    assert "Skipped 2.JPG: ZeroDivisionError" in replay(overfly, "clean/2.JPG")["exit"]


def test_the_summary_says_where_the_heading_came_from(overfly):
    assert replay(overfly, "clean")["heading_sources"] == {"gimbal": 4}
    assert replay(overfly, "clean", "--heading", 0)["heading_sources"] == {"option": 4}
    assert (
        "The heading came from the gimbal (4 frames)."
        in overfly("replay", "clean", "--model", "model.ofm")[1]
    )


def cues():
    for north in range(0, 40, 10):
        pose = pose_at(0, north)
        yield (
            f"[focal_len: 28.00] [latitude: {pose.latitude:.7f}] [longitude: {pose.longitude:.7f}] "
            "[gb_yaw: 0.0 gb_pitch: -90.0 gb_roll: 0.0] rel_alt: 40"
        )


def video_with_srt(name, size):
    write_video(Path(f"{name}.mp4"), [scene(*size, "water")] * 4, rate=1)
    text = (f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{cue}\n\n" for n, cue in enumerate(cues()))
    Path(f"{name}.srt").write_text("".join(text))
    return f"{name}.mp4"


def test_a_subtitle_track_is_read_like_an_srt(overfly):
    beside = video_with_srt("beside", (480, 270))
    write_subtitled(beside, "inside.mp4", cues())
    got, wanted = replay(overfly, "inside.mp4"), replay(overfly, beside)
    assert (got["located"], got["heading_sources"], got["notes"]) == (4, {"log": 4}, [])
    assert got["classes"] == wanted["classes"]


def test_a_portrait_video_spans_the_lens_angle_with_its_long_side(overfly):
    long, short = 40 * 34.6 / 28, 40 * 34.6 / 28 * 9 / 16  # metres
    assert replay(overfly, video_with_srt("wide", (480, 270)))["covered_m2"] == pytest.approx(
        long * (short + 30), rel=0.06
    )
    assert replay(overfly, video_with_srt("tall", (270, 480)))["covered_m2"] == pytest.approx(
        short * (long + 30), rel=0.06
    )
