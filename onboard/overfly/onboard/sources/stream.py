"""A network stream: RTSP, or anything FFmpeg can read from a socket."""

import re
import threading
import time
from collections.abc import Generator

import av

from overfly.onboard.frame import Frame
from overfly.onboard.pose.clock import RemoteClock
from overfly.onboard.sources.decoder import ANY_TAGS, Decoder
from overfly.onboard.sources.live import OPENING, LiveSource
from overfly.onboard.sources.options import SourceOptions
from overfly.onboard.sources.planes import frame_of
from overfly.onboard.sources.source import SourceError

_FFMPEG_OPTIONS = {
    "rtsp_transport": "tcp",  # over UDP a busy moment loses packets, and with them a group of pictures
    "allowed_media_types": "video",
    # Frames wait while FFmpeg probes, so let it look at few bytes and microseconds.
    "formatprobesize": "8192",
    "analyzeduration": "200000",
    "fpsprobesize": "0",
}
_TIMED_FORMATS = {"rtsp", "rtp", "mpegts", "nut", "flv"}  # for bare pictures FFmpeg invents the times
_MOST_LAG = 5.0  # seconds behind the camera at which we drop the backlog by connecting again
# Seconds that a camera spends reading out, processing and encoding. RTCP would not tell: it ties the
# stream's stamps to the camera's own wall clock, which nothing ties to ours.
TYPICAL_LATENCY = 0.15


class Stream(LiveSource):
    """Frames from a network camera's URL."""

    kind = "stream"
    remedy = "Check the address and that the camera is on and reachable."

    def __init__(self, url: str, options: SourceOptions) -> None:
        super().__init__(without_secrets(url), options)
        self._url = url

    def _capture(self, given_up: threading.Event) -> Generator[Frame, None, None]:
        timeouts = (self.options.deadline + OPENING / 2, self.options.deadline)
        with av.open(self._url, options=_FFMPEG_OPTIONS, timeout=timeouts, **ANY_TAGS) as feed:
            if not feed.streams.video:
                raise SourceError("the stream holds no video")
            stream = feed.streams.video[0]
            timed = feed.format.name in _TIMED_FORMATS
            decoder, clock = Decoder(stream), RemoteClock()
            latency, error = self.options.delay(TYPICAL_LATENCY)
            for packet in feed.demux(stream):
                now = time.monotonic()
                if given_up.is_set() or self._stopping.is_set():
                    return
                if timed and packet.pts is not None:
                    clock.heard(float(packet.pts * packet.time_base), now)
                pictures = decoder.decode(packet)
                self.failed += decoder.skipping
                for picture in pictures:
                    taken = now
                    if timed and (stamp := picture.time) is not None:
                        taken = min(now, stamp + clock.offset)
                    if now - taken > _MOST_LAG:
                        raise SourceError(f"it fell {now - taken:.0f} s behind; lower its size or frame rate")
                    yield frame_of(picture, taken - latency, next(self._indices), error)

    def _describe(self, error: Exception) -> str:
        if isinstance(error, av.ExitError):  # how PyAV's timeouts surface
            error = TimeoutError()
        return super()._describe(error).replace(self._url, self.name)


def without_secrets(url: str) -> str:
    """The address without its login or query, where cameras take passwords."""
    return re.sub(r"//.*@", "//", url).partition("?")[0]
