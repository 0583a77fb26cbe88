"""The frames of a recorded flight."""

import math
from collections.abc import Generator
from pathlib import Path

import msgspec

from overfly.onboard.frame import Frame
from overfly.onboard.recorder import Recording
from overfly.onboard.recorder.channels import CAMERA, Image
from overfly.onboard.recorder.lock import FlightLock
from overfly.onboard.recorder.statuses import StatusEvidence
from overfly.onboard.sources.source import FrameTime, Source, SourceError
from overfly.shared.errors import FrameError
from overfly.shared.imaging.images import decode_image
from overfly.shared.messages import MALFORMED


class RecordedFrames(Source):
    """Each comes with the pose and lens it was flown with. `Frame.time` is seconds from the first."""

    kind = "recording"

    def __init__(self, path: Path) -> None:
        self.recording = Recording(path)
        super().__init__(str(self.recording.path))
        self._statuses = StatusEvidence(self.recording)
        self._unstated: list[str] = []  # known only at the end
        self._lock = FlightLock(self.recording.path if self.recording.path.is_dir() else path.parent)

    def close(self) -> None:
        super().close()
        self._lock.release()

    def _frames(self) -> Generator[Frame, None, None]:
        start, index = None, -1
        for record in self.recording.records({CAMERA, "status"}):
            self._statuses.see(record)
            if record.topic != CAMERA:
                continue
            index += 1
            try:
                image = msgspec.json.decode(record.data, type=Image)
                pixels = decode_image(image.data, f"Frame {index}")
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, FrameError) as error:
                self.failed += 1
                self._report(f"{self.name}: skipped frame {index}: {error}")
                continue
            shot = image.capture
            start = shot.time if start is None else start
            shot = msgspec.structs.replace(shot, time=shot.time - start, index=index)
            yield Frame(pixels, **msgspec.structs.asdict(shot))
        self._unstated = self._statuses.gaps()
        if not self.read:
            raise SourceError(
                self.shortfall()
                or f"{self.name} holds no frames. Replay needs a flight recorded with [recorder] frame_rate "
                "above 0 and room on the card."
            )

    def stamps(self) -> list[FrameTime]:
        stamps, start = [], None
        for record in self.recording.records({CAMERA}):
            try:
                shot = msgspec.json.decode(record.data, type=Image).capture
            except MALFORMED:
                stamps.append(FrameTime(math.nan))  # it keeps its index
                continue
            start = shot.time if start is None else start
            stamps.append(
                FrameTime(shot.time - start, shot.utc if shot.pose else None)
            )  # else by the Pi's own clock
        return stamps

    def shortfall(self) -> str | None:
        if not (gaps := [*self.recording.gaps, *self._unstated]):
            return super().shortfall()
        return " ".join([super().shortfall() or f"{self.name}: read {self.read} frames.", *gaps])
