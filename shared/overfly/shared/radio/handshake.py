"""Proves both ends by the keys of `overfly pair`, and agrees on keys for one connection. All by libsodium.

the daemon's heartbeat   a random challenge
the station's call       the challenge and a new public key, boxed between the two paired keys
the daemon's answer      a new public key, boxed from the aircraft's key to the station's new one

The two new keys give the connection's own, so packet numbers can start from 1 each time. Nothing needs a
clock or is stored, and a recording is of no use later, even to someone who then gets the key files.
"""

import secrets
from contextlib import suppress

from nacl import bindings
from nacl.exceptions import CryptoError
from nacl.public import Box, PrivateKey, PublicKey
from nacl.secret import Aead
from zmq.utils import z85

from overfly.shared.link.keys import Keys

_NUMBER_BYTES, _CHALLENGE_BYTES = 3, 4
LAST_NUMBER = (1 << 8 * _NUMBER_BYTES) - 1
SEAL_BYTES = _NUMBER_BYTES + Aead.MACBYTES
CALL_BYTES = Box.NONCE_SIZE + Aead.MACBYTES + PublicKey.SIZE + _CHALLENGE_BYTES
_CHALLENGE_SECONDS = 30.0


class Cipher:
    """Seals and opens one connection's packets, with a key for each direction and their numbers as nonces."""

    def __init__(self, receiving: bytes, sending: bytes) -> None:
        self.sent = self.heard = 0  # the number of the latest packet each way
        self._receiving, self._sending = Aead(receiving), Aead(sending)

    def seal(self, plain: bytes) -> bytes:
        """The next packet. There can be none after LAST_NUMBER."""
        self.sent += 1
        number = self.sent.to_bytes(_NUMBER_BYTES)
        return number + self._sending.encrypt(plain, nonce=number.rjust(Aead.NONCE_SIZE, b"\0")).ciphertext

    def open(self, packet: bytes) -> bytes | None:
        """What a packet holds; None if it is another connection's, altered, or no newer than the last."""
        number, sealed = packet[:_NUMBER_BYTES], packet[_NUMBER_BYTES:]
        if len(packet) < SEAL_BYTES or int.from_bytes(number) <= self.heard:
            return None
        with suppress(CryptoError):
            plain = self._receiving.decrypt(sealed, nonce=number.rjust(Aead.NONCE_SIZE, b"\0"))
            self.heard = int.from_bytes(number)
            return plain
        return None


class Caller:
    """The station's side of one handshake."""

    def __init__(self, keys: Keys) -> None:
        aircraft = _public(next(iter(keys.trusted.values())))
        self._own = PrivateKey.generate()
        self._calls, self._answers = Box(_secret(keys), aircraft), Box(self._own, aircraft)

    def call(self, challenge: int) -> bytes:
        """A call that is good for one answer. Make another if none comes."""
        return self._calls.encrypt(bytes(self._own.public_key) + challenge.to_bytes(_CHALLENGE_BYTES))

    def accept(self, answer: bytes) -> Cipher | None:
        """The connection's cipher, if this is our aircraft's answer to one of our calls."""
        with suppress(CryptoError):
            ours, theirs = (bytes(self._own.public_key), bytes(self._own)), self._answers.decrypt(answer)
            return Cipher(*bindings.crypto_kx_client_session_keys(*ours, theirs))
        return None


class Answerer:
    """The aircraft's side of every handshake."""

    def __init__(self, keys: Keys) -> None:
        self.refused = 0  # calls by a key that is not on the allow-list
        self._secret = _secret(keys)
        self._stations = [Box(self._secret, _public(key)) for key in keys.trusted.values()]
        self._calls: dict[int, set[bytes]] = {}  # those admitted, for this challenge and the one before
        self._renew_at = 0.0

    def challenge(self, now: float) -> int:
        """What a call must quote. It is never 0."""
        if not self._calls or now >= self._renew_at:
            self._renew_at = now + _CHALLENGE_SECONDS
            fresh = 1 + secrets.randbelow((1 << 8 * _CHALLENGE_BYTES) - 1)
            self._calls = dict(list(self._calls.items())[-1:]) | {fresh: set()}
        return next(reversed(self._calls))

    def admit(self, call: bytes) -> bytes | None:
        """The caller's new public key, if a paired station made this call lately and it is no replay."""
        if len(call) != CALL_BYTES:
            return None
        for station in self._stations:
            with suppress(CryptoError):
                plain = station.decrypt(call)
                admitted = self._calls.get(int.from_bytes(plain[PublicKey.SIZE :]))
                if admitted is None or call in admitted:
                    return None
                admitted.add(call)
                return plain[: PublicKey.SIZE]
        self.refused += 1
        return None

    def answer(self, caller: bytes) -> tuple[bytes, Cipher]:
        """The answer to an admitted caller, and the connection's cipher."""
        public, secret = bindings.crypto_kx_keypair()
        cipher = Cipher(*bindings.crypto_kx_server_session_keys(public, secret, caller))
        return Box(self._secret, PublicKey(caller)).encrypt(public), cipher


def _secret(keys: Keys) -> PrivateKey:
    return PrivateKey(z85.decode(keys.secret.encode()))


def _public(key: str) -> PublicKey:
    return PublicKey(z85.decode(key.encode()))
