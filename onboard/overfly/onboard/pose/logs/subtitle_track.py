"""The subtitles that are stored inside a video file."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def track_cues(video: Path) -> Iterator[tuple[float, str]]:
    """The text of each cue, with its seconds from the start of the video. Damage ends them early."""
    import av

    from overfly.onboard.sources.decoder import open_file

    with suppress(av.FFmpegError), open_file(video) as container:
        tracks, picture = container.streams.subtitles, container.streams.best("video")
        if not tracks or not picture:
            return
        start = float((picture.start_time or 0) * (picture.time_base or 0))
        for stream in container.streams:
            if stream not in tracks:  # or the whole video would be read from the disk
                stream.discard = av.stream.Discard.all
        for packet in container.demux(tracks):
            data = bytes(packet)
            if container.format.name.startswith("mov"):  # the text follows its length, and styles follow it
                data = data[2 : 2 + int.from_bytes(data[:2])]
            if data and packet.pts is not None:
                yield float(packet.pts * packet.time_base) - start, data.decode(errors="replace") + "\n"
