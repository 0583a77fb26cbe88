"""Landmarks of the Brighton flight, and made-up places for tests that have no data."""

import tempfile
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from overfly.trainer.readers import read_datasets
from overfly.trainer.training import train

# Each landmark's pixel in each photo that shows it, by the photo's number. The points are model-labelled.
# Photos 24 to 29 are the middle flight line, and 30 to 35 the one beside it.
BRIGHTON = {
    "shelter": {27: (1694, 732), 28: (1668, 400), 31: (1030, 561)},
    "island": {25: (962, 617), 26: (932, 215), 33: (338, 285), 34: (302, 693)},
    "junction": {24: (1218, 794), 25: (1223, 284), 34: (613, 405), 35: (592, 800)},
    "rocks": {29: (1334, 767), 30: (663, 867)},
    "saplings": {26: (1063, 902), 27: (1029, 512), 31: (403, 198), 32: (363, 584)},
    "crescent": {25: (1474, 701), 26: (1448, 299), 33: (829, 465), 34: (808, 855)},
    "culvert": {28: (1553, 681), 29: (1529, 295), 30: (904, 393), 31: (871, 821)},
}


def cut(bgr, centre, degrees=0.0, side=400, zoom=1.0):
    """A turned square about a point; black beyond the picture."""
    matrix = cv2.getRotationMatrix2D(tuple(map(float, centre)), degrees, zoom)
    matrix[:, 2] += side / 2 - np.array(centre)
    return cv2.warpAffine(bgr, matrix, (side, side))


def ground(seed, width=320, height=320):
    """Stones on grass, never twice the same."""
    rng = np.random.default_rng(seed)
    bgr = np.full((height, width, 3), (60, 120, 80), np.uint8)
    for _ in range(width * height // 500):
        corners = rng.uniform(0, (width, height)) + rng.normal(0, 9, (4, 2))
        cv2.fillConvexPoly(bgr, cv2.convexHull(corners.astype(np.int32)), rng.uniform(20, 240, 3).tolist())
    return cv2.GaussianBlur(bgr, (0, 0), 0.8)


PLACES = ("pad", "<b>jetty", "barn")


def write_places(folder, views=2):
    """A folder for each of PLACES. Place n is `ground(n)`."""
    for seed, name in enumerate(PLACES):
        (folder / name).mkdir(parents=True)
        for view in range(views):
            cv2.imwrite(str(folder / name / f"{view}.png"), cut(ground(seed), (160, 160), 50 * view, 200))
    return folder


@cache
def places_model():
    with tempfile.TemporaryDirectory() as folder:
        return train(read_datasets([write_places(Path(folder), views=1)]), method="keypoints").model


def field_with(seed, corner, width=960, height=640):
    """Other stones, with a place's among them."""
    bgr = ground(99, width, height)
    bgr[corner[1] : corner[1] + 320, corner[0] : corner[0] + 320] = ground(seed)
    return bgr
