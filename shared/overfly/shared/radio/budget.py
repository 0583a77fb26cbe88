"""How much of the radio one end may use, so that the pilot's telemetry comes first."""

import math
from collections import deque

from overfly.shared.radio.tunnel import FRAME_BYTES

_LEAST = 150.0  # bytes a second: one full packet, which keeps a connection alive
_FIRST = 500.0
_CROWDED = 75  # per cent of the radio's buffer free. Autopilots slow their telemetry below 50
_BUSY, _QUEUE = 0.12, 0.16  # seconds added to a round trip: the rate must not rise, and must fall
_LOSS = 0.25  # less is taken for a weak signal, which sending less would not mend
_CUT, _STEP = 0.65, 50.0  # each second, the rate is multiplied by the one, or gains the other


class RadioBudget:
    """A rate in bytes a second, MAVLink's framing included, that falls at any sign of a crowded radio."""

    def __init__(self, ceiling: float) -> None:
        self.rate = min(ceiling, _FIRST)
        self._ceiling = ceiling
        self._clear_at = self._review_at = self._crowded_until = -math.inf
        self._told = False
        self._delays: deque[float] = deque(maxlen=3)
        self._losses: deque[bool] = deque(maxlen=32)

    def open(self, now: float) -> bool:
        """Whether a packet may go now."""
        if now >= self._review_at:
            self._review(now)
        return now >= self._clear_at

    def spend(self, payload: bytes, now: float) -> None:
        """Count a TUNNEL packet."""
        # A little credit, so that the moments between two wake-ups are not lost.
        self._clear_at = max(self._clear_at, now - 0.1) + (len(payload) + FRAME_BYTES) / self.rate

    def crowded(self, now: float) -> bool:
        """Whether the radio at this end has just said that its buffer is filling."""
        return now < self._crowded_until

    def note_buffer(self, free: int, now: float) -> None:
        """Take `txbuf` from a RADIO_STATUS."""
        if free < _CROWDED:
            self._crowded_until = now + 1.5  # until the next report is overdue

    def note_crowding(self) -> None:
        """Note that the other end's radio is congested, which affects this end too."""
        self._told = True

    def note_delay(self, seconds: float) -> None:
        """Note how much longer a round trip took than the quickest one."""
        self._delays.append(seconds)

    def note_fate(self, lost: bool) -> None:
        """Note whether a packet was lost or arrived."""
        self._losses.append(lost)

    def _review(self, now: float) -> None:
        # The least of several, since radios take turns on the air and any one trip may wait for that.
        delay = min(self._delays, default=0.0)
        queued = delay > _QUEUE and len(self._delays) == self._delays.maxlen
        losing = sum(self._losses) > _LOSS * len(self._losses)
        lossy = losing and sum(self._losses) > 4  # enough to be no accident
        if queued or lossy or self._told or self.crowded(now):
            self.rate = max(_LEAST, self.rate * _CUT)
        elif delay < _BUSY and not losing:
            self.rate = min(self._ceiling, self.rate + _STEP)
        self._review_at, self._told = now + 1, False
        if queued:  # another cut needs new evidence
            self._delays.popleft()
        if lossy:
            self._losses.clear()
