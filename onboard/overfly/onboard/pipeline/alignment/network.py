"""Links each new keyframe to those that it overlaps, and keeps the blocks solved as they grow."""

import math
from collections import deque

import numpy as np

from overfly.onboard.pipeline.alignment import blocks
from overfly.onboard.pipeline.alignment.adjustment import adjust
from overfly.onboard.pipeline.alignment.features import Features
from overfly.onboard.pipeline.alignment.keyframes import Block, Keyframe, TieLink
from overfly.onboard.pipeline.alignment.matching import tie_points
from overfly.onboard.pipeline.geometry.exposure import Exposure
from overfly.shared.geo.earth import moved_by, offsets_between

_BEHIND = 2  # keyframes just before it that a new one is compared with
_LINKS, _TRIES = 6, 10  # the most that a new keyframe gets, and the most comparisons for them
_HOVER = 0.1  # in footprints; a keyframe this near the last adds nothing for others to link to
_SMALL, _WINDOW = 8, 80  # keyframes: a block that is solved whole each time; the most solved at once
_MISFIT = 2.5  # pixels; a solved link that misses by more is false
GLITCH = 3  # keyframes; a longer run of far-off positions is another site
_MARGIN = 0.15  # of a frame, for the error of a predicted overlap


class KeyframeGraph:
    """`keyframes` holds the last `memory` of them, or all."""

    def __init__(self, memory: int | None) -> None:
        self.keyframes: deque[Keyframe] = deque()
        self._memory = memory
        self._solved: dict[Keyframe, None] = {}
        self._targets: list[Keyframe] = []  # those that keep their features
        self._middles = np.empty((0, 2))  # of the targets' footprints
        self._rows: dict[Keyframe, int] = {}
        self._doubtful: list[TieLink] = []  # the pictures overlap, but the positions lie far apart

    def add(self, exposure: Exposure, features: Features) -> Keyframe:
        previous = self.keyframes[-1] if self.keyframes else None
        new = Keyframe(exposure, features, previous)
        if previous:
            previous.next, new.block.lenses = new, dict(previous.block.lenses)
        self.keyframes.append(new)
        for target in self._targets[: -_BEHIND - 1 : -1]:
            self._compare(target, new)
            if new.links and abs(_apart(target, new)) < _HOVER * target.width and _alike(target, new):
                new.features = None
                break
        if new.features:
            self._link_nearby(new, _LINKS)
            self._rows[new] = len(self._targets)
            self._targets.append(new)
            self._middles = np.vstack([self._middles, _middle(new)])
        self._settle_doubts(last=False)
        if new.links:
            self._solve(new)
        return new

    def forget(self) -> Keyframe | None:
        """Drop the oldest keyframe if there are too many, and return it."""
        if self._memory is None or len(self.keyframes) <= self._memory:
            return None
        old = self.keyframes.popleft()
        self.keyframes[0].previous = None
        self._solved.pop(old, None)
        old.block.keyframes.remove(old)
        for link in old.links:
            link.other(old).links.remove(link)
        old.links, old.next = [], None
        if old.features:
            self._targets, self._middles = self._targets[1:], self._middles[1:]
            self._rows = {target: row for row, target in enumerate(self._targets)}
        return old

    def finish(self) -> None:
        """Look again for links that the first poses hid, and solve each block whole."""
        self._settle_doubts(last=True)
        for keyframe in self._targets:
            if len(keyframe.links) < _LINKS - 2:
                self._link_nearby(keyframe, _LINKS - 2)
        for block in dict.fromkeys(keyframe.block for keyframe in self.keyframes):
            self._solve_widely(block, block.keyframes, (3, 5), replace=self._memory is None)

    def take_solved(self) -> list[Keyframe]:
        """The keyframes that have moved, or lost their links, since the last call."""
        solved, self._solved = list(self._solved), {}
        return solved

    def _link_nearby(self, keyframe: Keyframe, enough: int) -> None:
        distances = np.hypot(*offsets_between(_middle(keyframe), self._middles).T) / keyframe.width
        near = np.flatnonzero(distances < (0.9 if keyframe.links and keyframe.block.placed else 1.5))
        order = near[distances[near].argsort(kind="stable")].tolist()
        # Its own lane adds little to the last two keyframes; other lanes hold the map together.
        own = self._rows.get(keyframe, len(self._targets))
        picked: list[int] = []
        for row in order[: 4 * _TRIES]:
            if row != own and self._targets[row].exposure.index not in keyframe.tried:
                picked.append(row)
        picked.sort(key=lambda row: distances[row] + (0.3 if abs(row - own) <= 2 * _BEHIND else 0))
        for row in picked[:_TRIES]:
            if len(keyframe.links) >= enough:
                break
            self._compare(*sorted((self._targets[row], keyframe), key=lambda k: k.exposure.index))

    def _compare(self, first: Keyframe, second: Keyframe) -> None:
        first.tried.add(second.exposure.index)
        second.tried.add(first.exposure.index)
        assert first.features and second.features
        ours, theirs = first.features, second.features
        if first.block is second.block:
            ours, theirs = _within(first, second), _within(second, first)
        stated = math.hypot(*first.exposure.view.offset_of(second.exposure.view))
        found = tie_points(ours, theirs, max(first.optics.size), travelled=stated > 0.1 * first.width)
        if found is None:
            return
        rays = [end.optics.rays(pixels)[:, 1:] for end, pixels in zip((first, second), found, strict=True)]
        link = TieLink(first, second, np.hstack(rays), np.empty(0))
        if first.block is not second.block and abs(_apart(first, second)) > 2 * first.width + 150:
            self._doubtful.append(link)
        else:
            blocks.join(link)

    def _settle_doubts(self, last: bool) -> None:
        """A few frames far from those they overlap had a bad fix. Many are another site that looks alike."""
        for link in list(self._doubtful):
            sizes = sorted(len(end.block.keyframes) for end in (link.first, link.second))
            newest = self.keyframes[-1 - min(GLITCH, len(self.keyframes) - 1)]
            if last or newest.exposure.index >= link.second.exposure.index:
                self._doubtful.remove(link)
                if sizes[0] <= GLITCH or link.first.block is link.second.block:
                    blocks.join(link)
                    link.first.block.unsolved += _WINDOW

    def _solve(self, new: Keyframe) -> None:
        block = new.block
        size = len(block.keyframes)
        if size > _SMALL and block.unsolved < max(4, min(size, _WINDOW) // 6):
            self._adjust(block.keyframes[-2:], 2, wide=False)
            return
        free = block.keyframes
        if size > _WINDOW:
            distances = np.hypot(*offsets_between(new.place, np.array([k.place for k in free])).T)
            distances[-block.unsolved :] = 0
            count = max(_WINDOW, min(block.unsolved, 2 * _WINDOW))
            free = [free[i] for i in np.sort(distances.argsort(kind="stable")[:count])]
        self._solve_widely(block, free, (3,), replace=size <= 2 * _SMALL or not block.placed)

    def _solve_widely(
        self, block: Block, free: list[Keyframe], rounds: tuple[int, ...], replace: bool
    ) -> None:
        free = [keyframe for keyframe in free if keyframe.links]
        if not free:
            return
        if replace and len(free) == len(block.keyframes):
            blocks.place(block)
        for count in rounds:
            self._adjust(free, count, wide=True)
        false = list(dict.fromkeys(link for k in free for link in k.links if not link.misfit <= _MISFIT))
        if false:
            chosen = set(free)
            for part in blocks.cut(false):
                part.placed = block.placed and len(part.keyframes) > _SMALL
                self._solved |= dict.fromkeys(part.keyframes)
                self._solve_widely(part, [k for k in part.keyframes if k in chosen], (2,), replace=True)

    def _adjust(self, free: list[Keyframe], rounds: int, wide: bool) -> None:
        free = [keyframe for keyframe in free if keyframe.links]
        adjust(free, rounds, wide=wide)
        for keyframe in free:
            self._solved[keyframe] = None
            if keyframe in self._rows:
                self._middles[self._rows[keyframe]] = _middle(keyframe)


def _apart(first: Keyframe, second: Keyframe) -> complex:
    return complex(*offsets_between(first.place, second.place))


def _alike(first: Keyframe, second: Keyframe) -> bool:
    """Whether they were taken from about one height, and look about the same way."""
    return 0.85 < first.height / second.height < 1.18 and np.trace(first.rotation.T @ second.rotation) > 2.9


def _middle(keyframe: Keyframe) -> np.ndarray:
    north, east, down = keyframe.rotation[:, 0].tolist()
    return moved_by(keyframe.place, np.array([east, north]) * keyframe.height / max(down, 0.5))


def _within(keyframe: Keyframe, other: Keyframe) -> Features:
    """Those of its spots that the other keyframe should show too."""
    assert keyframe.features
    optics = other.optics
    corners = other.land(optics.border[::4, 1:] * (1 + 2 * _MARGIN)) + _apart(keyframe, other)
    # Each side of the other's footprint, with this camera, spans a plane that a ray must be inside of.
    edges = np.column_stack([corners.imag, corners.real, np.full(4, keyframe.height)]) @ keyframe.rotation
    after = edges[[1, 2, 3, 0]]
    normals = (edges * after[:, [1, 2, 0]] - edges[:, [1, 2, 0]] * after)[:, [1, 2, 0]]  # np.cross, but quick
    normals *= np.sign(normals @ edges.sum(axis=0))[:, None]
    normals[:, 1:] /= math.exp(keyframe.lens.zoom)
    lines = normals[:, [1, 2, 0]] @ keyframe.optics.from_pixels
    inside = np.flatnonzero(((lines[:, :2] @ keyframe.features.pixels.T) > -lines[:, 2:]).all(axis=0))
    return Features(*(values.take(inside, axis=0) for values in keyframe.features))
