"""Views of a labelled image as another flight might see it: turned, nearer or farther, in other light."""

import math

import cv2
import numpy as np

from overfly.shared.pixels import Bytes, resized
from overfly.trainer.data.dataset import UNLABELLED

LABEL_STEP = 4  # labels are kept for every fourth pixel each way
_ZOOM = math.log(1.55)
_EXPOSURE = math.log(2.3)  # over one stop, even where no tone curve compresses it
_TINT = 0.2
_SHIFT = 8
_RICHNESS, _CONTRAST = 0.3, (-0.55, 0.35)  # logarithms of factors
_VEIL = 0.3  # of the ground's own light
_LUMA, _WARMTH = np.array([0.114, 0.587, 0.299]), np.array([-1, 0, 1])  # of blue, green and red


def window(
    image: Bytes,
    mask: Bytes,
    centre: np.ndarray,
    side: int,
    zoom: float,
    chance: float,
    rng: np.random.Generator,
) -> tuple[Bytes, Bytes]:
    """At most `side` pixels square round `centre`, enlarged `zoom` times, and its labels.

    With the given chance each, it is turned to any heading, and seen from another height.
    """
    zoom *= math.exp(rng.uniform(-_ZOOM, _ZOOM)) if rng.random() < chance else 1
    angle = rng.uniform(0, 90) if rng.random() < chance else 0
    reach = math.ceil(side / zoom * (math.sqrt(2) if angle else 1))
    left, top = (
        int(min(max(c - reach / 2, 0), max(n - reach, 0)))
        for c, n in zip(centre, mask.shape[::-1], strict=True)
    )
    image, mask = image[top : top + reach, left : left + reach], mask[top : top + reach, left : left + reach]
    if rng.random() < 0.5:  # an image smaller than the window would always meet the same grid of cells
        down, across = (rng.integers(2 * _SHIFT // LABEL_STEP + 1, size=2) * LABEL_STEP).tolist()
        image, mask = (_shifted(layer, down, across) for layer in (image, mask))

    size = (max(round(mask.shape[1] * zoom), 1), max(round(mask.shape[0] * zoom), 1))
    if zoom != 1:
        image = np.asarray(resized(image, size))
    width, height = min(size[0], side), min(size[1], side)
    turn: np.ndarray = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), angle, 1)
    if angle:
        turn[:, 2] += (width - size[0]) / 2, (height - size[1]) / 2
        image = cv2.warpAffine(image, turn, (width, height), borderMode=cv2.BORDER_REFLECT)
    to_labels = turn * [size[0] / mask.shape[1], size[1] / mask.shape[0], 1] / LABEL_STEP
    to_labels[:, 2] -= (LABEL_STEP - 1) / (2 * LABEL_STEP)
    points = (-(-width // LABEL_STEP), -(-height // LABEL_STEP))
    labels = cv2.warpAffine(mask, to_labels, points, flags=cv2.INTER_NEAREST, borderValue=[UNLABELLED])
    image = image[:height, :width]

    # Rounding and one map favour a direction a little, so mirror images are news too.
    if rng.random() < 0.5:
        image, labels = cv2.transpose(image), cv2.transpose(labels)
    for axis in (0, 1):
        if rng.random() < 0.5 and image.shape[axis] % LABEL_STEP == 0:
            image, labels = cv2.flip(image, axis), cv2.flip(labels, axis)
    return image, labels


def _shifted(layer: Bytes, down: int, across: int) -> Bytes:
    padded = cv2.copyMakeBorder(layer, _SHIFT, _SHIFT, _SHIFT, _SHIFT, cv2.BORDER_REFLECT)
    return padded[down : down + layer.shape[0], across : across + layer.shape[1]]


def changed(image: Bytes, chance: float, of_areas: bool, rng: np.random.Generator) -> Bytes:
    """Perhaps relit or, if it is a view `of_areas` that were labelled, in other weather."""
    other = relit(image, chance, rng)
    # Areas are labelled on one day's flight, where whole images come from many.
    return weathered(image, rng) if other is image and of_areas and rng.random() < chance / 2 else other


def relit(image: Bytes, chance: float, rng: np.random.Generator) -> Bytes:
    """With the given chance in other light, and with half of it through other optics or codecs."""
    if rng.random() < chance:
        warmth, green = rng.uniform(-_TINT, _TINT), rng.normal(0, _TINT / 6)
        tint = np.array([-warmth, green, warmth]) * (rng.random() < 0.5)
        gains = np.exp(rng.uniform(-_EXPOSURE, _EXPOSURE) + tint)
        image = cv2.LUT(image, np.minimum(np.arange(256)[:, None, None] * gains + 0.5, 255).astype(np.uint8))
    return _degraded(image, rng) if rng.random() < chance / 2 else image


def _degraded(image: Bytes, rng: np.random.Generator) -> Bytes:
    kind = rng.integers(4)
    if kind < 2:
        return cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.6))
    if kind == 2:
        levels = int(rng.integers(3, 10))
        return cv2.addWeighted(image, 1, rng.integers(0, levels, image.shape, np.uint8), 1, (1 - levels) / 2)
    return _compressed(image, rng)


