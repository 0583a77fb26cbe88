"""The scale and the footprint that the trainer is handed."""

import numpy as np
import pytest
from tests.support.flights import ground_in_view, pose_at, save_photo, to_metres

from overfly.shared.imaging.images import upright
from overfly.station.solved_photos import with_solved_photos
from overfly.trainer.data.dataset import Dataset, Example
from overfly.trainer.readers.photos import Photo

CORNERS = [0, 0, -1, -1], [0, -1, -1, 0]


def solved(folder, pose, **options):
    photo = Photo.open(save_photo(folder / "a.jpg", np.zeros((320, 480, 3), np.uint8), pose, **options))
    example = Example(photo.name, photo.header.size, np.zeros(0), photo.read, None)
    dataset = with_solved_photos(Dataset((), (example,), unlabelled=(example,)))
    assert dataset.examples[0].ground_resolution == dataset.unlabelled[0].ground_resolution
    return dataset.examples[0]


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
@pytest.mark.parametrize("yaw", [0, 130])
def test_a_lone_photos_footprint_has_the_upright_pictures_corners(tmp_path, yaw, orientation):
    seen = [
        upright(axis, orientation)[*CORNERS] for axis in ground_in_view(30, -10, 40, (yaw, 0, 0), (480, 320))
    ]
    example = solved(tmp_path, pose_at(30, -10, 40, yaw), orientation=orientation)
    assert np.array(to_metres(*example.footprint.T)) == pytest.approx(np.array(seen), abs=0.3)
    assert example.ground_resolution == pytest.approx(0.107, abs=1e-3)


def test_a_lone_photo_with_only_a_position_has_neither(tmp_path):
    example = solved(tmp_path, pose_at(0, 0), xmp=False)
    assert example.footprint is None and example.ground_resolution is None
