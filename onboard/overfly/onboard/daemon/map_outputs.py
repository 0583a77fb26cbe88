"""Passes map changes on to the ground, the recording and the pilot, and keeps the map for a restart."""

import logging
import math
from typing import Literal

import msgspec

from overfly.onboard.link.publisher import Publisher
from overfly.onboard.pipeline.geometry.view import View
from overfly.onboard.pipeline.mapping import Vote
from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.onboard.pose.autopilot import Autopilot
from overfly.onboard.pose.autopilot.flight import Flight
from overfly.onboard.recorder import Recorder
from overfly.onboard.recorder.channels import SOLVED, Solved, SolvedFrame
from overfly.onboard.teaching.recorded_votes import fixed_frame
from overfly.shared.errors import OverflyError
from overfly.shared.geo.zones import GroundZone, MapChanges
from overfly.shared.messages import MALFORMED, Leg

_SAVE_UNCHANGED = 10.0  # seconds; the saved state also shows that the flight was still going on
_SAVE_RATE = 500_000  # bytes a second: a large map is saved less often, to spare the card
log = logging.getLogger(__name__)


class Saved(msgspec.Struct, frozen=True):
    """The map and the track, as kept on the card for a restart."""

    version: Literal[1]
    map: MapChanges
    track: list[Leg]
    remapping: bool = False  # whether some of the map was still an earlier model's
    model: str | None = None  # the SHA-256 of the one that flew; a pushed one is on the card before this is


class MapOutputs:
    """Gives each change of the map to the publisher, the recorder and the autopilot's screen."""

    _pipeline: Pipeline  # this flight's

    def __init__(self, publisher: Publisher, recorder: Recorder, autopilot: Autopilot | None) -> None:
        self._publisher, self._recorder, self._autopilot = publisher, recorder, autopilot
        self._unsaved = False
        self._saved_at = self._save_from = -math.inf

    def begin(self, pipeline: Pipeline, state: bytes | None = None) -> bool:
        """Start a fresh map, or carry on with a saved one. Returns whether that one must be remapped."""
        self._pipeline, track, remapping = pipeline, [], False
        if state:
            try:
                saved = msgspec.msgpack.decode(state, type=Saved)
                pipeline.restore(saved.map)
                track, remapping = saved.track, saved.remapping or saved.model not in (None, self._model())
                log.info("Carrying on with this flight's map of %d zones.", len(saved.map.zones))
            except (*MALFORMED, OverflyError) as error:
                log.warning("Starting a fresh map, since the saved one cannot be used: %s", error)
        self._publisher.track = track
        self._pass_on(pipeline.snapshot())
        return remapping

    def catch_up(self) -> None:
        """Pass on all that the pipeline has ready."""
        pipeline = self._pipeline
        while changes := pipeline.take_changes():
            self.enter(changes)
        self.enter(None, pipeline.take_solved(), pipeline.take_fixed(), pipeline.take_notes())

    def enter(
        self,
        changes: MapChanges | None,
        solved: dict[int, View] | None = None,
        fixed: dict[int, Vote] | None = None,
        notes: tuple[str, ...] = (),
    ) -> None:
        """Publish and record the pipeline's last changes, record solved poses, and log the notes."""
        for note in notes:
            log.info("%s", note)
        if solved or fixed:
            frames = [SolvedFrame(i, view.pose(), view.optics.lens) for i, view in (solved or {}).items()]
            self._recorder.message(
                SOLVED, Solved(frames, [fixed_frame(*each) for each in (fixed or {}).items()])
            )
        if changes is None:
            return
        new = [zone for zone in changes.zones if not self._publisher.lists(zone.id)]
        self._pass_on(changes)
        if new and self._autopilot:  # a telemetry radio has room for few notes, so only the largest
            self._autopilot.note(note_of(max(new, key=lambda zone: zone.area)))

    def due(self, now: float) -> bool:
        """Whether it is time to save the map."""
        return now >= (self._save_from if self._unsaved else self._saved_at + _SAVE_UNCHANGED)

    def snapshot(self, remapping: bool) -> Saved:
        """Quick, and to be called between frames. It is only for `save`."""
        self._unsaved = False
        return Saved(1, self._pipeline.map.streamed(), self._publisher.track, remapping, self._model())

    def save(self, saved: Saved, flight: Flight | None, now: float) -> None:
        """Hand a snapshot to the recorder, tied to `flight`."""
        state = msgspec.msgpack.encode(saved, enc_hook=next) if flight else b""
        self._recorder.save_state(state, flight)
        self._saved_at, self._save_from = now, now + len(state) / _SAVE_RATE

    def _pass_on(self, changes: MapChanges) -> None:
        self._publisher.map(changes, self._pipeline.map)
        self._recorder.map(changes, self._pipeline.map)
        self._unsaved = True

    def _model(self) -> str:
        return self._publisher.model.sha256 if self._publisher.model else ""


def note_of(zone: GroundZone) -> str:
    """At most the 50 bytes of a STATUSTEXT. It is the class's name that gives way, not the position."""
    facts = f" {zone.area:.0f}m2 {zone.latitude:.5f},{zone.longitude:.5f}"
    return zone.name.encode()[: 50 - len(facts)].decode(errors="ignore") + facts
