import numpy as np
from tests.support.models import CLASSES, flat_model, scene

from overfly.shared import Recognizer
from overfly.shared.imaging.overlay import TINT, class_colours, draw_mask


def test_every_class_has_its_own_colour_and_water_is_blue():
    colours = class_colours([f"class {k}" for k in range(63)] + ["Open water"])
    assert len(set(colours)) == 64
    assert colours[-1] == (0x00, 0x72, 0xB2)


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
