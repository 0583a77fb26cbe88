"""The preflight check: each part that a flight depends on, tried for real, with a remedy for each fault."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

import zmq

from overfly.onboard.config import Config
from overfly.onboard.daemon.assembly import autopilot_of, pipeline_of, subtitles_of, terrain_of
from overfly.onboard.daemon.model_store import UNTAUGHT, ModelStore
from overfly.onboard.daemon.precompile import ready_for_teaching
from overfly.onboard.daemon.status import REMEDIES, board_problem, temperature, throttling
from overfly.onboard.daemon.warmup import ready_recognizer
from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.geometry.view import Unlocated
from overfly.onboard.pose.autopilot import Autopilot
from overfly.onboard.recorder import check_disk
from overfly.onboard.sources import Source, SourceError, open_source
from overfly.shared.errors import OverflyError
from overfly.shared.geo import terrain_file
from overfly.shared.geo.pose import Pose
from overfly.shared.link.endpoint import LinkError
from overfly.shared.link.sockets import attach, new_socket
from overfly.shared.pixels import size_of, to_bgr
from overfly.shared.recognizer import Recognizer
from overfly.shared.verdict import RETRAIN, unrecognised_advice

Verdict: TypeAlias = tuple[Literal["ok", "warn", "fail"], str]

_ROOM_MB = 2000  # about half an hour at the default rate of frames
_CLOCK_ERROR = 0.05  # seconds: under a metre at survey speed


class Finding(NamedTuple):
    """One check's name, its verdict (ok, warn or fail), and what was found or should be done."""

    check: str
    verdict: str
    text: str


def first_frame(source: Source, wait: float) -> tuple[Frame, float | None]:
    """A copy of a source's first frame, and if it is live its age. Raises SourceError after `wait` s."""
    give_up = threading.Timer(wait, source.stop)
    give_up.start()
    try:
        for frame in source:
            age = time.monotonic() - frame.time if source.live else None
            return replace(frame, pixels=to_bgr(frame.pixels).copy()), age
    finally:
        give_up.cancel()
    remedy = f"{source.name} gave no frame in {wait:g} s. Check its cable or address."
    raise SourceError(f"{source.problem or remedy} A running daemon holds its camera.")


