"""Another device's clock, seen from ours."""

import math

_DRIFT = 2e-4  # two crystals part by less than this, in seconds a second


class RemoteClock:
    """Tracks `offset`, our time minus theirs, between bounds that no delay on the link can falsify.

    A message cannot arrive before it was stamped, nor a reply be stamped before we asked. So a late
    message says nothing, and a link that stalls does not move the clock.
    """

    def __init__(self) -> None:
        self._low, self._high = -math.inf, math.inf
        self._now = -math.inf

    def heard(self, theirs: float, now: float) -> None:
        """A message that they stamped `theirs` arrived `now`."""
        if math.isfinite(self._now):
            slack = _DRIFT * max(0.0, now - self._now)
            self._low, self._high = self._low - slack, self._high + slack
        self._now = now
        self._high = min(self._high, now - theirs)
        if self._low > self._high:  # their clock runs fast, as a simulator's may
            self._low = -math.inf

    def answered(self, asked: float, theirs: float, now: float) -> None:
        """They answered at `theirs` what we sent at `asked`."""
        if asked - theirs > self._high + _DRIFT * (now - self._now):  # their clock runs slow
            self._high = math.inf
        self.heard(theirs, now)
        self._low = max(self._low, asked - theirs)

    @property
    def error(self) -> float | None:
        """The most that `offset` can be out by; None without a round trip."""
        return (self._high - self._low) / 2 if math.isfinite(self._low) else None

    @property
    def offset(self) -> float:
        """Infinite until something is heard."""
        # Half a slow round trip is a worse estimate than the quickest one-way message.
        return self._high - min(self.error or 0.0, 0.01)
