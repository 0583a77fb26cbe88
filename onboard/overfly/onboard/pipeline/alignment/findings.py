"""The stated facts that the pictures overruled, and the words for them."""

import math
from enum import Enum

from overfly.onboard.pipeline.alignment.keyframes import Block, twist
from overfly.onboard.pipeline.geometry.exposure import Exposure
from overfly.onboard.pipeline.geometry.view import Unlocated, View

_HEADING, _POSITION, _DELAY = 30.0, 20.0, 0.25  # degrees, metres and seconds that are worth a word
_SCALE, _LENS = 1.5, 1.12  # ratios; hills and treetops stay within the first


class Fault(Enum):
    """Each one's words take the frames' names, and how far out the worst is."""

    HEADING = "The pictures contradict the heading of {frames} by up to {size:.0f}°, so it was corrected."
    POSITION = "The position of {frames} is up to {size:,.0f} m from where the flight was, and is not used."
    HIGH = (
        "The height of {frames} is up to {size:.1f} times what the pictures show, and is not used. "
        "It may count from the sea, the ground may rise, or the lens may be narrower than stated."
    )
    LOW = (
        "The pictures show {frames} up to {size:.1f} times as high as stated, and overrule the height. "
        "The ground may fall away, or the lens may be wider than stated."
    )
    LENS = "The pictures show a field of view of {size:.0f}° in {frames}, and overrule the stated one."
    DELAY = "The positions of {frames} are {size:.1f} s out of step with the pictures, which is allowed for."


SETTINGS = Fault.HIGH, Fault.LOW, Fault.LENS, Fault.DELAY  # those that an operator could put right


def faults_of(exposure: Exposure, view: View, block: Block | None) -> tuple[tuple[Fault, float], ...]:
    """Where `view` differs from what the frame states by more than its sensors' usual errors."""
    stated, lacks = exposure.view, exposure.lacks
    turn = abs(math.degrees(twist(view.rotation @ stated.rotation.T)))
    moved, ratio = math.hypot(*stated.offset_of(view)), stated.height / view.height
    zoom = view.optics.focal_length / stated.optics.focal_length
    delay, scatter = (block.delay, block.scatter) if block else (0.0, math.inf)
    height = Unlocated.HEIGHT not in lacks and Unlocated.LOW not in lacks and Unlocated.LENS not in lacks
    found = (
        (Fault.HEADING, turn, turn > _HEADING and Unlocated.HEADING not in lacks),
        (Fault.POSITION, moved, moved > max(_POSITION, 5 * scatter) + 30 * abs(delay)),
        (Fault.HIGH, ratio, height and ratio > _SCALE),
        (Fault.LOW, 1 / ratio, height and ratio < 1 / _SCALE),
        (
            Fault.LENS,
            view.optics.lens.field_of_view,
            not 1 / _LENS < zoom < _LENS and Unlocated.LENS not in lacks,
        ),
        (Fault.DELAY, abs(delay), abs(delay) > _DELAY),
    )
    return tuple((fault, size) for fault, size, wrong in found if wrong)
