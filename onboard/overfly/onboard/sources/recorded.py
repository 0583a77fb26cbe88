"""The frames of a recorded flight."""

from collections.abc import Generator
from pathlib import Path

import msgspec

from overfly.onboard.frame import Frame
from overfly.onboard.recorder import Recording
from overfly.onboard.recorder.channels import CAMERA, Image
from overfly.onboard.sources.source import Source, SourceError
from overfly.shared.errors import FrameError
from overfly.shared.imaging.images import decode_image


class RecordedFrames(Source):
    """Each comes with the pose and lens it was flown with. `Frame.time` is seconds from the first."""

    kind = "recording"

    def __init__(self, path: Path) -> None:
        self.recording = Recording(path)
        super().__init__(str(self.recording.path))

    def _frames(self) -> Generator[Frame, None, None]:
        start, index = None, -1
        for record in self.recording.records({CAMERA}):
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
        if not self.read:
            raise SourceError(
                self.shortfall()
                or f"{self.name} holds no frames. Replay needs a flight recorded with [recorder] frame_rate "
                "above 0 and room on the card."
            )

    def shortfall(self) -> str | None:
        if not (damaged := self.recording.damaged):
            return super().shortfall()
        names = ", ".join(path.name for path in damaged[:3]) + (" and more" if len(damaged) > 3 else "")
        return f"{self.name}: read {self.read} frames; damaged parts of {names} were passed over."
