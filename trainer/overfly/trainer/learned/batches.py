"""Draws training tiles from the pool: their cells, a sample of their surroundings, and their labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from overfly.shared.kernels.learned.mixes import FAR, NEAR
from overfly.trainer.learned.pool import Pool

BATCH = 256
BALANCE = 0.5  # 0 draws classes by their area, 1 draws them equally
TAUGHT = 0.6  # the share of the ground that is the teacher's, where there is one
NO_GROUND = 0.02  # the share of black, white and noise tiles
BLENDED = 0.7  # the share of tiles that take some cells of another, when tiles are blended
_OWN, _AROUND = 16, 8  # the most cells drawn from a tile, and from each of its surroundings
_TILES = 32 * BATCH  # drawn at once


@dataclass(frozen=True, slots=True)
class Batch:
    """The tiles of one training step: which pooled cells make up each, and its target."""

    cells: np.ndarray  # draws × tiles: rows of the pool
    parts: tuple[int, ...]  # how many draws are of the tile, of its near and of its far surroundings
    targets: np.ndarray  # tiles × (classes + 1): each class's share, then that of no ground


class Batches:
    """Tiles of the chosen examples, with rare classes drawn more often than their area warrants."""

    def __init__(self, pool: Pool, chosen: np.ndarray) -> None:
        self.pool = pool
        self._cells = np.flatnonzero(
            np.repeat(np.append(chosen, True)[pool.sources], pool.shapes.prod(axis=1))
        )
        points = pool.labels[self._cells].T
        # Taught views lie together, between the user's and those of no ground.
        first = np.searchsorted(self._cells, pool.starts[pool.taught].min(initial=len(pool.labels)))
        taught = slice(first, np.searchsorted(self._cells, pool.starts[pool.sources < 0][0]))
        areas, by_teacher = (
            np.sum([np.bincount(point, minlength=256) for point in some], axis=0)[: pool.classes + 1]
            for some in (points, points[:, taught])
        )
        # However much the teacher labelled, it gets its share of the draws and no more.
        trust = TAUGHT / (1 - TAUGHT) * (areas - by_teacher)[:-1].sum() / max(by_teacher.sum(), 1)
        areas = areas + (trust - 1) * by_teacher + 1.0
        self._weights = np.zeros(256, np.float32)
        self._weights[: pool.classes] = areas[:-1] ** -BALANCE
        self._weights[pool.classes] = NO_GROUND * (areas[:-1] @ self._weights[: pool.classes]) / areas[-1]
        weights = reduce(np.add, (self._weights[point] for point in points))
        weights[taught] *= trust
        self._running = np.cumsum(weights, dtype=float)

    def labelled(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Rows of the pool, drawn by the weight of their labels."""
        places = np.sort(rng.random(count)) * self._running[-1]
        return rng.permutation(self._cells[np.searchsorted(self._running, places, "right")])

    def draw(
        self, span: int, surroundings: bool, rng: np.random.Generator, blended: bool = False
    ) -> Iterator[Batch]:
        """Without end. A tile is `span` cells a side, and may start at any cell.

        If `blended`, a tile keeps only half its cells, and may swap some for another's. Its target follows.
        """
        while True:
            anchors = self.labelled(_TILES, rng)
            parts = self._round(anchors, span, (0, NEAR, FAR) if surroundings else (0,), rng)
            if blended:
                parts[0] = _blended(parts[0], anchors, rng)
            targets = self._targets(np.vstack([parts[0], anchors]) if span**2 > _OWN else parts[0])
            if surroundings:
                # Sparse labels show each class among few neighbours: lend it another tile's now and then.
                luck = rng.random(_TILES)
                for part, tiles, share in ((1, 0.1, 0.5), (2, 0.2, 0.8)):
                    lent = (luck < tiles) & (rng.random(parts[part].shape) < share)
                    parts[part] = np.where(lent, np.roll(parts[part], 1, axis=1), parts[part])
            cells = np.vstack(parts)
            for first in range(0, _TILES, BATCH):
                yield Batch(
                    cells[:, first : first + BATCH], tuple(map(len, parts)), targets[first : first + BATCH]
                )

    def _round(
        self, anchors: np.ndarray, span: int, reaches: tuple[int, ...], rng: np.random.Generator
    ) -> list[np.ndarray]:
        """For each reach, cells within so many tiles of a tile that holds the anchor: all, or a sample."""
        views = np.searchsorted(self.pool.starts, anchors, "right") - 1
        starts, shapes = self.pool.starts[views], self.pool.shapes[views].T
        places = np.array(np.divmod(anchors - starts, shapes[1]))
        corners = np.clip(places - rng.integers(span, size=places.shape), 0, np.maximum(shapes - span, 0))
        parts = []
        for reach in reaches:
            low = np.maximum(corners - reach * span, 0)[:, None]
            extent = np.minimum(corners + (reach + 1) * span, shapes)[:, None] - low
            side = span * (2 * reach + 1)
            if side**2 <= _OWN:
                steps = np.indices((side, side)).reshape(2, -1, 1) % extent
            else:
                steps = (
                    rng.integers(1 << 20, size=(2, _AROUND if reach else 2 * _OWN, len(anchors))) * extent
                    >> 20
                )
            parts.append(starts + (low[0] + steps[0]) * shapes[1] + low[1] + steps[1])
        return parts

    def _targets(self, cells: np.ndarray) -> np.ndarray:
        count, width = cells.shape[1], self.pool.classes + 2  # the last is for unlabelled points
        labels = np.minimum(self.pool.labels[cells], width - 1) + np.arange(count)[:, None] * width
        points = np.bincount(labels.ravel(), minlength=count * width).reshape(count, width)[:, :-1]
        shares = points * self._weights[: width - 1]
        return (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)


def _blended(cells: np.ndarray, anchors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Half as many draws, so that no tile is learned by heart. The anchor stays, as it has labels."""
    cells = rng.permuted(cells, axis=0)[1 : len(cells) // 2]
    shares = rng.uniform(0, 0.6, len(anchors)) * (rng.random(len(anchors)) < BLENDED)
    return np.vstack([anchors, np.where(rng.random(cells.shape) < shares, np.roll(cells, 1, axis=1), cells)])
