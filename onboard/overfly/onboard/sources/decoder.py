"""Decoding that gives only sound pictures."""

from typing import TYPE_CHECKING

import av

if TYPE_CHECKING:
    from av.video.stream import VideoStream

MAX_PIXELS = 8192 * 8192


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
