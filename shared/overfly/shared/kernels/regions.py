"""Connected regions of a raster, and the rings round them."""

import numpy as np

from overfly.shared.kernels.jit import kernel


@kernel
def join(labels: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, int]:
    """Number, from 1 in reading order, the regions of equal wanted labels that share sides; 0 elsewhere."""
    rows, columns = labels.shape
    regions = np.zeros((rows, columns), np.int32)
    parent = np.zeros(rows * columns + 1, np.int32)
    drafts = 0
    for y in range(rows):
        for x in range(columns):
            label = labels[y, x]
            if not wanted[label]:
                continue
            region = regions[y, x - 1] if x and labels[y, x - 1] == label else 0
            if y and labels[y - 1, x] == label and regions[y - 1, x] != region:
                above = root(parent, regions[y - 1, x])
                left = root(parent, region) if region else above
                region = min(left, above)
                parent[max(left, above)] = region
            if not region:
                drafts += 1
                parent[drafts] = region = drafts
            regions[y, x] = region
    count = 0
    for draft in range(1, drafts + 1):  # a parent always comes before its child
        if parent[draft] == draft:
            count += 1
            parent[draft] = count
        else:
            parent[draft] = parent[parent[draft]]
    for y in range(rows):
        for x in range(columns):
            regions[y, x] = parent[regions[y, x]]
    return regions, count


@kernel
def root(parent: np.ndarray, node: int) -> int:
    """The last of a node's chain of parents, which is its own. The chain is shortened on the way."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def measure(
    regions: np.ndarray,
    count: int,
    labels: np.ndarray,
    memberships: np.ndarray,
    xs: np.ndarray,
    ys: np.ndarray,
    corners: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each region's label, area and mean membership. Tile (y, x) spans xs[x] to xs[x + 1], and so for y.

    It also brings the `corners` that `trace` gave to those units, in place.
    """
    for i in range(len(corners)):
        corners[i, 0], corners[i, 1] = xs[corners[i, 0] >> 1], ys[corners[i, 1] >> 1]
    label, area = np.zeros(count, np.int64), np.zeros(count, np.int64)
    total, tiles = np.zeros(count), np.zeros(count)
    for y in range(regions.shape[0]):
        for x in range(regions.shape[1]):
            region = regions[y, x] - 1
            if region >= 0:
                label[region] = labels[y, x]
                area[region] += (xs[x + 1] - xs[x]) * (ys[y + 1] - ys[y])
                total[region] += memberships[y, x, labels[y, x]]
                tiles[region] += 1
    for region in range(count):
        total[region] = np.rint(total[region] / tiles[region] * 1000) / 1000
    return label, area, total


@kernel
def trace(
    sheets: np.ndarray, beside: np.ndarray, origins: np.ndarray, cut_corners: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The rings round every region above 0 of a sparse raster, made of equal sheets.

    Sheet s starts at origins[s] (x, y), and beside[s, 1 + dy, 1 + dx] is its neighbour or −1. Returns the
    corners (x, y) in half cells, and for each ring its region, the end of its corners, and 1 for an outer
    ring or 0 for a hole. The region is on the left of a ring when y runs up. With `cut_corners` a ring
    joins the middles of the cells' sides, so that no two rings touch.
    """
    count, rows, columns = sheets.shape
    walked = np.zeros(sheets.shape, np.bool_)  # the side toward −y
    corners = [0 for _ in range(0)]  # so that numba knows the type
    rings = [0 for _ in range(0)]
    for first in range(count):
        for y0 in range(rows):
            for x0 in range(columns):
                region = sheets[first, y0, x0]
                if region == 0 or walked[first, y0, x0] or (y0 and sheets[first, y0 - 1, x0] == region):
                    continue
                sheet, x, y = _move(beside, rows, columns, first, x0, y0 - 1)
                if sheet >= 0 and sheets[sheet, y, x] == region:
                    continue
                sheet, x, y, dx, dy, turns = first, x0, y0, 1, 0, 0
                while not (dx == 1 and walked[sheet, y, x]):
                    if dx == 1:
                        walked[sheet, y, x] = True
                    # The end of the side being walked, which lies toward (dy, −dx) from the cell's middle.
                    end_x = 2 * (origins[sheet, 0] + x) + 1 + dx + dy
                    end_y = 2 * (origins[sheet, 1] + y) + 1 + dy - dx
                    was_dx, was_dy = dx, dy
                    s, u, v = _move(beside, rows, columns, sheet, x + dx + dy, y + dy - dx)
                    if s >= 0 and sheets[s, v, u] == region:
                        sheet, x, y, dx, dy, turns = s, u, v, dy, -dx, turns - 1
                    else:
                        s, u, v = _move(beside, rows, columns, sheet, x + dx, y + dy)
                        if s >= 0 and sheets[s, v, u] == region:
                            sheet, x, y = s, u, v
                            continue
                        dx, dy, turns = -dy, dx, turns + 1
                    if cut_corners:
                        corners.append(end_x - was_dx)
                        corners.append(end_y - was_dy)
                        end_x, end_y = end_x + dx, end_y + dy
                    corners.append(end_x)
                    corners.append(end_y)
                rings.append(int(region))
                rings.append(len(corners) // 2)
                rings.append(1 if turns > 0 else 0)
    return np.array(corners).reshape(-1, 2), np.array(rings).reshape(-1, 3)


@kernel
def _move(beside: np.ndarray, rows: int, columns: int, sheet: int, x: int, y: int) -> tuple[int, int, int]:
    """The sheet and place of a cell that may lie one step off this sheet."""
    across = -1 if x < 0 else 1 if x >= columns else 0
    along = -1 if y < 0 else 1 if y >= rows else 0
    return beside[sheet, 1 + along, 1 + across], x - across * columns, y - along * rows
