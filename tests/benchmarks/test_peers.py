"""The parts of the comparison that need none of the peers' libraries."""

import numpy as np
import pytest
from benchmarks.peers import report, sets, trees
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


def test_targets_are_judged_against_the_faster_form_of_the_cnn():
    def row(score, **more):
        return [{"training_s": 1, "tile": 16, "best_guess": {sets.UNCHANGED: score}, **more}]

    ours = row(0.67, unknown={sets.UNCHANGED: 0.04}, zones_on_nothing={"black": 0})
    text = report.tables(
        {
            "quick": False,
            "rows": {"dubai-overfly-full": ours, "dubai-cnn-full": row(0.63)},
            "ms": {"dubai-overfly-full": 5, "dubai-cnn-full": 50, "dubai-cnn-full int8": 35},
            "auroc": {},
            "timing": {},
        }
    )
    assert "| Dubai, pixel mIoU | 0.67 | ≥ 0.66 | met |" in text
    assert "| Dubai, known ground called unknown | 0.04 | ≤ 0.03 | **missed** |" in text
    assert "| Dubai, speed against its CNN | 7 | ≥ 8 | **missed** |" in text
