"""Bundle adjustment: moves cameras, their lenses and the ground together until the tie points meet."""

import cv2
import numpy as np

from overfly.onboard.pipeline.alignment.features import SIDE
from overfly.onboard.pipeline.alignment.keyframes import Keyframe, LensFit
from overfly.onboard.pipeline.alignment.least_squares import Equations, Solution
from overfly.onboard.pipeline.alignment.priors import Priors, middle
from overfly.onboard.pipeline.alignment.surface import Surface
from overfly.onboard.pipeline.alignment.ties import GROUND, tie_misses, tie_weights
from overfly.onboard.pipeline.geometry.view import Unlocated
from overfly.shared.geo.earth import moved_by, offsets_between

# Standard deviations. A lens's are of zoom and bend: as stated, as guessed, and as calibrated.
_LENS_ERROR, _NO_LENS_ERROR, _CALIBRATION_ERROR = (0.04, 0.05), (0.3, 0.1), (0.01, 0.002)
_DELAY_ERROR = 0.15  # seconds
_GROUND_ERROR = 0.2  # in heights: how far the ground lies from the take-off point's level
_SUSPECT = 1.5  # solved over stated height
_LONGEST_STEP = 0.3  # in heights, radians or zoom; beyond it the linear equations mislead
_SETTLED = 0.002  # a step this short is the last
_MOST_BEND = 0.6  # at a frame's corner


def adjust(free: list[Keyframe], rounds: int, *, wide: bool) -> None:
    """Solve these keyframes of one block, and the ground under them. Those they are linked to stay put.

    When `wide`, they are many enough to give the block's lenses and delay too, and their own errors.
    """
    problem = _Problem(free, wide)
    for done in range(rounds):
        try:
            solution = Solution(problem.equations(first=not done), problem.sites, problem.count)
        except np.linalg.LinAlgError:  # a flight must go on: they stay where they were
            return
        if (problem.step(solution.x) < _SETTLED and (done or not wide)) or done == rounds - 1:
            problem.write_back(solution)
            return
        del solution  # two at once would set the daemon's peak of memory


