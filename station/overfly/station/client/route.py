"""Chooses the link to one daemon: the network while it works, and otherwise the radio."""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from overfly.shared.closing import Closing
from overfly.shared.link.endpoint import DEFAULT_ENDPOINT, Endpoint, LinkError, is_mavlink
from overfly.shared.link.keys import Keys, keys_for, required_keys
from overfly.shared.messages import Cursor
from overfly.station.client.connection import Carrier, Connection
from overfly.station.client.network import ZmqCarrier

_PROOF, _MOST_PROOF = 3, 48  # statuses in a row, by which the network shows that it is back
_BRIEF = 30.0  # seconds; a network that held for less must give twice the proof next time


class LinkRoute(Closing):
    """Holds one `connection` that asks for `topics`. Poll that, and call `renew` after each poll.

    Only one link carries the map at a time, and each resumes from `cursors`, so there is one map. The
    other arguments are those of `Subscriber`.
    """

    def __init__(
        self,
        endpoint: str | None,
        radio: str | None,
        keys: str | os.PathLike[str] | None,
        listen: bool,
        topics: list[str],
        cursors: Callable[[], dict[str, Cursor]] = dict,
    ) -> None:
        if endpoint and is_mavlink(endpoint) and not radio:
            endpoint, radio = None, endpoint
        if radio and listen and not endpoint:
            raise LinkError("--listen needs an endpoint to listen on, such as 'tcp://*:5555'. Give one.")
        self._topics, self._cursors = topics, cursors
        self._trial: Connection | None = None  # of the network, while the radio is in use
        self._statuses, self._proof, self._network_since = 0, _PROOF, -math.inf
        self._malformed = 0
        self._endpoint: Endpoint | None = None
        self._radio: Callable[[], Carrier] | None = None
        self._keys: Keys | None
        if endpoint or not radio:
            self._endpoint = Endpoint.parse(endpoint or DEFAULT_ENDPOINT, listening=listen)
        if radio:
            from overfly.station.client.radio import RadioCarrier, opener

            open_port, self._keys = opener(radio), required_keys("Anyone can hear a radio", "ground", keys)
            self._radio = partial(RadioCarrier, open_port, self._keys)
            self._trial = Connection(self._network(), []) if self._endpoint else None
        elif self._endpoint:
            self._keys = keys_for(self._endpoint, "ground", keys)
        self.paired = self._keys is not None
        self.connection = Connection((self._radio or self._network)(), topics, cursors)
        self.address = " and ".join(filter(None, (self._endpoint.address if self._endpoint else None, radio)))

    @property
    def refusal(self) -> str | None:
        """Why the daemon cannot be reached, if that is known."""
        return self.connection.carrier.refusal or (self._trial.carrier.refusal if self._trial else None)

    @property
    def malformed(self) -> int:
        """Replies that could not be understood."""
        return self._malformed + self.connection.malformed

    def renew(self) -> bool:
        """Replace the connection if it is broken or a better one is ready. Returns whether it did.

        Raises LinkError if the address cannot be listened on; it may then be called again.
        """
        old, now = self.connection, time.monotonic()
        network_is_back = old.carrier.by_radio and self._try_network()
        if not (old.broken or network_is_back):
            return False
        old.close()
        old.broken = True  # in case no other can be made
        if self._radio and not network_is_back:
            if not old.carrier.by_radio:
                brief = now < self._network_since + _BRIEF
                self._proof = min(2 * self._proof, _MOST_PROOF) if brief else _PROOF
            carrier = self._radio()
        else:
            self._end_trial()
            carrier, self._network_since = self._network(), now
        self._malformed += old.malformed
        self.connection = Connection(carrier, self._topics, self._cursors)
        return True

    def close(self) -> None:
        self._end_trial()
        self.connection.close()

    def _network(self) -> ZmqCarrier:
        assert self._endpoint
        carrier = ZmqCarrier(self._endpoint, self._keys)
        self._endpoint = carrier.endpoint  # keeps a port that the system chose
        return carrier

    def _try_network(self) -> bool:
        if self._endpoint and not self._trial:
            with suppress(LinkError):  # the address that we listen on is down with its network
                self._trial = Connection(self._network(), [])
        if self._trial:
            self._statuses += len(list(self._trial.poll(0)))
            if self._trial.broken:
                self._end_trial()
        return self._statuses >= (1 if self.connection.stream is None else self._proof)

    def _end_trial(self) -> None:
        if self._trial:
            self._trial.close()
        self._trial, self._statuses = None, 0
