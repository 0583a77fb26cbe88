"""The allow-list. Without an answer to ZAP (RFC 27), CURVE admits all who know the aircraft's public key."""

import zmq
from zmq.utils import z85

from overfly.shared.link.keys import Keys


class Gate:
    def __init__(self, context: zmq.Context, keys: Keys) -> None:
        self.refused = 0
        self._allowed = {z85.decode(key.encode()) for key in keys.trusted.values()}
        self.socket = context.socket(zmq.REP)
        self.socket.linger = 0
        self.socket.bind("inproc://zeromq.zap.01")

    def answer(self) -> None:
        version, request, _domain, _address, _identity, mechanism, *key = self.socket.recv_multipart()
        allowed = mechanism == b"CURVE" and key[0] in self._allowed
        self.refused += not allowed
        self.socket.send_multipart([version, request, b"200" if allowed else b"400", b"", b"", b""])
