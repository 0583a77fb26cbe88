"""Runs a scene model beside the tile model, on some of the frames."""

import logging
import math
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from overfly.onboard.frame import Frame
from overfly.onboard.newest import Newest
from overfly.onboard.pipeline import Result
from overfly.shared.earth import wrap
from overfly.shared.messages import Landmark
from overfly.shared.pixels import size_of, to_bgr
from overfly.shared.recognizer import Recognizer

_LAST_LOOK = 5.0  # seconds that a shutdown waits for it
log = logging.getLogger(__name__)


class Lookout:
    """Looks at a frame, and remembers each scene's clearest sighting. No threads, no clock."""

    def __init__(self, recognizer: Recognizer, rate: float) -> None:
        recognizer.model.require_scenes()
        self.recognizer = recognizer
        self.landmarks: dict[str, Landmark] = {}  # assign an empty one for a new flight
        self._interval = 0.98 / rate  # frames come a little early too
        self._last = -math.inf

    def due(self, time: float) -> bool:
        """Whether the frame of this time is one to look at. Ask once for each."""
        if 0 <= time - self._last < self._interval:
            return False
        self._last = time
        return True

    def look(self, frame: Frame, result: Result) -> dict[str, Any]:
        """The fields of a Scene message."""
        recognizer, landmarks = self.recognizer, self.landmarks
        model, (width, height) = recognizer.model, size_of(frame.pixels)
        resolution = result.view.ground_resolution if result.view else frame.ground_resolution
        seen = recognizer.recognise(frame.pixels, scale=recognizer.scale_for(resolution))
        centre = width // 2, height // 2
        for label, point in (seen.points or ({} if seen.label is None else {seen.label: centre})).items():
            name, membership = model.classes[label], round(float(seen.memberships[label]), 3)
            sightings = [landmarks.get(name), Landmark(name, membership, frame.index, _ground(result, point))]
            if name in model.interest:
                landmarks[name] = max(filter(None, sightings), key=lambda s: (bool(s.position), s.membership))
        return {
            "label": None if seen.label is None else model.classes[seen.label],
            "membership": round(float(seen.memberships.max()), 3),
            "keypoints": seen.keypoints,
            "point": seen.point,
            "position": _ground(result, seen.point or centre),
            "pose": result.pose,
            "landmarks": tuple(landmarks.values()),
        }


def _ground(result: Result, pixel: tuple[int, int]) -> tuple[float, float] | None:
    if result.view is None:
        return None
    longitude, latitude = result.view.to_degrees(result.view.offsets(np.array([pixel], float)))[0].tolist()
    return (round(wrap(longitude), 7), round(latitude, 7)) if math.isfinite(longitude + latitude) else None


class SceneThread:
    """Keeps a lookout off the frames' thread. It takes no frame while it is busy, so none waits for it."""

    def __init__(self, lookout: Lookout, publish: Callable[[Frame, dict[str, Any], float], None]) -> None:
        self.lookout = lookout
        self.problem: str | None = None
        self._publish = publish
        self._busy = False
        self._jobs: Newest[tuple[Frame, Result, float]] = Newest()
        self._thread = threading.Thread(target=self._run, name="scenes", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def offer(self, frame: Frame, result: Result, captured: float) -> None:
        if not self._busy and self.lookout.due(captured):
            self._busy = True
            self._jobs.put((frame, result, captured))

    def close(self) -> None:
        self._jobs.close()
        self._thread.join(_LAST_LOOK)

    def _run(self) -> None:
        while job := self._jobs.take():
            frame, result, captured = job
            del job
            try:
                # The camera wants its buffer back long before ORB is done.
                frame = replace(frame, pixels=np.require(to_bgr(frame.pixels), requirements="O"))
                self._publish(frame, self.lookout.look(frame, result), captured)
                self.problem = None
            except Exception as error:  # the map matters more, and must go on
                if not self.problem:
                    log.exception("Scenes are not being recognised.")
                self.problem = f"Scenes are not being recognised: {error}"
            del frame
            self._busy = False
