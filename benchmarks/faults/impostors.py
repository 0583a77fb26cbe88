"""Each end of the link, spoken to through a real socket by another that has gone wrong."""

import hashlib
import itertools
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random

import msgpack
import zmq
from benchmarks.faults.damage import spoil_bytes, spoil_value
from benchmarks.faults.rig import Rig, cap_memory
from msgspec.structs import replace
from tests.support.proxy import free_port
from tests.support.waiting import until

from overfly.shared.link.endpoint import Endpoint
from overfly.shared.link.keys import local_token
from overfly.shared.link.packets import (
    UPLOAD_PIECE_BYTES,
    Ack,
    Hello,
    Packet,
    Receipt,
    Upload,
    Welcome,
    prove,
)
from overfly.shared.messages import MAX_MESSAGE_BYTES, TOPICS, Cursor, Status, encode
from overfly.station import Link, Subscriber
from overfly.station.client.connection import Connection
from overfly.station.client.lines import as_json_line, as_text
from overfly.station.client.network import ZmqCarrier


def _spoil(data: bytes, draw: Random) -> bytes:
    return (
        spoil_bytes(data, draw)
        if draw.random() < 0.35
        else msgpack.packb(spoil_value(msgpack.unpackb(data), draw))
    )


@contextmanager
def requests_to_the_aircraft(rig: Rig) -> Iterator[Callable[[Random], str]]:
    """After each bad request the daemon must answer a sound one; at the end it must still run its model."""
    endpoint, token, model = (
        f"tcp://127.0.0.1:{free_port()}",
        local_token(create=True),
        rig.model.read_bytes(),
    )
    where = Endpoint.parse(endpoint, listening=False)
    connections = [Connection(ZmqCarrier(where, None), list(TOPICS))]

    def attempt(draw: Random) -> str:
        stream = connections[0].stream or 0
        data = spoil_bytes(model, draw)[: min(UPLOAD_PIECE_BYTES, len(model) - 1)] or b"x"
        upload = Upload(stream, draw.randbytes(16), hashlib.sha256(data).digest(), len(data), data=data)
        upload = replace(upload, proof=prove(token, upload))
        hello = Hello(stream, list(TOPICS), {"map": Cursor("session", 5, 1)})
        request = encode(draw.choice((upload, upload, hello, Ack(stream, 3))))
        roll = draw.random()
        bad = request if roll < 0.1 else draw.randbytes(20_000) if roll < 0.11 else _spoil(request, draw)
        connections[0].carrier.send(bad)
        name = draw.randbytes(16)
        while daemon.poll() is None:
            asked = connections[0].stream
            connections[0].send(Upload(asked or 0, name, b"", 1))
            while not connections[0].broken and connections[0].stream == asked:
                if any(isinstance(r, Receipt) and r.upload == name for r in list(connections[0].poll(0.1))):
                    return "survived"
            if connections[0].broken:
                connections.pop().close()
                connections.append(Connection(ZmqCarrier(where, None), list(TOPICS)))
        raise AssertionError(f"the daemon exited with {daemon.returncode}: {rig.logged_faults('target')}")

    with Subscriber(endpoint) as bystander, rig.daemon("target", {"publish": endpoint}) as daemon:
        cap_memory(daemon.pid)
        until(lambda: "zones" in bystander.latest, 300)
        yield attempt
        connections.pop().close()
        frames = bystander.latest["status"].frames
        until(lambda: bystander.latest["status"].frames > frames and bystander.latest["status"].malformed)
        assert rig.model.read_bytes() == model, "a bad upload changed the model"
        assert not (failures := rig.stop("target", daemon)), failures


@contextmanager
def messages_to_the_ground(rig: Rig) -> Iterator[Callable[[Random], str]]:
    """After each bad message the subscriber must deliver a sound one, and all it delivers must print."""
    samples = msgpack.unpackb((rig.folder / "messages").read_bytes())
    markers, peer = itertools.count(1 << 40), [b""]
    bomb = _deflated(bytes(2 * MAX_MESSAGE_BYTES))

    def send(lane: str, data: bytes) -> None:
        aircraft.send_multipart([peer[0], encode(Packet(1, lane, 0.0, data))])

    def attempt(draw: Random) -> str:
        malformed, roll = subscriber.malformed, draw.random()
        if roll < 0.01:
            send("preview", bomb)
        elif roll < 0.15:
            packet = Packet(1, "preview", 0.0, _deflated(draw.choice(samples)))
            aircraft.send_multipart([peer[0], _spoil(encode(packet), draw)])
        else:
            send("zones", _deflated(_spoil(draw.choice(samples), draw))[: 1 << 16])
        marker = Status(version=1, session="a", sequence=next(markers), time=0.0, state="running")
        while True:
            send("status", _deflated(encode(marker)))
            while event := subscriber.receive(0.02):
                age = None if isinstance(event, Link) else subscriber.age(event)
                assert as_text(event, age).isprintable()
                assert as_json_line(event, age).isascii()
                if event == marker:
                    assert subscriber.map is not None
                    return "dropped" if subscriber.malformed > malformed else "accepted"
            while aircraft.poll(0):
                if (request := aircraft.recv()).startswith(b"\1@"):
                    peer[0] = request[1:]
                    aircraft.send_multipart([peer[0], encode(Welcome(1, "a", 0.0))])

    with zmq.Context() as context, context.socket(zmq.XPUB) as aircraft:
        aircraft.linger, aircraft.xpub_verbose = 0, 1
        port = aircraft.bind_to_random_port("tcp://127.0.0.1")
        with Subscriber(f"tcp://127.0.0.1:{port}", topics=TOPICS) as subscriber:
            yield attempt


def _deflated(data: bytes) -> bytes:
    """Blocks that refer to nothing before them, so they fit anywhere in a lane."""
    deflate = zlib.compressobj(wbits=-15)
    return deflate.compress(data) + deflate.flush(zlib.Z_SYNC_FLUSH)