class Preflight:
    """Iterating runs each check on a configuration, and yields its Finding."""

    def __init__(self, config: Config, wait: float) -> None:
        """`wait` is how long the camera and the autopilot each have to answer."""
        self._config, self._wait = config, wait
        self._recognizer: Recognizer | None = None
        self._untaught = False
        self._frame: Frame | None = None
        self._frame_age: float | None = None  # of a live one, when it was handed over
        self._autopilot: Autopilot | None = None

    def __iter__(self) -> Iterator[Finding]:
        checks: tuple[Callable[[], Verdict], ...] = (
            self.model,
            *([self.scenes] if self._config.scenes.model else []),
            *(self.camera, self.pose, self.clock, self.view),
            *([self.terrain] if self._config.map.terrain else []),
            *(self.disk, self.keys, self.board),
        )
        try:
            for check in checks:
                try:
                    yield Finding(check.__name__, *check())
                except (OverflyError, OSError) as error:
                    yield Finding(check.__name__, "fail", str(error))
        finally:
            if self._autopilot:
                self._autopilot.__exit__()

    def model(self) -> Verdict:
        """The model loads and runs, and its folder can take a pushed one."""
        store = ModelStore(self._config.required("model"))
        takes_pushes = self._config.link.uploads and os.access(store.path.parent, os.W_OK)
        if (model := store.load_if_any(self._config.untaught)) is None:
            ready_for_teaching()
            if not takes_pushes:
                return ("fail", f"No model is at {store.path}, and none can be pushed. See [link] uploads.")
            self._untaught = True
            return "warn", UNTAUGHT
        self._recognizer = ready_recognizer(model, self._config.threads)
        if store.problem:
            return "warn", store.problem
        if self._config.link.uploads and not takes_pushes:
            return "warn", f"`overfly push` cannot write to {store.path.parent}. Keep the model elsewhere."
        finds = f"Finds {', '.join(model.interest)} in tiles of {model.tile} px."
        return ("warn", f"{finds} {RETRAIN}") if model.outdated else ("ok", finds)

    def scenes(self) -> Verdict:
        """The scene model loads and runs."""
        store = ModelStore(self._config.scenes.model or "", scenes=True)
        model = ready_recognizer(store.load(), 1).model
        return ("warn", store.problem) if store.problem else ("ok", f"Looks for {', '.join(model.interest)}.")

    def camera(self) -> Verdict:
        """The source gives a frame in time."""
        with open_source(self._config.required("source"), self._config.camera) as source:
            frame, self._frame_age = first_frame(source, self._wait)
            subtitles = subtitles_of(source)
        self._frame = subtitles.attach(frame) if subtitles else frame
        return "ok", "{} gives frames of {} × {}.".format(source.name, *size_of(frame.pixels))

    def pose(self) -> Verdict:
        """The autopilot, or else the frame, gives a position and an attitude."""
        if not self._config.autopilot.connection:
            if self._frame and self._frame.pose:
                return "ok", "The frames record their own position."
            return "warn", "Zones will be unlocated, and there will be no map. Set [autopilot] connection."
        self._autopilot = autopilot = autopilot_of(self._config).__enter__()
        deadline = time.monotonic() + self._wait
        while (
            (health := autopilot.health()).problem or health.clock_error is None or not health.position_rate
        ):
            if time.monotonic() > deadline:
                break
            time.sleep(0.05)
        if health.problem:
            return "warn" if health.state == "slow" else "fail", health.problem
        return "ok", f"Autopilot {health.system} gives {health.position_rate or 0:.0f} positions a second."

    def clock(self) -> Verdict:
        """Frames are stamped sensibly, and the autopilot's clock is known."""
        latency = self._config.camera.latency or 0.0
        if self._frame_age is not None and not -0.1 <= self._frame_age - latency <= 2:
            return "fail", (
                f"A frame was stamped {self._frame_age:.1f} s before it arrived; expected a fraction of a "
                "second. Check the camera's driver, and [camera] latency."
            )
        if not self._autopilot:
            return "ok", "There is no autopilot, so there is no clock to compare."
        error, utc = self._autopilot.health().clock_error, self._autopilot.utc_at(time.monotonic())
        if error is None:
            return "warn", (
                "The autopilot does not answer TIMESYNC. Check the wire to its RX pin, and that the port "
                "takes unsigned messages."
            )
        if error > _CLOCK_ERROR:
            return "warn", f"The autopilot's clock is known to only {error:.2f} s. Use a faster link to it."
        if utc is None:
            return (
                "warn",
                "The autopilot has no GPS time, so a power cut would start a fresh map. Wait for it.",
            )
        return "ok", f"Within {error * 1000:.1f} ms of the autopilot's; its GPS gives the date."

    def view(self) -> Verdict:
        """One frame through the whole pipeline."""
        if not (self._frame and (self._recognizer or self._untaught)):
            return "warn", "Not tried, since it needs both the model and the camera."
        # In flight the pictures can supply a lens or a height, if they are aligned.
        lacking: Literal["warn", "fail"] = "warn" if self._config.map.check_heading else "fail"
        with pipeline_of(self._config, self._recognizer, None) as pipeline:
            if self._autopilot and not (pipeline.camera.lens or self._frame.lens):
                return lacking, REMEDIES[Unlocated.LENS]
            result = pipeline.classify(replace(self._frame, pose=self._pose_now()))
        if result.unlocated in REMEDIES:
            return lacking, REMEDIES[result.unlocated]
        if result.unlocated is Unlocated.HORIZON:
            return "warn", "The camera sees no ground. Check the gimbal, and mount under [view]."
        if self._untaught:
            return "ok", f"The frame is not classified; {result.unlocated or 'it can be placed on the map'}."
        unknown = f"{result.grid.unrecognised:.0%} of the frame is unknown"
        advice = unrecognised_advice(result.grid.unrecognised, self._config.best_guess)
        if advice and result.unlocated is not Unlocated.LOW:
            return "warn", f"{unknown}. Is the lens cap off? {advice}"
        return "ok", f"{unknown}; {result.unlocated or 'it can be placed on the map'}."

    def terrain(self) -> Verdict:
        """The terrain file is sound, and the aircraft stands on it."""
        terrain, pose = terrain_of(self._config), self._pose_now()
        assert terrain
        found = terrain_file.describe(terrain)
        if pose and not terrain_file.covers(terrain, pose.longitude, pose.latitude):
            return "warn", f"The aircraft is outside it. Give this site's terrain; this one is {found}"
        return "ok", found

    def _pose_now(self) -> Pose | None:
        if self._autopilot:
            return self._autopilot.at(time.monotonic() - 0.1)
        return self._frame.pose if self._frame else None

    def disk(self) -> Verdict:
        """The recorder can write, and has room."""
        health = check_disk(self._config.recorder)
        if health.state == "off":
            return "warn", "Nothing will be recorded. Set enabled = true under [recorder]."
        if health.problem:
            return "fail", health.problem
        room = health.free_mb - self._config.recorder.keep_free_mb
        if quota := self._config.recorder.quota_mb:
            room = min(room, quota - health.used_mb)
        found = f"{room:.0f} MB for recordings in {self._config.recorder.path}."
        if room < _ROOM_MB and not self._config.recorder.delete_oldest:
            return "warn", f"Only {found} Move earlier flights off the card."
        return "ok", found

    def keys(self) -> Verdict:
        """The keys load, and the port is free."""
        endpoint, keys = self._config.link.resolve()
        if endpoint.listening:
            with zmq.Context() as context, new_socket(context, zmq.XPUB, keys, 0) as socket:
                try:
                    attach(socket, endpoint)
                except LinkError as error:
                    return "fail", str(error)
        if keys is None:
            return "warn", (
                f"Only this machine can reach {endpoint.address}. For a ground station, set publish or "
                "dial under [link], with keys from `overfly pair`."
            )
        return "ok", f"{endpoint.address} accepts these stations' keys: {', '.join(keys.trusted)}."

    def board(self) -> Verdict:
        """The board is neither hot nor short of voltage."""
        degrees = temperature()
        if problem := board_problem(degrees, throttling()):
            return "warn", problem
        return (
            "ok",
            "This computer does not report its temperature." if degrees is None else f"{degrees:.0f} °C.",
        )
