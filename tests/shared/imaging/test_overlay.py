import math
from itertools import combinations

import cv2
import numpy as np
from tests.support.models import CLASSES, flat_model, scene

from overfly.shared import Recognizer
from overfly.shared.imaging.overlay import TINT, class_colours, draw_mask


def test_every_class_has_its_own_colour_and_water_is_blue():
    colours = class_colours([f"class {k}" for k in range(63)] + ["Open water"])
    assert len(set(colours)) == 64
    assert colours[-1] == (0x00, 0x72, 0xB2)


def test_more_classes_change_no_colour_and_none_passes_for_water_or_empty_ground():
    names = ["weed", "road", "track", *(f"class {k}" for k in range(8)), "grass", "roof", "river"]
    colours = class_colours(names)
    assert all(class_colours(names[:count]) == colours[:count] for count in range(len(names)))
    assert colours[-1] == class_colours(["water"])[0]
    assert np.ptp(colours, axis=1).min() > 60, "white or grey"


def test_common_covers_are_far_apart():
    colours = np.float32([class_colours(["bare", "road", "grass", "trees", "building", "water"])]) / 255
    assert min(math.dist(*pair) for pair in combinations(cv2.cvtColor(colours, cv2.COLOR_RGB2Lab)[0], 2)) > 40


def test_the_legend_is_a_thin_strip_and_no_classes_tint_nothing():
    frame, stripes = np.full((900, 1200, 3), 120, np.uint8), np.arange(4, dtype=np.uint8)[None]
    hidden = (draw_mask(frame, stripes, CLASSES) != draw_mask(frame, stripes, CLASSES, legend=False)).any(
        axis=2
    )
    assert 0 < hidden.mean() < 0.01
    assert (draw_mask(frame, np.full((1, 1), 255, np.uint8), (), legend=False) == frame).all()


def test_known_ground_is_tinted_and_unknown_is_not():
    frame = scene(640, 480, None, water=(320, 240, 640, 480))
    mask = Recognizer(flat_model()).classify(frame).mask()
    blue = class_colours(CLASSES)[CLASSES.index("water")][::-1]
    for picture in (frame, frame[::2, ::2].copy()):
        before = picture.copy()
        overlay = draw_mask(picture, mask, CLASSES)
        np.testing.assert_array_equal(picture, before)
        np.testing.assert_array_equal(overlay[-9, 9], picture[-9, 9])
        np.testing.assert_allclose(
            overlay[-9, -9], (1 - TINT) * frame[-9, -9] + TINT * np.array(blue), atol=1
        )
        assert (overlay[:40, :40] == blue).all(axis=2).any(), "the legend's swatch"
    np.testing.assert_array_equal(draw_mask(frame, mask, CLASSES, legend=False)[:200], frame[:200])
