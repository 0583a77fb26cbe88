"""How each cover looks. Crops, meadows, woods and water share greens, so colour alone cannot part them."""

import cv2
import numpy as np

from overfly.shared.pixels import Bytes
from overfly.station.simulator.landscape.layout import (
    FIELD,
    FOREST,
    GRASS,
    ROAD,
    ROAD_WIDTHS,
    WATER,
    Layout,
    Parcel,
)
from overfly.station.simulator.landscape.noise import noise

# Colours are B, G, R. A crop is the colour of its rows, and of the ground between them.
CROPS = (
    ((66, 140, 92), (62, 96, 96)),  # young maize
    ((108, 182, 208), (84, 148, 176)),  # ripe wheat
    ((92, 122, 152), (62, 86, 112)),  # ploughed
    ((66, 146, 104), (50, 108, 76)),  # beet
    ((146, 164, 172), (112, 128, 138)),  # dry stubble, as grey as a road
    ((72, 184, 190), (62, 142, 128)),  # rape
)
LUSH, DRY = (62, 134, 88), (88, 152, 138)
DEEP, SHALLOW = (104, 88, 44), (98, 122, 84)
ASPHALT, GRAVEL, MARKING = (112, 110, 108), (142, 156, 164), (215, 218, 218)
LEAVES = ((46, 104, 62), (52, 122, 84), (48, 88, 48), (54, 126, 106))
UNDERGROWTH = (38, 70, 52)
SHADE = (0.66, 0.58, 0.54)  # skylight is blue


def paint(layout: Layout, rng: np.random.Generator) -> tuple[Bytes, Bytes]:
    """Paint a layout, and return the BGR picture and the class of each pixel."""
    cover, shape = layout.cover, layout.cover.shape
    image = _blend(LUSH, DRY, 0.35 + noise(rng, shape, (220, 0.25), (40, 0.12), (9, 0.07)))
    for index, parcel in enumerate(parcel for parcel in layout.parcels if parcel.cover == FIELD):
        _sow(image, cover, parcel, CROPS[index % len(CROPS)], rng)
    image[cover == FOREST] = UNDERGROWTH
    _flood(image, cover == WATER, rng)
    _pave(image, layout)
    roughness = np.zeros(5, np.float32)
    roughness[[FIELD, FOREST, GRASS, ROAD, WATER]] = 0.8, 1.5, 1.2, 0.45, 0.12
    light = 1 + roughness[cover] * noise(rng, shape, (1.5, 0.035), (4, 0.025), (25, 0.015))

    canopy = _plant(image, layout, rng)
    crowns = canopy > 0
    canopy += crowns * noise(rng, shape, (3, 0.8), (6, 1.2))
    sun = rng.uniform(0, 2 * np.pi)
    across, down = (cv2.Scharr(canopy, -1, *order)[crowns] for order in ((1, 0), (0, 1)))
    light[crowns] += 0.33 * np.tanh((np.cos(sun) * across + np.sin(sun) * down) / 45)
    image *= light[..., None]
    shadows = _shadows(canopy, sun)
    for top in range(0, len(image), 64):  # a whole landscape's floats would be 200 MB a copy
        image[top : top + 64] *= _blend((1, 1, 1), SHADE, shadows[top : top + 64])
    picture = cv2.convertScaleAbs(cv2.GaussianBlur(image, (3, 3), 0.55, image))
    return picture, np.where(crowns, np.uint8(FOREST), cover)


def _blend(first: tuple[float, ...], second: tuple[float, ...], share: np.ndarray) -> np.ndarray:
    share = share.clip(0, 1).astype(np.float32, copy=False)
    return cv2.merge([a + (b - a) * share for a, b in zip(first, second, strict=True)])


