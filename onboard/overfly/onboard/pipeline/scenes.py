"""Runs a scene model beside the tile model, on some of the frames."""

import logging
import math
import threading
from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np

from overfly.onboard.frame import Frame
from overfly.onboard.newest import Newest
from overfly.onboard.pipeline.alignment.corrections import FrameView
from overfly.onboard.pipeline.geometry.view import View
from overfly.onboard.pipeline.pipeline import Result
from overfly.shared.closing import Closing
from overfly.shared.geo.earth import wrap
from overfly.shared.messages import UNSENT, Landmark, Scene
from overfly.shared.pixels import size_of, to_bgr
from overfly.shared.recognizer import Recognizer

_LAST_LOOK = 5.0  # seconds that a shutdown waits for it
log = logging.getLogger(__name__)


class LandmarkTracker:
    """Looks at a frame, and remembers each scene's clearest sighting. No threads, no clock."""

    def __init__(self, recognizer: Recognizer, rate: float) -> None:
        recognizer.model.require_scenes()
        self.recognizer = recognizer
        self.landmarks: dict[str, Landmark] = {}  # assign an empty one for a new flight
        self._interval = 0.98 / rate  # frames come a little early too
        self._last = -math.inf
        self._seen: dict[str, tuple[FrameView, tuple[int, int]]] = {}  # each landmark's frame and pixel

    def due(self, time: float) -> bool:
        """Whether the frame of this time is one to look at. Ask once for each."""
        if 0 <= time - self._last < self._interval:
            return False
        self._last = time
        return True

    def look(self, frame: Frame, result: Result) -> Scene:
        """What the scene model makes of a frame that the pipeline has placed, with every landmark so far."""
        recognizer, landmarks = self.recognizer, self.landmarks
        model, (width, height) = recognizer.model, size_of(frame.pixels)
        view = result.view
        resolution = view.ground_resolution if view else frame.ground_resolution
        seen = recognizer.recognise(frame.pixels, scale=recognizer.scale_for(resolution))
        self.follow()
        centre = width // 2, height // 2
        for label, point in (seen.points or ({} if seen.label is None else {seen.label: centre})).items():
            name, membership = model.classes[label], round(float(seen.memberships[label]), 3)
            new, old = (
                Landmark(name, membership, frame.index, _ground(view, point)),
                landmarks.get(name),
            )
            if name in model.interest and (old is None or _worth(new) > _worth(old)):
                landmarks[name] = new
                self._seen.pop(name, None)
                if result.place:
                    self._seen[name] = result.place, point
        return Scene(
            **UNSENT,
            frame=frame.index,
            name=frame.name,
            utc=frame.utc,
            label=None if seen.label is None else model.classes[seen.label],
            membership=round(float(seen.memberships.max()), 3),
            keypoints=seen.keypoints,
            point=seen.point,
            position=_ground(view, seen.point or centre),
            pose=result.pose,
            landmarks=tuple(landmarks.values()),
        )

    def follow(self) -> None:
        """Move each landmark to where its frame is now thought to lie."""
        landmarks = self.landmarks
        for name, (place, pixel) in self._seen.items():
            if name in landmarks:
                landmarks[name] = msgspec.structs.replace(
                    landmarks[name], position=_ground(place.latest(), pixel)
                )


def _worth(sighting: Landmark) -> tuple[bool, float]:
    return sighting.position is not None, sighting.membership


def _ground(view: View | None, pixel: tuple[int, int]) -> tuple[float, float] | None:
    if view is None:
        return None
    longitude, latitude = view.to_degrees(view.offsets(np.array([pixel], float)))[0].tolist()
    return (round(wrap(longitude), 7), round(latitude, 7)) if math.isfinite(longitude + latitude) else None


class SceneThread(Closing):
    """Keeps a tracker off the frames' thread. It takes no frame while it is busy, so none waits for it."""

    def __init__(self, tracker: LandmarkTracker, publish: Callable[[Scene, float], None]) -> None:
        self.tracker = tracker
        self.problem: str | None = None
        self._publish = publish
        self._busy = False
        self._jobs: Newest[tuple[Frame, Result, float]] = Newest()
        self._thread = threading.Thread(target=self._run, name="scenes", daemon=True)
        self._thread.start()

    def offer(self, frame: Frame, result: Result, captured: float) -> None:
        """Hand over a frame, if the thread is free and one is due. Its Scene goes to `publish`."""
        if not self._busy and self.tracker.due(captured):
            self._busy = True
            self._jobs.put((frame, result, captured))

    def close(self) -> None:
        """Finish the frame in hand, and end the thread."""
        self._jobs.close()
        self._thread.join(_LAST_LOOK)

    def _run(self) -> None:
        while job := self._jobs.take():
            frame, result, captured = job
            del job
            try:
                # The camera wants its buffer back long before ORB is done.
                frame = replace(frame, pixels=np.require(to_bgr(frame.pixels), requirements="O"))
                self._publish(self.tracker.look(frame, result), captured)
                self.problem = None
            except Exception as error:  # the map matters more, and must go on
                if not self.problem:
                    log.exception("Scenes are not being recognised.")
                self.problem = f"Scenes are not being recognised: {error}"
            del frame
            self._busy = False
