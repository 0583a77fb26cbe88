"""Turns the trained network into the one that flies, in whole numbers."""

from collections.abc import Sequence

import numpy as np

from overfly.shared.kernels.cells import FEATURES
from overfly.shared.kernels.learned.integers import FEATURE_BYTES, LENGTH, normalise
from overfly.shared.model.layer import Layer
from overfly.shared.model.learned.integers import IntegerLearned
from overfly.trainer.learned.rounding import Scale, rectified, rounded

_TAIL = 0.0005  # the share of cells whose feature may be cut off at each end
_LEAST_RANGE = 0.25  # of a feature, however little it varied in training
_SAMPLE = 8000  # cells that a layer is rounded for


def in_whole_numbers(
    features: np.ndarray,
    parts: Sequence[int],
    cell_layers: Sequence[np.ndarray],
    tile_layers: Sequence[np.ndarray],
    bit_layer: np.ndarray,
    tolerances: np.ndarray,
) -> IntegerLearned:
    """The description with these float layers, each inputs × outputs with the bias as one more row.

    `features` is draws × tiles × FEATURES of training tiles, and `parts` says how many of the draws are of
    the tile and of each of its surroundings. The last tile layer gives the embedding; all before it rectify.
    """
    cells = features.reshape(-1, FEATURES)
    some = slice(None, None, len(cells) // _SAMPLE | 1)
    low, high = np.quantile(cells[some], [_TAIL, 1 - _TAIL], axis=0)
    gains = (255 / np.maximum(high - low, _LEAST_RANGE)).astype(np.float32)
    zeros = np.rint(127.5 - gains * (low + high) / 2).astype(np.int32)
    spare = (0, FEATURE_BYTES - FEATURES)
    rows = np.pad(np.rint(cells * gains + zeros).clip(0, 255).astype(np.uint8), [(0, 0), spare])
    scale = Scale(np.pad(1 / gains, spare), np.pad(zeros, spare))
    first = np.insert(cell_layers[0], [FEATURES] * spare[1], 0, axis=0)

    on_cells, rows, scale = _rectified([first, *cell_layers[1:]], rows, scale, some)
    draws = np.split(rows.reshape(*features.shape[:2], -1), np.cumsum(parts[:-1], dtype=int))
    rows = np.hstack([part.mean(axis=0, dtype=np.float32) + 0.5 for part in draws]).astype(np.uint8)
    scale = Scale(*(np.tile(each, len(parts)) for each in scale))
    on_tiles, rows, scale = _rectified(tile_layers[:-1], rows, scale, slice(None))
    width = tile_layers[-1].shape[1]
    embed, _ = rounded(tile_layers[-1], rows, scale, np.ones(width), 128, exact=True)
    normalise(rows := embed(rows))
    mix, after = rounded(
        bit_layer, rows, Scale(np.full(width, 1 / LENGTH), np.full(width, 128)), tolerances, 128
    )
    # 0 and 255 also stand for all beyond them, so no tolerance reaches that far.
    whole = np.floor(tolerances / after.step).clip(0, 126).astype(np.uint8)
    return IntegerLearned(gains, zeros, on_cells, (*on_tiles, embed), mix, whole)


def _rectified(
    layers: Sequence[np.ndarray], rows: np.ndarray, scale: Scale, some: slice
) -> tuple[tuple[Layer, ...], np.ndarray, Scale]:
    """Each layer rounded for what those before it give, and what the last gives."""
    done = []
    for layer in layers:
        whole, scale = rectified(layer, rows[some], scale)
        done.append(whole)
        rows = whole(rows)
    return tuple(done), rows, scale
