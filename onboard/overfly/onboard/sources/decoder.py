"""Decoding that gives only sound pictures."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import av

if TYPE_CHECKING:
    from av.container import InputContainer
    from av.video.stream import VideoStream

MAX_PIXELS = 8192 * 8192
# For av.open: a tag that is not UTF-8 must not stop a video. PyAV 19 has dropped the option.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def open_file(path: Path) -> "InputContainer":
    """Open a video file. A playlist posing as one cannot reach the network."""
    return av.open(f"file:{path}", options={"protocol_whitelist": "file"}, **ANY_TAGS)


class Decoder:
    """After damage it skips to the next key frame: FFmpeg would paint over the gap with other ground."""

    def __init__(self, stream: "VideoStream") -> None:
        self._codec = stream.codec_context
        self._codec.options = {"err_detect": "explode", "max_pixels": str(MAX_PIXELS)}
        self.damaged = False  # at any time so far
        self.skipping = False

    def decode(self, packet: "av.Packet") -> list[av.VideoFrame]:
        try:
            pictures = self._codec.decode(packet)
        except av.FFmpegError:
            self.damaged = self.skipping = True
            return []
        sound = []
        for picture in pictures:
            if picture.is_corrupt:
                self.damaged = self.skipping = True
            elif picture.key_frame or not self.skipping:
                self.skipping = False
                sound.append(picture)
        return sound
