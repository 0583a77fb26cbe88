import random
import struct
import tracemalloc
import zlib
from contextlib import suppress

import pytest
import zstandard

from overfly.onboard.recorder import Recording, RecordingError
from overfly.onboard.recorder.segment import Segment
from overfly.onboard.sources import SourceError, open_source

WRITTEN = [("zones", float(second), b'{"second":%d}' % second) for second in range(1, 7)]


@pytest.fixture
def written(tmp_path):
    """A finished segment's path and bytes, and its size after each sync of two messages."""
    segment, sizes = Segment(tmp_path / "segment-0001.mcap"), []
    for topic, second, data in WRITTEN:
        segment.add(topic, int(second * 1e9), data)
        if second % 2 == 0:
            segment.sync()
            sizes.append(segment.size)
    segment.close()
    return segment.path, segment.path.read_bytes(), sizes


def read(path):
    with suppress(RecordingError):
        recording = Recording(path)
        return list(recording.records()), recording.damaged
    return [], []


@pytest.mark.parametrize("tail", [b"", bytes(4096)], ids=["cut", "zeros after the cut"])
def test_a_power_cut_at_any_byte_keeps_every_synced_record(written, tail):
    path, whole, sizes = written
    for length in range(len(whole) + 1):
        path.unlink()  # rewriting in place makes some file systems flush
        path.write_bytes(whole[:length] + tail)
        records, damaged = read(path)
        assert records == WRITTEN[: len(records)]
        assert len(records) >= 2 * sum(size <= length for size in sizes)
        assert not damaged


def test_any_altered_byte_gives_true_records_and_no_silent_loss(written):
    path, whole, _ = written
    dice = random.Random(0)
    for place in range(len(whole)):
        path.unlink()
        path.write_bytes(whole[:place] + bytes([whole[place] ^ dice.randrange(1, 256)]) + whole[place + 1 :])
        records, damaged = read(path)
        assert set(records) <= set(WRITTEN)
        assert records in (WRITTEN, []) or damaged, place


def test_damage_in_one_chunk_spares_the_others(written):
    path, whole, sizes = written
    path.write_bytes(whole[: sizes[0] + 60] + b"\xff" * 5 + whole[sizes[0] + 65 :])
    assert read(path) == (WRITTEN[:2] + WRITTEN[4:], [path])


@pytest.mark.parametrize("claimed", [10, 2**27, 2**63])
def test_a_chunk_that_unpacks_to_far_more_is_not_unpacked(written, claimed):
    path, whole, sizes = written
    packer = zstandard.ZstdCompressor(1).compressobj()
    packed = b"".join(packer.compress(bytes(2**20)) for _ in range(128)) + packer.flush()
    body = struct.pack("<QQQII4sQ", 0, 0, claimed, zlib.crc32(b"x"), 4, b"zstd", len(packed)) + packed
    path.write_bytes(whole[: sizes[0]] + struct.pack("<BQ", 6, len(body)) + body + whole[sizes[0] :])
    tracemalloc.start()
    assert read(path) == (WRITTEN, [path])
    assert tracemalloc.get_traced_memory()[1] < 2**21
    tracemalloc.stop()


def test_a_newer_version_and_a_foreign_file_are_refused_by_name(written):
    path, whole, _ = written
    path.write_bytes(whole.replace(b"version\1\0\0\0001", b"version\1\0\0\0002"))
    with pytest.raises(RecordingError, match="version 2; expected 1"):
        Recording(path)
    path.write_bytes(b"just some text")
    with pytest.raises(RecordingError, match="not a recording"):
        Recording(path)


@pytest.mark.parametrize(
    "data",
    [
        b"\xff",
        b"[]",
        b"[" * 10**5,
        b'{"timestamp":{"sec":0,"nsec":0},"data":"AAAA","capture":{"time":0,"index":0}}',
    ],
    ids=["bytes", "list", "deep", "no JPEG"],
)
def test_a_malformed_frame_is_counted(tmp_path, data):
    segment = Segment(tmp_path / "segment-0001.mcap")
    segment.add("camera", 1, data)
    segment.close()
    with pytest.raises(SourceError, match="1 failed"):
        list(open_source(tmp_path))
