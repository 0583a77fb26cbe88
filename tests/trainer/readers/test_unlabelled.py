"""Which photos without labels are taken to learn from."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from tests.support import labels as L
from tests.support.flights import pose_at, save_photo

from overfly.shared.errors import DataError
from overfly.trainer.readers import read_datasets
from overfly.trainer.readers.unlabelled import with_unlabelled


@pytest.fixture
def card(tmp_path):
    for name in ("100/a.JPG", "100/b.jpg", "100/test.jpg", "100/plan.png", "101/c.jpg", "notes/d.jpg"):
        path = tmp_path / "card" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        picture = np.random.default_rng(len(name)).integers(0, 255, (64, 96, 3), np.uint8)
        save_photo(path, picture, None if path.stem in ("plan", "d") else pose_at(0, 0))
    shapes = [{"label": n, "points": L.corners((x, 0, x + 20, 20))} for n, x in (("grass", 0), ("road", 40))]
    for name in ("a.JPG", "test.jpg"):
        L.write((tmp_path / "card/100" / name).with_suffix(".json"), {"shapes": shapes, "imagePath": name})
    return tmp_path / "card"


def others(given, named=()):
    return [Path(e.name).name for e in with_unlabelled(read_datasets(given), given, named).unlabelled]


def test_the_flights_photos_but_not_strays_or_those_kept_for_a_test(card):
    assert others([card]) == ["b.jpg", "c.jpg"]
    assert others([card / "100/a.json"]) == ["b.jpg"]


def test_a_named_folder_gives_all_but_the_originals_of_labelled_copies(card, tmp_path):
    (labels := tmp_path / "labels").mkdir()
    shutil.copy(card / "100/a.JPG", labels)
    shutil.move(card / "100/a.json", labels)
    assert others([labels]) == []
    assert others([labels], [card]) == ["b.jpg", "plan.png", "c.jpg", "d.jpg"]
    with pytest.raises(DataError, match="has no photos"):
        others([labels], [tmp_path / "nowhere"])
