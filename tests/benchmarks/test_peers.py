"""The parts of the comparison that need none of the peers' libraries."""

import json
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from benchmarks.peers import report, sets, trees, views
from benchmarks.peers.contenders import Contender, Peer
from benchmarks.peers.unknowns import auroc

from overfly.trainer.data.dataset import Dataset, Example
from overfly.trainer.scoring.evaluation import evaluate


def dark_and_light():
    mask = np.zeros((160, 320), np.uint8)
    mask[:, 160:] = 1
    image = np.repeat(40 + 60 * mask[..., None], 3, axis=2)
    example = Example("two", (320, 160), np.bincount(mask.ravel()), lambda: image, lambda: mask, 0.05)
    return Dataset(("dark", "light"), (example,))


@pytest.mark.parametrize("reduction", [1.0, 0.5])
def test_a_peer_is_scored_on_whole_frames_under_each_change(reduction):
    widths = []

    def by_threshold(frame):
        widths.append(frame.shape[1])
        return (frame[4::8, 4::8, 1:2] - np.float32(70)) * np.float32([-1, 1])

    peer = Contender(Peer(by_threshold, 8), ("dark", "light"), reduction)
    recall = {
        name: evaluate(peer, change(dark_and_light()), best_guess=True).mean_recall
        for name, change in sets.CHANGES.items()
    }
    # A stop of light takes 40 to 58 and 100 to 71; doubling or halving the values crosses the threshold.
    assert recall.pop("values ×2") == recall.pop("values ×½") == 0.5
    assert min(recall[name] for name in ("as taken", "scale 0.7", "scale 1.4")) == 1
    assert min(recall.values()) > 0.95
    assert set(widths) == {round(320 * scale * reduction) for scale in (1, 0.7, 1.4)}


def test_tiles_are_described_to_the_edge_of_the_frame():
    frame = np.random.default_rng(0).integers(0, 256, (70, 100, 3), np.uint8)
    cells, tiles = trees.describe(frame, 1, True), trees.describe(frame, 2, True)
    assert (cells.shape[:2], tiles.shape[:2]) == ((5, 7), (3, 4))
    own = slice(cells.shape[2] // 3)
    np.testing.assert_allclose(tiles[1, 2, own], cells[2:4, 4:6, own].mean((0, 1)), atol=1e-4)


def test_auroc_counts_a_tie_as_half():
    assert auroc(np.array([3.0, 2.0]), np.array([2.0, 0.0])) == 3.5 / 4


def test_every_view_has_one_size_and_labels_that_lie_on_their_ground():
    shown = list(islice(views.views(dark_and_light(), 192, np.random.default_rng(0)), 40))
    assert {(view.shape, labels.shape) for view, labels in shown} == {((192, 192, 3), (48, 48))}
    both = [(view[2::4, 2::4, 1], labels) for view, labels in shown if {0, 1} <= set(labels.ravel())]
    assert len(both) > 10
    assert all(green[labels == 1].mean() > 1.3 * green[labels == 0].mean() for green, labels in both)


def test_chips_keep_their_size_and_class():
    chip = Example("chip", (64, 64), np.array([0, 4096]), lambda: np.zeros((64, 64, 3), np.uint8), None)
    shown = views.views(replace(dark_and_light(), examples=(chip,)), 192, np.random.default_rng(0))
    assert {(view.shape, int(label)) for view, label in islice(shown, 40)} == {((64, 64, 3), 1)}


def test_speeds_are_against_the_faster_form_of_the_cnn_and_the_peers_on_either_side(tmp_path):
    def keep(entry, seed, score, **more):
        (folder := tmp_path / "dubai" / entry).mkdir(parents=True, exist_ok=True)
        draw = {"training_s": 1, "tile": 16, "fold": False, "best_guess": {sets.UNCHANGED: score}, **more}
        (folder / f"{seed}.json").write_text(json.dumps(draw))

    ours = {"unknown": {sets.UNCHANGED: 0.04}, "zones_on_nothing": {"black": 0}}
    keep("overfly", 0, 0.70, ms=[5], **ours)
    keep("overfly", 1, 0.72, **ours)
    keep("cnn", 0, 0.74, ms=[50, 35])
    keep("cnn-0.75", 0, 0.715, ms=[20, 25])
    keep("cnn-0.5", 0, 0.705, ms=[10, 12])
    keep("forest", 0, 0.708, ms=[15])
    text = report.tables(tmp_path)
    assert (
        "| 0.710 | MobileNetV3-small, ¾ size, 0.715: 4.0× | MobileNetV3-small, half size, 0.705: 2.0×" in text
    )
    assert "| Dubai, pixel mIoU | 0.71 | ≥ 0.7 | met |" in text
    assert "| Dubai, known ground called unknown | 0.04 | ≤ 0.03 | **missed** |" in text
    assert "| Dubai, speed against its CNN | 7 | ≥ 14 | **missed** |" in text
