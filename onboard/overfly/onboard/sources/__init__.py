"""Where frames come from. Each kind is imported only when it is opened, to spare the aircraft's memory."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from overfly.onboard.sources.options import SourceOptions
from overfly.onboard.sources.source import Source, SourceError, SourceHealth

if TYPE_CHECKING:
    from overfly.onboard.sources.photos import ScaleOf

__all__ = ["Source", "SourceError", "SourceHealth", "SourceOptions", "open_flight", "open_source"]

_SCHEMES = ("rtsp", "rtsps", "rtp", "tcp", "udp", "http", "https")
_EXPECTED = "a folder of photos, a video, a recording, picamera2, /dev/video0 or rtsp://HOST/PATH"


def open_source(
    spec: str | Path, options: SourceOptions | None = None, *, scale_of: "ScaleOf | None" = None
) -> Source:
    """A live source that is not there yet is no error: it keeps trying, and says so in its health.

    `scale_of` gives the scale at which a photo will be classified, so that it can be decoded smaller.
    """
    spec, options = str(spec), options or SourceOptions()
    if match := re.fullmatch(r"picamera2(?::(\d+))?", spec):
        from overfly.onboard.sources.picamera import PiCamera

        return PiCamera(int(match[1] or 0), options)
    if spec.startswith(("/dev/video", "/dev/v4l/")):
        from overfly.onboard.sources.v4l2 import V4l2Camera

        return V4l2Camera(spec, options)
    if match := re.match(r"(\w+)://", spec):
        from overfly.onboard.sources.stream import Stream

        if (scheme := match[1].lower()) not in _SCHEMES:
            raise SourceError(f"Cannot read a {scheme}:// source. Expected {_EXPECTED}.")
        return Stream(scheme + spec[len(scheme) :], options)
    return _open_files(Path(spec).expanduser(), scale_of)


def open_flight(path: Path, scale_of: "ScaleOf") -> Source:
    """Photos, a video or a recording, to be read to the end."""
    # A bare name could be taken for a camera's.
    source = open_source(path.absolute() if path.parent == Path() else path, scale_of=scale_of)
    if source.live:
        raise SourceError(
            f"{path} is a live camera; expected a recorded flight. Record one with `overfly run`."
        )
    return source


def _open_files(path: Path, scale_of: "ScaleOf | None") -> Source:
    from overfly.onboard.recorder.layout import is_recording
    from overfly.shared.imaging.images import is_image

    if not path.exists():
        raise SourceError(f"There is no {path}. Expected {_EXPECTED}.")
    if is_recording(path):
        from overfly.onboard.sources.recorded import RecordedFrames

        return RecordedFrames(path)
    if path.is_dir() or is_image(path.name):
        from overfly.onboard.sources.photos import PhotoFolder

        return PhotoFolder(path, scale_of)
    from overfly.onboard.sources.video import VideoFile

    return VideoFile(path)
