"""A sample of the latest recordings."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from overfly.onboard.recorder import Recording, layout
from overfly.onboard.recorder.channels import CAMERA, Image
from overfly.shared.errors import OverflyError
from overfly.shared.messages import MALFORMED

_FLIGHTS = 3  # the very latest is often only the start after a change of battery
_STATUSES = 1800  # the last half hour's, of each


def sample_flights(folder: Path, frames: int) -> tuple[list[Any], dict[str, bytes]]:
    """The latest flights' statuses, oldest first; and by name, JPEGs from all along the last that has any.

    Raises OverflyError if there is no recording.
    """
    statuses: list[Any] = []
    pictures: dict[str, bytes] = {}
    for path in layout.flights(folder)[: -_FLIGHTS - 1 : -1]:
        with suppress(OverflyError):
            found, seen = _sample(Recording(path), 0 if pictures else frames)
            statuses, pictures = found[-_STATUSES:] + statuses, pictures or seen
    if not (statuses or pictures):
        raise OverflyError(f"{folder} holds no recording.")
    return statuses, pictures


def _sample(recording: Recording, frames: int) -> tuple[list[Any], dict[str, bytes]]:
    statuses, kept, stride, count = [], [], 1, 0
    for record in recording.records({"status", CAMERA} if frames else {"status"}):
        with suppress(*MALFORMED):
            if record.topic != CAMERA:
                statuses.append(
                    {"flight": recording.path.name, **msgspec.json.decode(record.data, type=dict)}
                )
                continue
            count += 1
            if (count - 1) % stride == 0:
                kept.append(
                    (
                        f"{recording.path.name}-{count - 1:06}",
                        msgspec.json.decode(record.data, type=Image).data,
                    )
                )
            if len(kept) > 4 * frames:  # thinned as they come, since their number is not known
                kept, stride = kept[::2], stride * 2
    return statuses, dict(kept[(2 * n + 1) * len(kept) // (2 * frames)] for n in range(frames) if kept)
