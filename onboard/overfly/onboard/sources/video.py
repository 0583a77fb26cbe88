"""A video file."""

import re
from collections.abc import Generator, Iterator
from pathlib import Path

import av

from overfly.onboard.frame import Frame
from overfly.onboard.sources.decoder import Decoder, open_file
from overfly.onboard.sources.planes import frame_of
from overfly.onboard.sources.source import Source, SourceError

_USUAL_RATE = 30.0
_LOCATION = re.compile(r"([-+]\d{1,2}\.\d+)([-+]\d{1,3}\.\d+)")  # ISO 6709


class VideoFile(Source):
    """`Frame.time` is seconds from the start of the video, as in its subtitles."""

    kind = "video"

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        remedy = "Expected a video such as MP4, MOV or MKV, or a folder of photos."
        try:
            self._container = open_file(path)
        except av.FFmpegError as error:
            raise SourceError(
                f"Cannot open {path} as a video: {error.strerror}. {remedy} "
                "An MP4 whose recording was cut short must be repaired first."
            ) from error
        stream = self._container.streams.best("video")
        # FFmpeg would also render a text file as pictures of a terminal.
        if not isinstance(stream, av.VideoStream) or self._container.format.name in ("tty", "bin"):
            raise SourceError(f"{path} holds no video. {remedy}")
        if stream.codec_context is None:
            raise SourceError(f"{path} is in a codec that FFmpeg cannot decode. Convert it to H.264.")
        self._stream = stream
        tags = self._container.metadata
        if place := _LOCATION.match(tags.get("location") or tags.get("LOCATION", "")):
            self.location = float(place[1]), float(place[2])
        self.frame_rate = float(stream.average_rate or stream.guessed_rate or _USUAL_RATE)
        self._tick = float(stream.time_base or 0)
        self._start = (stream.start_time or 0) * self._tick
        self._duration = self._stated_duration()
        self.duration = self._duration or None
        self.total = stream.frames or round(self._duration * self.frame_rate) or None

    def _stated_duration(self) -> float:
        if self._stream.duration:
            return self._stream.duration * self._tick
        try:  # Matroska keeps the end of each stream in a tag
            hours, minutes, seconds = map(float, self._stream.metadata["DURATION"].split(":"))
        except (KeyError, ValueError):
            return 0.0
        return hours * 3600 + minutes * 60 + seconds - self._start

    def _frames(self) -> Generator[Frame, None, None]:
        decoder = Decoder(self._stream)
        packets, reached, index = 0, 0.0, -1
        timed = self._container.format.name != "avi"  # which stamps in the order of decoding
        with self._container:
            for packet in self._packets():
                if packet.size and not packet.is_discard:
                    packets += 1
                    if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                        length = (packet.duration or 0) * self._tick or 1 / self.frame_rate
                        reached = max(reached, stamp * self._tick - self._start + length)
                for picture in decoder.decode(packet):
                    index += 1
                    stamped = timed and picture.pts is not None
                    time = (
                        (picture.pts or 0) * self._tick - self._start if stamped else index / self.frame_rate
                    )
                    if decoder.damaged:
                        index = max(index, round(time * self.frame_rate))
                        self.failed = index - self.read
                    yield frame_of(picture, time, index)
                if decoder.damaged and self.problem is None:
                    self._report(f"{self.name} is damaged after frame {self.read}; skipping what is unsound.")
                if self._stopping.is_set():
                    return
        self.failed = max(self.failed, packets - self.read) if decoder.damaged else self.failed
        missing = round((self._duration - reached) * self.frame_rate)
        # Stated durations are a frame or two out, and other formats only estimate theirs.
        if missing > 2 and self._container.format.name.startswith(("mov", "matroska", "avi")):
            self.failed = max(missing, (self.total or 0) - self.read)
            self._report(
                f"{self.name} ends after {reached:.1f} of its {self._duration:.1f} s. Copy it again."
            )
        self.failed = max(self.failed, int(self.problem is not None))  # how many, the file may not say
        if not self.read:
            reason = self.problem or "Copy it again from the camera."
            raise SourceError(f"No frame of {self.name} could be used. {reason}")

    def _packets(self) -> Iterator[av.Packet]:
        try:
            yield from self._container.demux(self._stream)
        except av.FFmpegError as error:
            self._report(f"{self.name} cannot be read past frame {self.read}: {error.strerror}.")
            flush = av.Packet()
            flush.stream = self._stream
            yield flush
