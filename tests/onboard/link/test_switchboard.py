"""Pacing, on a link of simulated time."""

import random
import struct
import zlib
from collections import defaultdict, deque

import msgspec
import pytest

from overfly.onboard.link.state import SharedState
from overfly.onboard.link.switchboard import MAX_PEERS, Switchboard
from overfly.shared.link.packets import Ack, Hello, Packet, Reply
from overfly.shared.messages import TOPICS, encode

SIZES = {"status": 100, "zones": 1000, "preview": 20_000}  # of bytes that do not compress
EVERY = {"status": 60, "zones": 2, "preview": 60}  # sixtieths of a second


def fly(seconds, *, rate=None, delay=0.05, max_rate=None, budget=None):
    """Each topic's ages on arrival, and the bytes a second that were sent."""
    queue, now, free_at, draw = deque(), 0.0, 0.0, random.Random(0)
    ages, lanes, packets = defaultdict(list), defaultdict(lambda: [zlib.decompressobj(-15), b""]), 0

    def send(topic, body):
        nonlocal free_at
        free_at = max(free_at, now) + ((len(topic) + len(body) + 120) / rate if rate else 0)
        queue.append((free_at + delay, msgspec.msgpack.decode(body, type=Reply)))

    board = Switchboard("a", send, SharedState("a").logs, None, max_rate, budget)
    board.receive(b"\1@12345678", now)
    for tick in range(60 * seconds):
        now = tick / 60
        while queue and queue[0][0] <= now:
            reply = queue.popleft()[1]
            if not isinstance(reply, Packet):
                board.receive(encode(Hello(reply.stream, list(SIZES))), now)
                continue
            lane, packets = lanes[reply.lane], packets + 1
            lane[1] += lane[0].decompress(reply.data)
            if not reply.more:
                ages[reply.lane].append(now - struct.unpack_from("d", lane[1])[0])
                lane[1] = b""
            board.receive(encode(Ack(reply.stream, packets)), now)
        for topic, size in SIZES.items():
            if tick % EVERY[topic] == 0:
                board.offer(topic, struct.pack("d", now) + draw.randbytes(size), now)
        board.expire(now)
        while board.step(now):
            pass
    return ages, board.bytes_sent / seconds


def test_a_fast_link_carries_everything():
    ages, _ = fly(20)
    assert len(ages["zones"]) >= 597
    assert len(ages["preview"]) >= 19
    assert max(ages["zones"][100:]) < 0.1


@pytest.mark.parametrize("rate", [2000, 8000])
def test_a_slow_link_stays_fresh_and_full_with_zones_before_previews(rate):
    ages, sent = fly(120, rate=rate)
    assert max(ages["zones"] + ages["status"]) < 4
    assert len(ages["status"]) > 100
    assert sent > 0.7 * rate
    assert len(ages["preview"]) * SIZES["preview"] < 0.1 * len(ages["zones"]) * SIZES["zones"]


def test_previews_take_what_zones_leave_without_holding_them_up():
    ages, _ = fly(60, rate=2000, budget=2000)
    assert 1 <= len(ages["preview"]) < 5
    assert max(ages["zones"]) < 4


@pytest.mark.parametrize("cap", [1000, 10_000])
def test_the_cap_holds_and_is_used(cap):
    ages, sent = fly(60, max_rate=cap)
    assert 0.6 * cap < sent <= cap
    assert max(ages["zones"]) < 4


def test_the_budget_thins_zones():
    ages, _ = fly(60, budget=2000)
    assert len(ages["zones"]) * SIZES["zones"] / 60 == pytest.approx(2000 * TOPICS["zones"].share, rel=0.2)


def test_silent_peers_make_room_and_rubbish_is_counted():
    board = Switchboard("a", lambda *_: None, SharedState("a").logs, None, None, None)
    for number in range(MAX_PEERS + 5):
        board.receive(b"\1@%08d" % number, 0.0)
    assert len(board.peers) == MAX_PEERS
    board.expire(60.0)
    assert not board.peers
    for rubbish in (b"", b"\xc1", b"\x91" * 5000, encode({"type": "ack", "stream": 1, "packets": -1})):
        board.receive(rubbish, 60.0)
    assert board.malformed == 4