def weathered(image: Bytes, rng: np.random.Generator) -> Bytes:
    """Always at another exposure and white balance, and half the time under another sky."""
    # From a disc, mostly near its rim: at both extremes at once, one kind of ground passes for another.
    light = rng.random() ** 0.3 * np.exp(2j * np.pi * rng.random())
    exposure, levels = light.real * _EXPOSURE, np.arange(256)[:, None, None] / 255
    if rng.random() < 0.5:
        richness = math.exp(rng.uniform(-_RICHNESS, _RICHNESS))
        image = cv2.transform(image, np.eye(3) * richness + (1 - richness) * _LUMA)
        exposure, middle = exposure / 2, image[::8, ::8].mean() / 255
        if rng.random() < 0.4:  # haze, or clouds mirrored in water and wet ground, adds bluish light
            veil = rng.uniform(0, _VEIL) * middle**2.2 * np.exp(-_WARMTH * rng.uniform(0, 0.3))
            levels = (levels**2.2 * 0.8 + veil) ** (1 / 2.2)
        else:
            contrast = math.exp(rng.uniform(*_CONTRAST))
            levels = middle + (levels ** math.exp(rng.uniform(-0.2, 0.2)) - middle) * contrast
    gains = np.exp(exposure + _TINT * (light.imag * _WARMTH + rng.normal(0, 1 / 8, 3)))
    return cv2.LUT(image, (levels * gains * 255 + 0.5).clip(0, 255).astype(np.uint8))


def refilmed(image: Bytes, rng: np.random.Generator) -> Bytes:
    """Nearly half the time as another camera gives it: softer, noisier, sharpened, or as JPEG or video."""
    luck = rng.random()
    if luck < 0.08:  # WebP is one frame of a video codec
        return _compressed(image, rng, ".webp", cv2.IMWRITE_WEBP_QUALITY)
    if luck < 0.14:
        amount = rng.uniform(0.2, 0.8)
        return cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (0, 0), 1), -amount, 0)
    if luck < 0.22:  # a dull day raises the sensor's gain
        grain = rng.standard_normal((*image.shape[:2], 1), np.float32) * rng.uniform(1, 4)
        return (image + (grain + 0.5)).clip(0, 255).astype(np.uint8)
    return _degraded(image, rng) if luck < 0.45 else image


def no_ground(rng: np.random.Generator) -> Bytes:
    """What a capped, dazzled or broken camera gives: black, white, or noise."""
    shape = (64, 64, 3 if rng.random() < 0.7 else 1)
    kind = rng.integers(4)
    if kind < 2:
        pixels = abs(255 * kind - abs(rng.normal(0, rng.choice([0, 0, 1, 3]), shape)))
    elif kind == 2:
        pixels = rng.uniform(0, 256, shape)
    else:
        pixels = rng.normal(rng.uniform(80, 170), rng.uniform(30, 90), shape)
    image = np.broadcast_to(pixels.clip(0, 255).astype(np.uint8), (64, 64, 3)).copy()
    if rng.random() < 0.4:  # as when a frame is brought to the model's scale
        side = int(rng.integers(8, 40)) * LABEL_STEP
        image = np.asarray(resized(image, (side, side)))
    return _compressed(image, rng) if rng.random() < 0.5 else image


def _compressed(
    image: Bytes, rng: np.random.Generator, suffix: str = ".jpg", quality: int = cv2.IMWRITE_JPEG_QUALITY
) -> Bytes:
    packed = cv2.imencode(suffix, image, [quality, int(rng.integers(35, 96))])[1]
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
