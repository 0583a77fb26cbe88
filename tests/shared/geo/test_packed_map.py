import tracemalloc

import msgspec
import pytest
from tests.support.maps import dotted

from overfly.shared.geo.zone_map import PackedMap, ZoneMap
from overfly.shared.geo.zones import MapChanges


@pytest.fixture(scope="module")
def snapshot():
    return dotted(6400)


def bytes_held(make):
    tracemalloc.start()
    try:
        kept = make()  # noqa: F841 (counted while it lives)
        return tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


def test_a_copy_stays_as_it_was(snapshot):
    packed, plain = PackedMap.of(snapshot), ZoneMap.of(snapshot)
    copies, changes = (
        (packed.copy(), plain.copy()),
        MapChanges(revision=2, merged=((1, 6400),), withdrawn=(9,)),
    )
    packed.apply(changes)
    plain.apply(changes)
    assert packed == plain != copies[0] == copies[1] == ZoneMap.of(snapshot)
    assert [len(list(each.places(6400))) for each in (packed, plain, *copies)] == [2, 2, 1, 1]


def test_it_takes_a_fraction_of_the_memory_and_a_copy_next_to_none(snapshot):
    data = msgspec.msgpack.encode(snapshot)
    plain, packed = (
        bytes_held(lambda kind=kind: kind.of(msgspec.msgpack.decode(data, type=MapChanges)))[0]
        for kind in (ZoneMap, PackedMap)
    )
    assert packed < plain / 2
    assert bytes_held(PackedMap.of(snapshot).copy)[0] < plain / 20


@pytest.mark.parametrize("form", [msgspec.json, msgspec.msgpack])
def test_streamed_it_encodes_as_its_snapshot_without_being_unpacked_whole(snapshot, form):
    packed = PackedMap.of(snapshot)
    data = form.encode(packed.streamed(), enc_hook=next)
    assert data == form.encode(packed.snapshot())
    _, peak = bytes_held(lambda: form.encode(packed.streamed(), enc_hook=next))
    assert peak < 2 * len(data) < bytes_held(lambda: form.encode(packed.snapshot()))[1]
