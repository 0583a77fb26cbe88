"""Catching up, against a plain dict."""

import weakref
from unittest.mock import patch

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from overfly.onboard.link import sync_log as module
from overfly.onboard.link.state import MAX_THUMBNAILS, SharedState
from overfly.onboard.link.sync_log import SyncLog
from overfly.shared.geo.zone_map import PackedMap
from overfly.shared.geo.zones import PATCH, GroundZone, MapChanges, MapGrid, Patch
from overfly.shared.messages import Cursor, Thumbnail, decode
from overfly.station.mirror import Mirror

STEPS = st.one_of(
    st.tuples(st.just("put"), st.integers(0, 12), st.none() | st.integers(0, 3)),
    st.tuples(st.just("put"), st.integers(0, 12), st.none()),
    st.tuples(st.just("read"), st.integers(1, 20), st.none()),
    st.tuples(st.sampled_from(["put"] * 5 + ["clear"]), st.integers(0, 12), st.integers(0, 3)),
)


def read(log, held, cursor, size, sent):
    page = log.page(cursor, size, sent)
    assert page.cursor != cursor or not page.entries  # else a plain reader could miss a page unawares
    if page.after is None:
        held.clear()
    for key, value in page.entries:
        held.pop(key, None)
        if value is not None:
            held[key] = msgspec.msgpack.decode(value)
    return page


@given(st.lists(STEPS, min_size=30, max_size=120))
def test_a_reader_that_comes_and_goes_ends_with_the_same_items(steps):
    with patch.multiple(module, MAX_WITHDRAWALS=2, _SPARE=4):
        play(steps)


def play(steps):
    urgent, sent = [{("new", 3): 3, ("new", 9): 9}, {("seen", 9): 4}], {}
    log, truth, held, cursor = SyncLog("a", lambda: urgent), {}, {}, None
    for step, number, value in steps:
        if step == "put":
            log.put(number, value)
            truth = {k: v for k, v in (truth | {number: value}).items() if v is not None}
        elif step == "clear":
            log.clear()
            truth = {}
        else:
            sent = sent if number % 5 else {}  # a new connection
            page = read(log, held, cursor, number, sent)
            cursor = page.cursor
            assert not page.complete or held == truth
    for _ in range(20):
        cursor = read(log, held, cursor, 1, sent).cursor
    assert held == truth


def test_a_returning_reader_gets_each_change_once_and_a_stranger_gets_everything():
    log = SyncLog("a")
    for number in range(100):
        log.put(number, 0)
    cursor = log.head
    for value in range(1, 50):
        log.put(7, value)
    assert [key for key, _ in log.page(cursor, 1000, {}).entries] == [7]
    for stranger in (Cursor("b", 100, 0), Cursor("a", 10**6, 0)):
        page = log.page(stranger, 1000, {})
        assert (page.after, len(page.entries)) == (None, 100)


def test_overtaken_values_are_let_go():
    class Value:
        pass

    log, alive = SyncLog("a"), weakref.WeakSet()
    for number in range(5000):
        alive.add(value := Value())
        log.put(number % 400, value)
    assert 400 <= len(alive) < 600


def test_a_speck_that_merges_is_not_withdrawn_and_an_ended_zone_takes_its_thumbnail():
    state, zones = SharedState("a"), tuple(GroundZone(n, "water", 0, 0, 1, 50, 1, 1) for n in (1, 2, 3))
    state.change_map(
        MapChanges(revision=1, whole=True, grid=MapGrid(0, 0, 1), classes=("water",), zones=zones)
    )
    state.add_thumbnail(Thumbnail(2, 0, b"jpeg"))
    state.change_map(MapChanges(revision=2, merged=((9, 1), (2, 1)), withdrawn=(3,)))
    gone = {topic: log.page(None, 10**6, {}).withdrawn() for topic, (log, _) in state.logs.items()}
    assert (sorted(gone["map"]), gone["thumbnails"]) == ([2, 3], [2])


def test_a_map_that_is_handed_over_is_sent_to_its_farthest_corners():
    far = (1 << 25) - 1
    patches = tuple(Patch.of(x, y, bytes(PATCH * PATCH), ()) for x in (-far, 0, far) for y in (-far, -1, far))
    zones = tuple(GroundZone(number, "water", 0, 0, 1, 50, 1, 1) for number in (0, 1 << 53))
    whole = {"whole": True, "grid": MapGrid(0, 0, 1), "classes": ("water",)}
    changes, state, ground = (
        MapChanges(revision=1, zones=zones, patches=patches, **whole),
        SharedState("a"),
        Mirror(),
    )
    state.change_map(changes, PackedMap.of(changes))
    log, compose = state.logs["map"]
    ground.apply(decode(compose(log.page(None, 10**6, {}))))
    assert ground.map == PackedMap.of(changes)


def test_withdrawals_do_not_pile_up():
    log = SyncLog("a")
    for number in range(3 * module.MAX_WITHDRAWALS):
        log.put(number, 1)
        log.put(number, None)
    assert len(log.page(None, 10**9, {}).entries) <= module.MAX_WITHDRAWALS


def test_the_ground_keeps_thumbnails_that_the_aircraft_has_no_room_for():
    state, early, late = SharedState("a"), Mirror(), Mirror()
    log, compose = state.logs["thumbnails"]
    zones = tuple(GroundZone(number, "water", 0, 0, 1, 50, 1, 1) for number in range(MAX_THUMBNAILS + 5))
    state.change_map(
        MapChanges(revision=1, whole=True, grid=MapGrid(0, 0, 1), classes=("water",), zones=zones)
    )
    for zone in zones:
        state.add_thumbnail(Thumbnail(zone.id, 0, b"jpeg"))
        early.apply(decode(compose(log.page(early.cursors.get("thumbnails"), 10**6, {}))))
    late.apply(decode(compose(log.page(None, 10**6, {}))))
    assert list(early.thumbnails) == [zone.id for zone in zones]
    assert list(late.thumbnails) == [zone.id for zone in zones[5:]]


def test_a_withdrawal_and_an_urgent_item_overtake_a_backlog_once():
    log, held, sent = SyncLog("a", lambda: [{("new", 0): 99}]), {}, {}
    log.put(100, 1)
    cursor = read(log, held, None, 100, sent).cursor
    for number in range(100):
        log.put(number, bytes(40))
    log.put(100, None)
    sent.clear()
    cursor = read(log, held, cursor, 100, sent).cursor
    assert list(held) == [0, 99, 1]
    log.put(99, b"changed")
    read(log, held, cursor, 100, sent)
    assert held[99] == bytes(40)
