"""Smooth borders between regions of cells, each drawn once for the two regions that share it.

A border has a corner on each cell side, which slides along the line between the two cells' middles and never
reaches either. So borders cannot cross, and each cell's middle stays in its region. Where three regions meet,
borders stay put; between such places, each gives as much ground as it takes.
"""

import numpy as np
import shapely

from overfly.shared.kernels.jit import kernel

_SLIDE = 0.4  # cells, at most
_SMOOTHINGS, _BALANCINGS = 9, 4
_STRAIGHT = 32  # a straight border keeps a corner every so many cells, to bend with a projection
# Corners are left out while the border passes within so many cells of them, and short of the cells' middles.
_SHORTCUT, _FARTHEST = 0.15, 0.45
_DRIFT = 0.002  # cells of area, for each cell of its length, that a border may gain or lose by that


def borders(sides: np.ndarray, columns: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Lines along cell sides, and for each line the index of one of its sides.

    `sides` starts with the column and row of each one's first end, then 1 if it runs across and 0 if down.
    The four corners of a raster of `columns` × `rows` stay sharp.
    """
    points = np.repeat(sides[:, :2], 2, axis=0)
    points[1::2, 0] += sides[:, 2]
    points[1::2, 1] += 1 - sides[:, 2]
    keys = points[:, 1] * (columns + 1) + points[:, 0]
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    twos = starts[np.diff(starts, append=len(keys)) == 2]
    twos = twos[~np.isin(keys[twos], [0, columns, rows * (columns + 1), rows * (columns + 1) + columns])]
    onward = np.full(len(keys), -1)
    onward[order[twos]], onward[order[twos + 1]] = order[twos + 1], order[twos]
    corners, lines, firsts = _draw(points, onward)
    return shapely.linestrings(corners, indices=lines), firsts


def faces(lines: np.ndarray, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The polygons that the lines enclose, and for each the index of a point of `seeds` in it, or −1."""
    polygons = shapely.get_parts(shapely.polygonize(lines))
    face, seed = shapely.STRtree(shapely.points(seeds)).query(polygons, "contains")
    owners = np.full(len(polygons), -1)
    owners[face] = seed
    shapely.destroy_prepared(polygons)
    return polygons, owners


@kernel
def _draw(points: np.ndarray, onward: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Side k has the ends 2k and 2k + 1; `onward` is the end that continues each, or −1 at a junction."""
    count = len(points) // 2
    walked = np.zeros(count, np.bool_)
    corners, lines = np.empty((3 * count, 2)), np.empty(3 * count, np.int64)
    firsts, path = np.empty(count, np.int64), np.empty((count + 1, 2))
    used = line = 0
    for closed in (False, True):
        for start in range(len(points)):
            if walked[start // 2] or (onward[start] >= 0) != closed:
                continue
            end, length = start, 0
            path[0, 0] = path[0, 1] = 0  # from its start, so that areas lose no digits
            while end >= 0 and not walked[end // 2]:
                walked[end // 2] = True
                length += 1
                for i in range(2):
                    path[length, i] = points[end ^ 1, i] - points[start, i]
                end = onward[end ^ 1]
            smooth, slides = _smooth(path[: length + 1], closed)
            spared = _spared(path, smooth, slides)
            for k in range(int(closed), length + 2):
                if spared[k]:
                    continue
                corners[used, 0] = smooth[k, 0] + points[start, 0]
                corners[used, 1] = smooth[k, 1] + points[start, 1]
                lines[used] = line
                used += 1
            firsts[line] = start // 2
            line += 1
    return corners[:used], lines[:used], firsts[:line]


@kernel
def _spared(path: np.ndarray, line: np.ndarray, slides: np.ndarray) -> np.ndarray:
    """Which of a line's corners to leave out. A shortcut is as if they had slid onto it."""
    spared, last, drift = np.zeros(len(line), np.bool_), 1, 0.0
    for k in range(2, len(slides)):
        ax, ay = line[last, 0] - line[k, 0], line[last, 1] - line[k, 1]
        change = (ax * (line[k + 1, 1] - line[k, 1]) - ay * (line[k + 1, 0] - line[k, 0])) / 2
        spare = k - last < _STRAIGHT and abs(drift + change) <= _DRIFT * len(slides)
        for corner in range(k, last if spare else k, -1):
            slide = _to_chord(path, line, corner, last, k + 1)
            spare = spare and abs(slide) < _SHORTCUT and abs(slides[corner - 1] + slide) < _FARTHEST
        if spare:
            spared[k], drift = True, drift + change
        else:
            last = k
    return spared


@kernel
def _to_chord(path: np.ndarray, line: np.ndarray, corner: int, first: int, last: int) -> float:
    """How far a corner must slide to lie in line with two others."""
    dx, dy = path[corner, 0] - path[corner - 1, 0], path[corner, 1] - path[corner - 1, 1]
    ax, ay = line[first, 0] - line[corner, 0], line[first, 1] - line[corner, 1]
    bx, by = line[last, 0] - line[corner, 0], line[last, 1] - line[corner, 1]
    return (ax * by - ay * bx) / ((ax - bx) * dx + (ay - by) * dy)


@kernel
def _smooth(path: np.ndarray, closed: bool) -> tuple[np.ndarray, np.ndarray]:
    """A corner for each side of a path, and how far each has slid.

    Before and after the corners come the path's two ends or, if it is closed, the last corner and the first.
    """
    length = len(path) - 1
    line, slides, wanted = np.empty((length + 2, 2)), np.zeros(length), 0.0
    for i in range(2):
        line[0, i], line[-1, i] = path[0, i], path[-1, i]
    for k in range(length):
        wanted += path[k, 0] * path[k + 1, 1] - path[k + 1, 0] * path[k, 1]
    _place(path, slides, 0.0, closed, line)
    for turn in range(_SMOOTHINGS + _BALANCINGS):
        if turn < _SMOOTHINGS:  # toward the chord between its neighbours, then back, as in Taubin's filter
            pull = -0.4 if turn % 2 else 0.6
            for k in range(length):
                slides[k] += pull * _to_chord(path, line, k + 1, k, k + 2)
            _place(path, slides, 0.0, closed, line)
        excess, weight = -wanted, 1e-9  # twice the area, and its change with a slide of every free corner
        for k in range(int(closed), length + 1):
            excess += line[k, 0] * line[k + 1, 1] - line[k + 1, 0] * line[k, 1]
        for k in range(length):
            if slides[k] * np.sign(excess) < _SLIDE:
                dx, dy = path[k + 1, 0] - path[k, 0], path[k + 1, 1] - path[k, 1]
                weight += (line[k + 2, 0] - line[k, 0]) * dx + (line[k + 2, 1] - line[k, 1]) * dy
        _place(path, slides, excess / weight, closed, line)
    return line, slides


@kernel
def _place(path: np.ndarray, slides: np.ndarray, more: float, closed: bool, line: np.ndarray) -> None:
    for k in range(len(slides)):
        slides[k] = slide = min(max(slides[k] + more, -_SLIDE), _SLIDE)
        line[k + 1, 0] = (path[k, 0] + path[k + 1, 0]) / 2 - slide * (path[k + 1, 1] - path[k, 1])
        line[k + 1, 1] = (path[k, 1] + path[k + 1, 1]) / 2 + slide * (path[k + 1, 0] - path[k, 0])
    if closed:
        for i in range(2):
            line[0, i], line[-1, i] = line[-2, i], line[1, i]
