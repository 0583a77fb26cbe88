"""Video files and dated photos for tests."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base

_TAGS = {"bt601": 6, "bt709": 1, "bt2020": 9, None: 2}


def to_picture(bgr, pix_fmt="yuv420p", matrix="bt601", full_range=False):
    """Converted by FFmpeg, so that it owes nothing to our own colour arithmetic."""
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(bgr), "bgr24").reformat(
        format=pix_fmt,
        dst_colorspace={"bt709": "ITU709", "bt2020": "BT2020"}.get(matrix, "ITU601"),
        dst_color_range="JPEG" if full_range else "MPEG",
    )


def write_video(
    path,
    frames,
    *,
    rate=30,
    codec="libx264",
    pix_fmt="yuv420p",
    matrix="bt601",
    full_range=False,
    rotation=0,
    gop=30,
):
    options = {"movflags": "faststart"} if path.suffix.lower() == ".mp4" else {}
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate, options={"preset": "veryfast", "sc_threshold": "0"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt, stream.codec_context.gop_size = pix_fmt, gop
        stream.codec_context.thread_count = 1
        if pix_fmt.startswith("yuv"):
            stream.codec_context.colorspace = _TAGS[matrix]
            stream.codec_context.color_range = 2 if full_range else 1
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in frames:
            container.mux(stream.encode(to_picture(frame, pix_fmt, matrix, full_range)))
        container.mux(stream.encode())
    return path


def moving_frames(count, size=(96, 64)):
    ground = np.random.default_rng(0).integers(0, 256, (size[1], size[0] + count, 3), np.uint8)
    return [ground[:, shift : shift + size[0]] for shift in range(count)]


def packet_places(path):
    """The offset and size in the file of each frame's data."""
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


def write_photo(path, bgr, taken=None, zone=None):
    """`taken` is as in EXIF, with any fraction of a second after a full stop."""
    exif = Image.Exif()
    if taken:
        details = exif.get_ifd(IFD.Exif)
        details[Base.DateTimeOriginal], _, details[Base.SubsecTimeOriginal] = taken.partition(".")
        if zone:
            details[Base.OffsetTimeOriginal] = zone
    Image.fromarray(bgr[:, :, ::-1]).save(path, exif=exif, quality=95)
    return path


def write_subtitled(video, path, cues):
    """A copy of an MP4 with a subtitle track, a cue a second."""
    with av.open(str(video)) as source, av.open(str(path), "w") as container:
        pictures = container.add_stream_from_template(source.streams.video[0])
        track = container.add_mux_stream("mov_text")
        track.time_base = Fraction(1, 1000)
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = pictures
                container.mux(packet)
        for second, cue in enumerate(cues):
            packet = av.Packet(len(cue).to_bytes(2) + cue.encode())
            packet.stream, packet.time_base = track, Fraction(1)
            packet.pts, packet.dts, packet.duration = second, second, 1
            container.mux(packet)
