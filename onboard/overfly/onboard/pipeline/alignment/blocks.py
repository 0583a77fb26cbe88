"""Joins, splits and places whole blocks. It needs no stated heading or height, and starts the adjustment."""

import cmath
import math
from itertools import combinations

import numpy as np

from overfly.onboard.pipeline.alignment.keyframes import Block, Keyframe, TieLink, twist
from overfly.onboard.pipeline.alignment.priors import middle, stated_levels
from overfly.onboard.pipeline.geometry.view import MAX_HEIGHT, Unlocated
from overfly.shared.geo.earth import moved_by, offsets_between
from overfly.shared.geo.pose import Attitude

_SAMPLE = 10  # keyframes, of which every two suggest a place for their block
_LONG_ENOUGH = 3.0  # the track's extent over its error, from which it gives a heading and a scale
_MOST_DOUBT = (
    2.0  # the most that stated headings, or heights, weigh against the track: all may be wrong alike
)


def join(link: TieLink) -> None:
    """Add the link. If it joins two blocks, the smaller is moved to fit the larger and joins it."""
    first, second = link.first, link.second
    if first.block is not second.block:
        halves = [(first, link.rays[:, :2]), (second, link.rays[:, 2:])]
        (staying, there), (moving, here) = sorted(halves, key=lambda half: -len(half[0].block.keyframes))
        block, joining = staying.block, moving.block
        block.lenses = joining.lenses = joining.lenses | block.lenses
        a, b = moving.land(here), staying.land(there)
        centred = a - a.mean()
        factor = np.vdot(centred, b) / np.vdot(centred, centred)
        _move(joining, moving, factor, _moved(staying.place, b.mean() - factor * a.mean()), staying.ground)
        for keyframe in joining.keyframes:
            keyframe.block = block
        block.keyframes += joining.keyframes
        block.keyframes.sort(key=lambda keyframe: keyframe.exposure.index)
        block.unsolved += len(joining.keyframes)
    link.z = np.full(len(link.rays), first.ground)
    first.links.append(link)
    second.links.append(link)


def cut(links: list[TieLink]) -> list[Block]:
    """Remove these links of one block. Returns the blocks into which it falls."""
    block = links[0].first.block
    for link in links:
        link.first.links.remove(link)
        link.second.links.remove(link)
    blocks = []
    for start in block.keyframes:
        if start.block is block:
            start.block = part = Block([start], dict(block.lenses), block.delay, block.scatter)
            for keyframe in part.keyframes:
                for other in (link.other(keyframe) for link in keyframe.links):
                    if other.block is block:
                        other.block = part
                        part.keyframes.append(other)
            part.keyframes.sort(key=lambda keyframe: keyframe.exposure.index)
            part.unsolved = len(part.keyframes)
            blocks.append(part)
    return blocks


def place(block: Block) -> None:
    """Shift, turn and scale the block to where most of what its frames state agrees."""
    keyframes = block.keyframes[:: math.ceil(len(block.keyframes) / 64)]
    pivot, views = keyframes[-1], [keyframe.exposure.view for keyframe in keyframes]
    stated_places = np.array([view.place for view in views])
    solved = offsets_between(pivot.place, np.array([keyframe.place for keyframe in keyframes])) @ (1, 1j)
    origin = stated_places[stated_places[:, 1].argsort()[len(views) // 2]]  # one wild fix cannot be it
    stated = offsets_between(origin, stated_places) @ (1, 1j)
    errors = np.maximum([view.position_error for view in views], max(block.scatter, 1.0))
    # The turns and scales that would give each frame its stated heading and height; NaN where it has none.
    turns = twist(np.array([k.rotation @ view.rotation.T for k, view in zip(keyframes, views, strict=True)]))
    turns[[Unlocated.HEADING in keyframe.exposure.lacks for keyframe in keyframes]] = np.nan
    scales = np.array([view.height / k.height for k, view in zip(keyframes, views, strict=True)])
    scales[[not set(keyframe.exposure.lacks) <= {Unlocated.HEADING} for keyframe in keyframes]] = np.nan

    sample = np.unique(np.linspace(0, len(keyframes) - 1, _SAMPLE).round().astype(int)).tolist()
    own = np.nan_to_num(scales, nan=1.0) * np.exp(1j * np.nan_to_num(turns))
    choices = [(1.0 + 0j, i) for i in [0, *sample]] + [(own[i], i) for i in sample]
    for i, j in combinations(sample, 2):
        if abs(solved[j] - solved[i]) > 0.1 * pivot.width and abs(stated[j] - stated[i]) > errors[j]:
            choices.append(((stated[j] - stated[i]) / (solved[j] - solved[i]), j))
    factors, anchors = map(np.array, zip(*choices, strict=True))
    shifts = stated[anchors] - factors * solved[anchors]
    shifts[0] = offsets_between(origin, pivot.place) @ (1, 1j)  # where it is
    misses = abs(factors[:, None] * solved + shifts[:, None] - stated)
    costs = _doubt(misses / errors).sum(axis=1)
    turned = np.angle(np.exp(1j * (np.angle(factors)[:, None] - turns))) / views[-1].heading_error
    for doubts in _doubt(turned), _doubt(np.log(abs(factors)[:, None] / scales) / 0.15):
        if (known := ~np.isnan(doubts[0])).any():
            costs += np.minimum(doubts[:, known].mean(axis=1), _MOST_DOUBT)
    costs[abs(factors) * pivot.height > MAX_HEIGHT] = np.inf
    best = int(costs.argmin())
    factor, near = factors[best], misses[best] <= 3 * max(middle(misses[best]), errors.min())
    extent = abs(factor) * math.sqrt((abs(solved[near] - solved[near].mean()) ** 2).sum())
    block.placed = bool(
        extent > _LONG_ENOUGH * middle(errors) and np.ptp(abs(solved[near])) > 0.1 * pivot.width
    )
    levels, _ = stated_levels(keyframes)
    above = abs(factor) * (np.array([keyframe.z for keyframe in keyframes]) - pivot.ground)
    ground = middle(levels - above)
    _move(block, pivot, factor, _moved(origin, shifts[best]), 0.0 if math.isnan(ground) else ground)


def _doubt(deviations: np.ndarray) -> np.ndarray:
    return np.log1p((deviations / 2.5) ** 2)


def _moved(place: np.ndarray, offset: complex) -> np.ndarray:
    return moved_by(place, np.array([offset.real, offset.imag]))


def _move(block: Block, pivot: Keyframe, factor: complex, place: np.ndarray, ground: float) -> None:
    """Turn anticlockwise and scale by `factor`, with the pivot at `place` and its ground at that height."""
    scale, turn = abs(factor), Attitude(-math.degrees(cmath.phase(factor))).matrix()
    offsets = factor * (offsets_between(pivot.place, np.array([k.place for k in block.keyframes])) @ (1, 1j))
    places, rise = (
        moved_by(place, np.column_stack([offsets.real, offsets.imag])),
        ground - scale * pivot.ground,
    )
    for keyframe, moved in zip(block.keyframes, places, strict=True):
        keyframe.place, keyframe.rotation = moved, turn @ keyframe.rotation
        keyframe.z, keyframe.ground = scale * keyframe.z + rise, scale * keyframe.ground + rise
        for link in keyframe.links:
            if link.second is keyframe:
                link.z = scale * link.z + rise
