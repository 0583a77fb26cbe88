"""The coarse ground surface of one adjustment: its nodes, and the equations that keep it smooth."""

import math

import numpy as np

from overfly.onboard.pipeline.alignment.keyframes import Keyframe
from overfly.shared.geo.earth import metres_per_degree, offsets_between
from overfly.shared.geo.terrain import Terrain

_ACROSS = 7  # nodes across a footprint
_FARTHEST = 14  # nodes from a camera
# Standard deviations, in node spacings, of the change of slope and of the step from one node to the next.
# Where no tie point lies the ground should level off; elsewhere a hillside must not tilt the cameras.
_BEND, _STEP, _BARE_STEP = 0.15, 2.0, 0.2
_ROW = 1 << 32  # a node's key is its row × this + its column


class Surface:
    """Nodes under `points` (longitude, latitude) and under the footprints of `keyframes`.

    A node's unknown is its height above `seed`, the user's elevation model or flat ground.
    """

    def __init__(self, keyframes: list[Keyframe], points: np.ndarray, seed: Terrain) -> None:
        self._origin = keyframes[0].place.copy()
        self._metres = np.array(metres_per_degree(self._origin[1]))
        self.spacing = sorted(keyframe.width for keyframe in keyframes)[len(keyframes) * 3 // 4] / _ACROSS
        self._boxes = [self._box(keyframe) for keyframe in keyframes]
        at = self._to_nodes(points)
        corner = np.floor(at)
        (x, y), first = (at - corner).T, corner.astype(np.int64) @ (1, _ROW)
        around = first[:, None] + (0, 1, _ROW, _ROW + 1)
        self.keys = np.unique(np.concatenate([around.ravel(), *(box.ravel() for box in self._boxes)]))
        self._boxes = [self.keys.searchsorted(box) for box in self._boxes]
        self.owners = np.full(len(self.keys), len(keyframes) - 1)  # a keyframe that sees each node
        for number, box in enumerate(self._boxes):
            self.owners[box] = number
        # Each point's four nodes, their shares in its height, and the seed's part in it.
        self.nodes = self.keys.searchsorted(around)
        self.shares = np.column_stack([(1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y])
        self.seeded = seed.at(*points.T)
        self.seeds = seed.at(*self.places().T)  # at the nodes

    def smoothness(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows of three nodes, the first being the row's own, and factors by which they should sum to 0."""
        own = np.arange(len(self.keys))
        tied = np.bincount(self.nodes.ravel(), self.shares.ravel(), len(own)) > 0.5
        columns, values = [], []
        for step in 1, _ROW:
            before, after = self._find(self.keys - step), self._find(self.keys + step)
            nodes = np.column_stack([own, before, after])
            columns += [nodes[(before >= 0) & (after >= 0)], nodes[after >= 0]]
            values.append(np.tile(np.array([-2, 1, 1]) / _BEND, (len(columns[-2]), 1)))
            values.append(
                np.outer(1 / np.where(tied & tied[after], _STEP, _BARE_STEP), (1, 0, -1))[after >= 0]
            )
        return np.concatenate(columns), np.concatenate(values) / self.spacing

    def places(self) -> np.ndarray:
        """Longitude and latitude of each node."""
        return self._to_degrees(self.keys)

    def terrains(self, heights: np.ndarray) -> list[Terrain]:
        """The ground under each keyframe, given the nodes' unknowns."""
        whole = (heights + self.seeds).astype(np.float32)
        steps = (self.spacing / self._metres).tolist()
        corners = self._to_degrees(self.keys[[box[0, 0] for box in self._boxes]]).tolist()
        boxes = zip(corners, self._boxes, strict=True)
        return [Terrain(*corner, *steps, whole[box]) for corner, box in boxes]  # type: ignore[call-arg]

    def _to_nodes(self, places: np.ndarray) -> np.ndarray:
        return offsets_between(self._origin, places) / self.spacing

    def _to_degrees(self, keys: np.ndarray) -> np.ndarray:
        rows, columns = np.divmod(keys + _ROW // 2, _ROW)
        return self._origin + np.column_stack([columns - _ROW // 2, rows]) * self.spacing / self._metres

    def _box(self, keyframe: Keyframe) -> np.ndarray:
        """The keys of the nodes round its footprint, as rows from the south."""
        corners = (keyframe.land(keyframe.optics.border[::4, 1:]) / self.spacing).tolist()
        spans = []
        for middle, ends in zip(
            self._to_nodes(keyframe.place).tolist(),
            ([corner.real for corner in corners], [corner.imag for corner in corners]),
            strict=True,
        ):
            low, high = (min(max(end, -_FARTHEST), _FARTHEST) + middle for end in (min(ends), max(ends)))
            spans.append(np.arange(math.floor(low), math.ceil(high) + 1))
        return spans[1][:, None] * _ROW + spans[0]

    def _find(self, keys: np.ndarray) -> np.ndarray:
        at = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        return np.where(self.keys[at] == keys, at, -1)
