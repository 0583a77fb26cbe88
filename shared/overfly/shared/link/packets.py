"""The messages of a paced stream, which one subscriber receives at the speed of its own link.

It subscribes to "@" and a random name     the daemon answers Welcome
Hello: its topics, and the map it holds    Packets: pieces of compressed messages
an Ack for what has arrived                more Packets, as fast as the link carries them
Upload: a piece of a model                 Receipt
Fetch: a frame at full size                Packets in the lane "frame": FramePieces
"""

import hmac
from typing import Annotated, Literal, TypeAlias

import msgspec

from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Pose
from overfly.shared.messages import VERSION, Cursor, Topic

PRIVATE = b"@"
NAME_BYTES = 9  # of a private topic
MAX_PACKET_BYTES = 1 << 16  # of data in one packet
MAX_REQUEST_BYTES = 1 << 13  # of anything sent to the daemon
UPLOAD_PIECE_BYTES = 1 << 12
RADIO_BUDGET = 1000.0  # bytes a second each way, at most, of a telemetry radio
FRAME = Topic("frame", rate=None, priority=2, queue=1)  # a lane that only a Fetch opens
MAX_FRAME_BYTES = 1 << 26

Count: TypeAlias = Annotated[int, msgspec.Meta(ge=0)]
Digest: TypeAlias = Annotated[bytes, msgspec.Meta(max_length=32)]
Degrees: TypeAlias = Annotated[float, msgspec.Meta(ge=-360, le=360)]


class _Part(msgspec.Struct, tag=str.lower, omit_defaults=True):
    stream: int  # drawn anew for each connection, so that leftovers of an earlier one are ignored


class Welcome(_Part, omit_defaults=False):
    """Daemon to subscriber: the answer to Hello, which starts a new stream."""

    session: str
    sent: float  # the daemon's clock
    version: int = VERSION


class Packet(_Part):
    """Daemon to subscriber: one compressed message of a topic, or a part of one."""

    lane: str  # the topic. Each lane is one raw deflate stream, flushed after every message
    sent: float
    data: bytes
    more: bool = False  # whether the message goes on in the lane's next packet


class Receipt(_Part):
    """Daemon to subscriber: how far the upload of a model has got."""

    upload: bytes
    state: Literal["receiving", "checking", "installed", "refused"]
    received: Count = 0
    text: str = ""  # why it was refused, or what is running now


class Hello(_Part):
    """Subscriber to daemon: asks for a stream of these topics."""

    topics: list[str]
    cursors: dict[str, Cursor] = {}  # how far it got with each topic that catches up


class Ack(_Part):
    """Subscriber to daemon: how many packets have arrived, by which the daemon paces the stream."""

    packets: Count  # received in this stream so far


class Upload(_Part):
    """Subscriber to daemon: a part of a model file. Without data, it asks how far the upload has got."""

    upload: Digest  # a random name, under which it resumes after a lost connection
    sha256: Digest
    size: Count  # 0 asks for the previous model back
    offset: Count = 0
    data: bytes = b""
    proof: Digest = b""  # needed only where there are no keys


class Fetch(_Part):
    """Subscriber to daemon: asks for a FullFrame, in place of any that it asked for before."""

    fetch: Digest  # a random name, under which it resumes after a lost connection; empty to ask for none
    place: tuple[Degrees, Degrees] | None = None  # a longitude and latitude to show; None for the latest
    sha256: Digest = b""  # of what it holds the first `offset` bytes of
    offset: Count = 0


class FramePiece(msgspec.Struct, omit_defaults=True):
    """A message of the lane FRAME: a part of an encoded FullFrame, or why there is none."""

    fetch: Digest
    sha256: Digest = b""
    size: Annotated[int, msgspec.Meta(ge=0, le=MAX_FRAME_BYTES)] = 0
    offset: Count = 0
    data: bytes = b""
    refusal: str = ""


class FullFrame(msgspec.Struct, frozen=True, kw_only=True):
    """A frame at the size at which it was classified, with what it was flown with."""

    jpeg: bytes
    frame: Count
    name: str | None = None
    pose: Pose | None = None
    lens: Lens | None = None
    ground_resolution: Annotated[float, msgspec.Meta(gt=0, le=1e5)] | None = None  # as solved, if it was
    orientation: Annotated[int, msgspec.Meta(ge=1, le=8)] = 1
    scale: Annotated[float, msgspec.Meta(ge=0.01, le=100)] | None = None  # if one is set for the flight


Reply: TypeAlias = Welcome | Packet | Receipt
Request: TypeAlias = Hello | Ack | Upload | Fetch


def prove(token: bytes, upload: Upload) -> bytes:
    """A proof, for this upload, that the sender knows the local token. It does not reveal the token."""
    claim = msgspec.msgpack.encode([upload.stream, upload.upload, upload.sha256, upload.size])
    return hmac.digest(token, claim, "sha256")