class _Problem:
    """The unknowns are six for each free camera, two for each lens, the delay, and the surface's nodes."""

    def __init__(self, free: list[Keyframe], wide: bool) -> None:
        self.free, self.block, self.wide = free, free[0].block, wide
        self.links = list(dict.fromkeys(link for keyframe in free for link in keyframe.links))
        ends = [end for link in self.links for end in (link.first, link.second)]
        self.cameras = list(dict.fromkeys(free + ends))
        number = {keyframe: i for i, keyframe in enumerate(self.cameras)}
        self.pairs = np.array([number[end] for end in ends]).reshape(-1, 2)
        sizes = [len(link.z) for link in self.links]
        self.starts, self.ends = np.cumsum([0, *sizes]), self.pairs.repeat(sizes, axis=0)
        self.rays = np.concatenate([link.rays for link in self.links])
        self.ground = np.concatenate([link.z for link in self.links])
        self.places = np.array([keyframe.place for keyframe in self.cameras])
        self.z = np.array([keyframe.z for keyframe in self.cameras])
        self.rotations = np.array([keyframe.rotation for keyframe in self.cameras])
        owners = {keyframe.optics: keyframe for keyframe in self.cameras}
        self.optics = list(owners)
        self.lens_of = np.array([self.optics.index(keyframe.optics) for keyframe in self.cameras])
        self.lenses = np.array([keyframe.lens for keyframe in owners.values()])
        self.lens_errors = np.array(
            [_lens_error([k for k in self.cameras if k.optics is optics]) for optics in owners]
        )
        self.pixels = np.array([o.focal_length * min(1.0, SIDE / max(o.size)) for o in self.optics])
        self.delay = self.block.delay
        self.priors = Priors(free)
        self.surface = Surface(free, self._points(), free[-1].exposure.view.terrain)

        self.first_lens = 6 * len(free)
        self.first_node = self.first_lens + self.lenses.size + 1
        self.count = self.first_node + len(self.surface.keys)
        self.sites = offsets_between(self.places[0], np.concatenate([self.places, self.surface.places()]))
        self.own = np.arange(6 * len(self.cameras), dtype=np.int32).reshape(-1, 6)
        self.own[len(free) :] = -1
        shared = np.arange(self.first_lens, self.first_node, dtype=np.int32)
        self.shared = shared if wide else np.full_like(shared, -1)  # the lenses', then the delay's
        first, second = self.ends.T
        lenses = self.shared[:-1].reshape(-1, 2)[self.lens_of]
        parts = self.own[first], self.own[second], lenses[first], lenses[second]
        self.tie_columns = np.hstack([*parts, self.first_node + self.surface.nodes], dtype=np.int32)
        self.smooth, self.heights = self.surface.smoothness(), np.zeros(len(self.surface.keys))

    def equations(self, first: bool) -> list[Equations]:
        return [self._ties(), self._cameras(), self._lenses(first), self._smoothness(), self._level()]

    def step(self, x: np.ndarray) -> float:
        """Move by the solution, or by part of it if it is long. Returns its length."""
        count, height = len(self.free), middle(self.z[self.ends[:, 0]] - self.ground)
        moves = x[: self.first_lens].reshape(-1, 6)
        lenses = x[self.first_lens : self.first_node - 1].reshape(-1, 2)
        self.heights = x[self.first_node :]
        surface = self.surface
        rises = surface.seeded + (self.heights[surface.nodes] * surface.shares).sum(axis=1) - self.ground
        sinks = np.abs(moves[:, 2] - middle(rises)).max() / height
        length = max(
            np.abs(moves[:, :2]).max() / height / 3, sinks, *(np.abs(a).max() for a in (moves[:, 3:], lenses))
        )
        share = min(1.0, _LONGEST_STEP / max(length, 1e-9))
        self.places[:count] = moved_by(self.places[:count], share * moves[:, 1::-1])
        self.z[:count] += share * moves[:, 2]
        for i, turn in enumerate(share * moves[:, 3:]):
            self.rotations[i] = cv2.Rodrigues(turn)[0] @ self.rotations[i]
        self.lenses += share * lenses
        most = _MOST_BEND / np.array([optics.widest for optics in self.optics])
        self.lenses[:, 1] = np.clip(self.lenses[:, 1], -most, most / 2)
        self.delay += share * x[self.first_node - 1]
        self.ground = np.minimum(self.ground + share * rises, self.z[self.ends].min(axis=1) - 0.1 * height)
        return length

    def write_back(self, solution: Solution) -> None:
        misses, slopes, heights = self._misses()
        _, medians = tie_weights(self.starts, misses, heights)
        blind = np.add.reduceat(~slopes.any(axis=(1, 2)), self.starts[:-1], dtype=float) / np.diff(
            self.starts
        )
        metres = heights[self.starts[:-1]] / self.pixels[self.lens_of[self.pairs[:, 1]]]
        for k, link in enumerate(self.links):
            link.z = self.ground[self.starts[k] : self.starts[k + 1]].copy()
            link.misfit = np.inf if blind[k] > 0.5 else medians[k, 0]
            link.gap = float(np.hypot(*medians[k]) * metres[k])
        ends, count = self.ends.ravel(), len(self.free)
        levels = np.bincount(ends, self.ground.repeat(2))[:count] / np.bincount(ends)[:count]
        terrains = self.surface.terrains(self.heights)
        for i, keyframe in enumerate(self.free):
            keyframe.place, keyframe.rotation = self.places[i].copy(), self.rotations[i].copy()
            keyframe.z, keyframe.ground, keyframe.terrain = float(self.z[i]), float(levels[i]), terrains[i]
        held = min((keyframe.error for keyframe in self.cameras[count:]), default=0.0)
        if not self.wide:
            for keyframe in self.free:
                keyframe.error = min(keyframe.error, held)
            return
        self.block.lenses |= dict(zip(self.optics, map(LensFit._make, self.lenses.tolist()), strict=True))
        self.block.delay, self.block.scatter, self.block.unsolved = float(self.delay), self.priors.scatter, 0
        for keyframe, covariance in zip(self.free, solution.covariances(count, 6), strict=True):
            # The ground below moves with the camera and swings with its tilt; its edge turns too.
            height, reach = keyframe.height, keyframe.width / 3
            effects = np.array([[1, 0, 0, 0, height, 0], [0, 1, 0, -height, 0, 0], [0, 0, 0, 0, 0, reach]])
            keyframe.error = max(held, float(np.sqrt(abs(np.trace(effects @ covariance @ effects.T)))))

    def _points(self) -> np.ndarray:
        """Longitude and latitude of each tie."""
        first = self.ends[:, 0]
        zoom, bend = self.lenses[self.lens_of[first]].T
        stated = self.rays[:, :2]
        rays = stated / (np.exp(zoom) * (1 + bend * (stated * stated).sum(axis=1)))[:, None]
        turned = self.rotations[first, :, 0] + np.einsum("nij,nj->ni", self.rotations[first, :, 1:], rays)
        lengths = (self.z[first] - self.ground) / np.maximum(turned[:, 2], 0.25)
        return moved_by(self.places[first], turned[:, 1::-1] * lengths[:, None])

    def _misses(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        baselines = offsets_between(*self.places[self.pairs.T])
        cameras = np.column_stack([self.z, self.lenses[self.lens_of], self.pixels[self.lens_of]])
        ties = self.rays, self.ground, self.surface.shares
        found = tie_misses(self.starts, self.pairs, baselines, *ties, cameras, self.rotations)
        return *found, self.z[self.ends[:, 1]] - self.ground

    def _ties(self) -> Equations:
        misses, slopes, heights = self._misses()
        rises = np.einsum("ijk->ij", slopes[:, :, GROUND:])
        weights, _ = tie_weights(self.starts, misses, rises[:, 1] * heights)
        slopes *= weights[..., None].astype(np.float32)
        residuals = (misses + rises * (self.surface.seeded - self.ground)[:, None]) * weights
        return Equations(self.tie_columns, slopes, residuals, self.ends[:, 1])

    def _cameras(self) -> Equations:
        count = len(self.free)
        state = self.places[:count], self.z[:count], self.rotations[:count]
        misses, weights = self.priors.equations(*state, self.delay, self.block.scatter)
        values = np.zeros((count, 6, 2))
        values[..., 0], values[:, :2, 1] = weights, -self.priors.velocities * weights[:, :2]
        columns = np.column_stack([self.own[:count].ravel(), np.full(6 * count, self.shared[-1])])
        return self._rows(
            columns, values.reshape(-1, 2), (misses * weights).ravel(), np.arange(count).repeat(6)
        )

    def _lenses(self, first: bool) -> Equations:
        """Looking straight down, a longer lens from higher up gives the same pictures, so zoom is held back.

        In the first round it is held still: the ground's relief is not known yet, and would draw it.
        """
        misses, errors = np.append(self.lenses, self.delay), np.append(self.lens_errors, _DELAY_ERROR)
        weights = 1 / errors
        weights[-1] = 1 / np.hypot(_DELAY_ERROR, self.delay / 2.5)  # a delay may be many times the usual
        steps = np.zeros(len(misses))
        steps[:-1:2] = 1 / (1e-4 if first else _LONGEST_STEP / 3)
        columns, values = np.tile(self.shared, 2)[:, None], np.append(weights, steps)[:, None]
        return self._rows(columns, values, np.append(misses * weights, 0 * steps), 0)

    def _smoothness(self) -> Equations:
        """Roughness counts in proportion to the camera's height, or shrinking the whole block would pay."""
        nodes, factors = self.smooth
        owners = self.surface.owners[nodes[:, 0]]
        height = self.z[owners] - self.surface.seeds[nodes[:, 0]] - self.heights[nodes[:, 0]]
        height = np.maximum(height, 0.1 * self.free[-1].height)
        relief = (factors * self.heights[nodes]).sum(axis=1) / height
        columns = np.column_stack([self.first_node + nodes, self.own[owners, 2]])
        values = np.column_stack([factors[:, 0] + relief, factors[:, 1:], -relief])
        return self._rows(columns, values, -relief * self.heights[nodes[:, 0]], owners)

    def _level(self) -> Equations:
        """Where the track cannot give the scale, as in a hover, the stated height does."""
        nodes = np.arange(len(self.surface.keys))
        level, height = middle(self.ground - self.surface.seeded), self.free[-1].height
        believed = self.free[-1].exposure.height is not None and abs(level) < 2 * _GROUND_ERROR * height
        weight = 1 / (_GROUND_ERROR * height * np.sqrt(len(nodes)))
        columns, residual = self.first_node + nodes[:, None], 0.0 if believed else -level * weight
        return self._rows(columns, np.full(columns.shape, weight), residual, len(self.cameras) + nodes)

    @staticmethod
    def _rows(
        columns: np.ndarray, values: np.ndarray, residuals: np.ndarray | float, sites: np.ndarray | int
    ) -> Equations:
        zeros = np.zeros(len(columns), np.int64)
        values, residuals = values.astype(np.float32)[:, None], (zeros + np.float64(residuals))[:, None]
        return Equations(columns.astype(np.int32), values, residuals, zeros + sites)


def _lens_error(keyframes: list[Keyframe]) -> tuple[float, float]:
    """Of the lens that these keyframes share."""
    # If the ground is far from where the stated height puts it, the lens may as well be what is wrong.
    zoom = np.exp(keyframes[0].lens.zoom)
    ratio = middle(
        np.array([k.height / zoom / k.exposure.view.height for k in keyframes if not k.exposure.lacks])
    )
    if Unlocated.LENS in keyframes[0].exposure.lacks or ratio < 1 / _SUSPECT or ratio > _SUSPECT:
        return _NO_LENS_ERROR
    return _CALIBRATION_ERROR if any(keyframes[0].optics.lens.distortion) else _LENS_ERROR