def _sow(image: np.ndarray, cover: Bytes, parcel: Parcel, crop: tuple, rng: np.random.Generator) -> None:
    inside = np.zeros_like(cover)
    cv2.fillPoly(inside, [parcel.outline], 1)
    left, top, width, height = cv2.boundingRect(inside)
    if not width:
        return
    box = np.s_[top : top + height, left : left + width]
    y, x = np.ogrid[:height, :width]
    across = y * np.cos(parcel.furrows) - x * np.sin(parcel.furrows) + noise(rng, (height, width), (150, 1.2))
    spacing = rng.uniform(4.5, 8)
    rows = 0.45 + 0.4 * np.sin(2 * np.pi * across / spacing) + noise(rng, across.shape, (90, 0.14), (5, 0.1))
    wheel_tracks = np.abs(np.abs(across % (10 * spacing) - 8) - 4) < 1.1
    colours = _blend(crop[0], crop[1], rows + 0.5 * wheel_tracks) * rng.uniform(0.92, 1.08)
    np.copyto(image[box], colours, where=((inside[box] > 0) & (cover[box] == FIELD))[..., None])


def _flood(image: np.ndarray, water: np.ndarray, rng: np.random.Generator) -> None:
    depth = cv2.distanceTransform(water.view(np.uint8), cv2.DIST_L2, 5)
    ripples = noise(rng, water.shape, (130, 0.1), (3, 0.025))
    image[water] = _blend(SHALLOW, DEEP, np.sqrt(depth[water] / 60) + ripples[water]).reshape(-1, 3)


def _pave(image: np.ndarray, layout: Layout) -> None:
    for line, width in layout.roads:
        cv2.polylines(image, [line], False, GRAVEL, width)
    for line, width in layout.roads:
        if width == ROAD_WIDTHS[-1]:
            cv2.polylines(image, [line], False, [0.88 * level for level in GRAVEL], 4)
            continue
        cv2.polylines(image, [line], False, [level + 1.5 * (36 - width) for level in ASPHALT], width - 5)
        cv2.polylines(image, [line[i : i + 2] for i in range(3, len(line) - 3, 3)], False, MARKING)


def _plant(image: np.ndarray, layout: Layout, rng: np.random.Generator) -> np.ndarray:
    """Paint the trees of woods, hedges and meadows. Returns the height of their crowns."""
    height, width = layout.cover.shape
    spots = np.mgrid[0:width:15, 0:height:15].reshape(2, -1).T
    spots = (spots + rng.integers(-6, 7, spots.shape)).clip(0, (width - 1, height - 1))
    ground = layout.cover[spots[:, 1], spots[:, 0]]
    trees = [spots[(ground == FOREST) | ((ground == GRASS) & (rng.random(len(spots)) < 0.008))]]
    trees += [hedge[rng.random(len(hedge)) < 0.75] for hedge in layout.hedges]
    room = cv2.distanceTransform((~np.isin(layout.cover, (ROAD, WATER))).view(np.uint8), cv2.DIST_L2, 5)
    canopy = np.zeros((height, width), np.float32)
    for x, y in np.concatenate(trees).tolist():
        radius = int(rng.integers(8, 17))
        if not (0 <= x < width and 0 <= y < height) or room[y, x] < radius - 3:
            continue
        box = np.s_[max(y - radius, 0) : min(y + radius, height), max(x - radius, 0) : min(x + radius, width)]
        rows, columns = np.ogrid[box]
        dome = radius**2 - (rows - y) ** 2 - (columns - x) ** 2 + rng.normal(0, 12, canopy[box].shape)
        crown = (dome > 25) * (1.5 * radius + np.sqrt(np.abs(dome)))
        image[box][crown > canopy[box]] = np.multiply(
            LEAVES[rng.integers(len(LEAVES))], rng.uniform(0.85, 1.1)
        )
        canopy[box] = np.maximum(canopy[box], crown)
    return canopy


def _shadows(canopy: np.ndarray, direction: float) -> np.ndarray:
    """How far each pixel is in the shadow of a crown, from 0 to 1."""
    sunlit_above = canopy.copy()
    for length in (2, 4, 8, 16):
        shift = np.array([[1, 0, length * np.cos(direction)], [0, 1, length * np.sin(direction)]])
        cast = cv2.warpAffine(sunlit_above, shift, canopy.shape[::-1], flags=cv2.INTER_NEAREST)
        np.maximum(sunlit_above, cast - 1.7 * length, out=sunlit_above)
    return cv2.GaussianBlur(((sunlit_above - canopy) / 3).clip(0, 1), (5, 5), 1)
