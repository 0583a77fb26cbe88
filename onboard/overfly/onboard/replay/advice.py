"""What a replay had to assume, and which options would put more of the flight on the map."""

from collections import Counter

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.geometry.view import MIN_HEIGHT, Camera, Unlocated
from overfly.onboard.pipeline.pipeline import Result
from overfly.onboard.pipeline.tally import Alignment
from overfly.onboard.pose.logs import FlightLog
from overfly.onboard.sources.source import Kind
from overfly.shared.geo.pose import STRAIGHT_DOWN, Mount

_REMEDIES = {
    Unlocated.HEIGHT: "give --height, in metres above the ground",
    Unlocated.STRAY: "they lie too far from the frames before and after them",
    Unlocated.WILD: "they state many times the height of the others; if that is wrong, give --height",
    Unlocated.LOW: f"they are under {MIN_HEIGHT:g} m above take-off; if the ground is lower, give --height",
    Unlocated.LENS: "give --field-of-view or --calibration",
    Unlocated.HEADING: (
        "none could be read or found from the pictures; if the flight held one, give --heading"
    ),
    Unlocated.HORIZON: "the camera looked at the horizon; check --pitch",
}


class ReplayAdvice:
    """Watches a replay's frames, and then gives notes for the user."""

    def __init__(self, camera: Camera, log: FlightLog | None, source: Kind) -> None:
        self._camera, self._log, self._source = camera, log, source
        self._lens, self._level, self._gimbal = camera.lens is not None, False, False
        self._zeros = False  # a gimbal that states only zeros
        self.headings: Counter[str] = Counter()  # frames on the map, by what stated their heading

    def see(self, frame: Frame, result: Result) -> None:
        """Note what a frame and its result state of the camera."""
        self._lens |= frame.lens is not None
        if (pose := result.pose) and result.unlocated not in (Unlocated.POSE, Unlocated.LOW):
            self._level |= pose.gimbal is None and (
                not pose.states_tilt or pose.mount == Mount(stabilised=True)
            )
            unlogged = self._log and self._log.unlogged_gimbal
            self._zeros |= bool(frame.pose and frame.pose.mount == Mount(stabilised=True) and not unlogged)
            self._gimbal |= pose.gimbal is not None
            if source := pose.heading_source:
                given = "option" if self._camera.heading is not None else self._log and "log"
                self.headings[given or source] += 1

    def notes(self, alignment: Alignment, frames: int) -> list[str]:
        """Sentences on what was assumed, and on why so many of `frames` were unlocated."""
        notes, unlocated = list(self._log.notes) if self._log else [], alignment.unlocated
        notes += alignment.notes.values()
        for reason, count in unlocated.most_common():
            notes.append(f"{count} of {frames} frames are unlocated ({reason}): {self._remedy(reason)}.")
        if (
            not (self._lens or alignment.aligned) and Unlocated.LENS not in unlocated
        ):  # so that one more try is enough
            notes.append(f"No lens is known either: {self._remedy(Unlocated.LENS)}.")
        # A recording states the mounting that it was flown with, the default one included.
        assumed = self._level and alignment.aligned < frames / 2
        if assumed and self._camera.mount == STRAIGHT_DOWN and self._source != "recording":
            where = f" in {self._log.path.name}" if self._log else ""
            fact = "The gimbal states only zeros" if self._zeros else f"No camera angle is stated{where}"
            notes.append(f"{fact}, so the camera was taken to look straight down. If not, give --pitch.")
        if self._gimbal and self._camera.mount != STRAIGHT_DOWN:
            notes.append(
                "The gimbal's own angles are stated, and were used in place of --pitch, --yaw and --roll."
                + " If the camera is not on it, give --no-gimbal." * bool(self._log)
            )
        return notes

    def _remedy(self, reason: Unlocated) -> str:
        if reason is not Unlocated.POSE:
            return _REMEDIES[reason]
        if self._log is None:
            subtitles = ", or put the DJI .srt of the same name beside the video" * (self._source == "video")
            return f"give the flight's log with --log and --time-offset{subtitles}"
        if "position" in self._log.lacks:
            return f"{self._log.path.name} holds none, so give another log with --log"
        return "the log does not cover them; check --time-offset"
