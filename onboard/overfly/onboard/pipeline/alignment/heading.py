"""Checks stated headings against the pictures, and supplies missing ones.

Every few metres a frame becomes a checkpoint and is compared with the one before. While its heading is in
doubt a frame waits here, as its few kilobytes of labels, so that a wrong heading never reaches the map.
Its pixel zones do not wait.
"""

import math
import statistics
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from overfly.onboard.pipeline.alignment.keyframes import SAME_LEG, Checkpoint, Checkpoints
from overfly.onboard.pipeline.alignment.motion import (
    Landmarks,
    Verdict,
    compare,
    landmarks,
    thumbnail,
    travel_between,
    turn_between,
)
from overfly.onboard.pipeline.fusion.evidence import Sighting
from overfly.onboard.pipeline.geometry.view import View
from overfly.shared.geo.earth import wrap
from overfly.shared.pixels import Pixels

_LEAST_TRAVEL = 4.0  # metres between checkpoints
_TRAVEL = 0.25  # and at least this share of the footprint's short side
_STEADY = 20.0  # degrees; a supplied heading that changes more says nothing of the frames in between
_HOVER_SPEED, _HOVER_TIME = 0.5, 2.0  # m/s and s; no verdict will come, so the stated heading stands
_MOST_WAITING, _REPLAY_ROOM = 300, 10  # frames; a replay of a slow video may hold ten times as many
_WITNESSES, _OUT_OF_SCALE = 7, 1.5  # comparisons, and a factor that treetops and GPS noise do not reach
_FOLLOW = 0.95  # seconds between looks at how far a replayed camera with no heading has turned


