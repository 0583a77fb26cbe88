"""info, evaluate and classify."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tests.support import labels as L
from tests.support.commands import failure_of
from tests.support.labels import save_photo, write
from tests.support.models import CLASSES, paint, save_flat_model, scene


@pytest.fixture
def overfly(tmp_path, monkeypatch, capsys):
    """Runs a command in tmp_path, where model.ofm is; gives its failure if any, and its output."""
    monkeypatch.chdir(tmp_path)
    save_flat_model("model.ofm", interest=["water"], ground_resolution=0.5)
    return lambda *arguments: (failure_of(*arguments), capsys.readouterr().out)


def records(output):
    return [json.loads(line) for line in output.splitlines()]


def test_info(overfly):
    facts = json.loads(overfly("info", "model.ofm", "--json")[1])
    assert (facts["classes"], facts["interest"], facts["tile"]) == (list(CLASSES), ["water"], 16)
    assert facts["bytes"] == Path("model.ofm").stat().st_size
    assert "16 px, 8 m" in overfly("info", "model.ofm")[1]
    assert "not an Overfly model" in overfly("info", str(write(Path("x.ofm"), "hello")))[0]


def test_evaluate_and_compare(overfly):
    for name in ("grass", "road", "water"):
        save_photo(Path("data", name, "1.png"), scene(32, 32, name))
    save_flat_model("old.ofm", ("grass", "Road"))
    result = json.loads(overfly("evaluate", "old.ofm", "data", "--compare", "model.ofm", "--json")[1])
    assert (result["accuracy"], result["missing"]) == (2 / 3, ["water"])
    assert [result["compare"][key] for key in ("accuracy", "better", "worse")] == [1, 1, 0]
    text = " ".join(overfly("evaluate", "old.ofm", "data", "--compare", "model.ofm")[1].split())
    assert "recall of water 0.000 1.000 +1.000" in text
    assert "recall of Road 1.000 1.000 +0.000" in text
    assert "accuracy 1.000" in " ".join(overfly("evaluate", "model.ofm", "data", "--best-guess")[1].split())


def test_names_cannot_drive_the_terminal(overfly):
    name = "[red]\x1b[2J"
    save_flat_model("odd.ofm", (name, "road"))
    save_photo(Path("data", name, "1.png"), scene(32, 32))
    for arguments in (["info", "odd.ofm"], ["evaluate", "odd.ofm", "data"], ["classify", "odd.ofm", "data"]):
        failure, output = overfly(*arguments)
        assert failure is None
        assert "[red]" in output
        assert "\x1b" not in output


def test_classify_writes_masks_and_overlays(overfly):
    cells = np.array([[2, 2, 2], [2, 1, 255]])
    save_photo(Path("in/deep/a.b.PNG"), paint(cells)[:30, :45])
    save_photo(Path("in/dark.png"), scene(32, 32, None))
    failure, output = overfly("classify", "model.ofm", "in", "--masks", "out", "--overlays", "out")
    dark, lake = records(output)
    assert (failure, dark["label"], dark["unknown"]) == (None, None, 1)
    assert (lake["image"], lake["label"], lake["mask"]) == ("in/deep/a.b.PNG", "water", "out/a.b.png")
    with Image.open("out/a.b.png") as mask, Image.open("out/a.b.jpg") as overlay:
        assert mask.mode == "P"
        assert mask.size == (45, 30)
        np.testing.assert_array_equal(np.asarray(mask)[8::16, 8::16], cells)
        assert overlay.size == (225, 150)
    (guess,) = records(overfly("classify", "model.ofm", "in/dark.png", "--best-guess", "--masks", "out")[1])
    assert guess["label"] in CLASSES
    with Image.open("out/dark.png") as mask:
        assert np.max(mask) < len(CLASSES)


@pytest.mark.parametrize(("scale", "suffix"), [(2, "png"), (0.25, "png"), (0.25, "jpg")])
def test_scale_changes_the_tiles_but_not_the_masks_size(overfly, scale, suffix):
    cells, side = np.array([[0, 1, 2], [2, 0, 1]]), int(16 / scale)
    save_photo(Path(f"a.{suffix}"), paint(cells, side)[:-1, :-1], orientation=6)
    assert overfly("classify", "model.ofm", f"a.{suffix}", "--scale", str(scale), "--masks", "out")[0] is None
    with Image.open("out/a.png") as mask:
        assert mask.size == (3 * side - 1, 2 * side - 1)
        np.testing.assert_array_equal(np.asarray(mask)[side // 2 :: side, side // 2 :: side], cells)


def test_scale_comes_from_a_photos_metadata(overfly, data):
    save_flat_model("fine.ofm", ground_resolution=0.072)
    (record,) = records(overfly("classify", "fine.ofm", str(data / "brighton" / "DJI_0019.JPG"))[1])
    assert record["scale"] == pytest.approx(0.5, abs=0.02)


def test_colliding_stems_keep_their_own_masks(overfly):
    names = {"x/a.png": 0, "x/A.jpg": 1, "y/a.png": 2, "y/x-a.png": 3}
    for name, k in names.items():
        save_photo(Path("in", name), scene(32, 32, CLASSES[k]))
    found = records(overfly("classify", "model.ofm", "in", "--masks", "out")[1])
    assert len({record["mask"].lower() for record in found}) == 4
    for record in found:
        with Image.open(record["mask"]) as mask:
            assert (np.asarray(mask) == names[record["image"].removeprefix("in/")]).all()


@pytest.mark.parametrize("folder", ["images", "masks", "link"])
def test_neither_inputs_nor_labels_are_overwritten(overfly, tmp_path, folder):
    L.write_masks(tmp_path)
    Path("link").symlink_to("images")
    before = Path(folder, "a.png").read_bytes()
    failure, output = overfly("classify", "model.ofm", "images", "--masks", folder)
    assert (output, Path(folder, "a.png").read_bytes()) == ("", before)
    assert f"{folder}/a.png would be overwritten" in failure


def test_a_second_run_replaces_its_results_and_does_not_classify_them(overfly):
    save_photo(Path("in/a.jpg"))
    arguments = "classify", "model.ofm", "in", "--masks", "in", "--overlays", "in/seen"
    first = overfly(*arguments)
    assert (first[0], len(records(first[1]))) == (None, 1)
    assert overfly(*arguments) == first


def test_mistakes(overfly):
    Path("empty").mkdir()
    assert "no pictures in empty" in overfly("classify", "model.ofm", "empty")[0]
    assert "--scale is nan" in overfly("classify", "model.ofm", "empty", "--scale", "nan")[0]
    save_photo(Path("a.png"))
    assert "a.png is a file" in overfly("classify", "model.ofm", "a.png", "--masks", "a.png")[0]


def test_an_unreadable_image_is_reported_and_the_rest_go_on(tmp_path):
    model = save_flat_model(tmp_path / "model.ofm")
    write(tmp_path / "in" / "1.jpg", "not a picture")
    save_photo(tmp_path / "in" / "2.png", scene(640, 480, "road"))
    command = [
        Path(sys.executable).with_name("overfly"),
        "classify",
        model,
        tmp_path / "in",
        tmp_path / "gone.png",
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert [(r["label"], "error" in r) for r in records(result.stdout)] == [
        (None, True),
        ("road", False),
        (None, True),
    ]
    assert result.returncode == 1
    assert "1.jpg is damaged" in result.stderr
    assert "2 of 3 pictures" in result.stderr
    assert "Traceback" not in result.stderr