class HeadingCheck:
    """With `background`, pictures are compared on a thread of their own, and verdicts come a little later."""

    def __init__(self, background: bool) -> None:
        self.corrected = self.supplied = self.unplaced = 0  # frames
        self._supplied: deque[int] = deque(maxlen=2 * _MOST_WAITING * _REPLAY_ROOM)
        self._checkpoints = Checkpoints()
        # Each with the checkpoint at or before it, and its turn since then if that was measured.
        self._waiting: deque[tuple[Sighting, Checkpoint, float | None]] = deque()
        self._looked = -math.inf
        self.problem: str | None = None  # while the pictures contradict the height or the lens
        self._stretches: deque[float] = deque(maxlen=_WITNESSES)
        self._worker = ThreadPoolExecutor(1, "heading") if background else None
        self._job: Future[Verdict | None] | None = None
        self._landmarks: Landmarks | None = None  # the last checkpoint's; only _compare touches them

    def close(self) -> None:
        if self._worker:
            self._worker.shutdown()

    def take_notes(self) -> tuple[str, ...]:
        notes, self._checkpoints.notes = self._checkpoints.notes, []
        return tuple(notes)

    def take_supplied(self) -> list[int]:
        """The indices of the frames that have been given a heading since the last call."""
        indices = list(self._supplied)
        self._supplied.clear()
        return indices

    def best(self, view: View) -> View | None:
        """The view with the heading it seems by now to have had."""
        last = self._checkpoints.last
        if view.heading is not None:
            turn = self._checkpoints.carried(view.heading)
            return view.turned(turn) if turn else view
        return view.turned(last.inbound.turn) if last and last.view is view and last.inbound else None

    def add(self, sighting: Sighting, pixels: Pixels, name: str) -> None:
        self._collect()
        view, point, turned = sighting.view, self._checkpoints.last, None
        if point is None or (self._job is None and _far(point.view, view)):
            point, self._looked = self._checkpoints.add(view, name), sighting.time
            if self._worker:
                self._job = self._worker.submit(self._compare, *thumbnail(pixels), view)
            else:
                self._checkpoints.judge(self._compare(*thumbnail(pixels), view))
        elif view.heading is None and not self._worker and not 0 < sighting.time - self._looked < _FOLLOW:
            self._looked = sighting.time
            if self._landmarks:
                turned = turn_between(self._landmarks, landmarks(*thumbnail(pixels), view))
        self._waiting.append((sighting, point, turned))

    def release(self, everything: bool = False, most: int | None = None) -> list[Sighting]:
        """The frames, in order, whose heading is settled; with `everything`, by what is known so far."""
        self._collect(wait=everything)
        ready: list[Sighting] = []
        room = _MOST_WAITING * (1 if self._worker else _REPLAY_ROOM)
        while self._waiting and len(ready) != most:
            sighting, before, turned = self._waiting[0]
            if not _settled(sighting.view, before):
                if not (everything or len(self._waiting) > room or self._hovering(sighting)):
                    break
                for point in before, before.next:
                    if point and point.estimates:
                        self._checkpoints.decide(point)
            self._waiting.popleft()
            view = sighting.view
            if (turn := self._turn(view, before, turned)) is None:
                self.unplaced += 1
            elif view.heading is None:
                self.supplied += 1
                self._supplied.append(sighting.index)
                ready.append(replace(sighting, view=view.turned(turn)))
            elif turn:
                self.corrected += 1
                ready.append(replace(sighting, view=view.turned(turn)))
            else:
                ready.append(sighting)
        return ready

    def _hovering(self, since: Sighting) -> bool:
        now = self._waiting[-1][0]
        interval, moved = now.time - since.time, math.hypot(*since.view.offset_of(now.view))
        slow = interval > _HOVER_TIME and moved < min(_HOVER_SPEED * interval, _LEAST_TRAVEL)
        return slow and since.view.heading is not None

    def _turn(self, view: View, before: Checkpoint, turned: float | None) -> float | None:
        if turned is not None and before.turn is not None:
            return before.turn + turned
        if view is before.view and before.decided:
            return before.turn
        known = [(p.view, p.turn) for p in (before, before.next) if p and p.turn is not None]
        if (heading := view.heading) is not None:
            alike = [(abs(wrap(heading - v.heading)), turn) for v, turn in known if v.heading is not None]
            return min(alike)[1] if alike else self._checkpoints.carried(heading)
        if len(known) < 2:
            return None
        first, last = ((v.heading or 0.0) + turn for v, turn in known)
        gone, left = (math.hypot(*view.offset_of(v)) for v, _ in known)
        return (
            first + wrap(last - first) * gone / (gone + left) if abs(wrap(last - first)) <= _STEADY else None
        )

    def _compare(self, grey: np.ndarray, step: int, view: View) -> Verdict | None:
        previous, self._landmarks = self._landmarks, landmarks(grey, step, view)
        if previous is None:
            return None
        if (travel := travel_between(previous, self._landmarks)) is not None:
            self._weigh(travel / math.hypot(*previous.view.offset_of(view)))
        return compare(previous, self._landmarks)

    def _weigh(self, stretch: float) -> None:
        """With the right height and lens, the ground moves by as much as the aircraft."""
        self._stretches.append(stretch)
        stretch = statistics.median(self._stretches)
        self.problem = None
        if len(self._stretches) == _WITNESSES and not 1 / _OUT_OF_SCALE <= stretch <= _OUT_OF_SCALE:
            self.problem = (
                f"The ground moves through the pictures {stretch:.1f} times as far as it should, so zones "
                "have the wrong size and place. Check the height above the ground, the field of view and "
                "the camera's angle."
            )

    def _collect(self, wait: bool = False) -> None:
        if self._job and (wait or self._job.done()):
            job, self._job = self._job, None
            self._checkpoints.judge(job.result())


def _far(checkpoint: View, view: View) -> bool:
    short_side = min(view.optics.size) * view.height / view.optics.focal_length
    # Through a long lens a little tilt looks like travel, so go as far as still leaves an overlap.
    travel = max(_LEAST_TRAVEL, _TRAVEL * short_side, min(0.15 * view.height, 0.5 * short_side))
    return math.hypot(*checkpoint.offset_of(view)) >= travel


def _settled(view: View, before: Checkpoint) -> bool:
    a, b = view.heading, before.view.heading
    same_leg = view is before.view or (a is not None and b is not None and abs(wrap(a - b)) <= SAME_LEG)
    return before.decided and (same_leg or (before.next is not None and before.next.decided))
