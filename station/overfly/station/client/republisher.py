"""Serves what a subscriber gets to other programs on this computer, as if it were the daemon."""

import secrets
import time

from msgspec.structs import replace

from overfly.onboard.link.options import LinkOptions
from overfly.onboard.link.pacing import Rules
from overfly.onboard.link.server import Server
from overfly.onboard.link.state import SharedState
from overfly.onboard.link.switchboard import Switchboard
from overfly.onboard.link.sync_log import Compose
from overfly.onboard.link.transport import ZmqTransport
from overfly.onboard.link.uploads import Install, Uploads
from overfly.shared.link.endpoint import Endpoint, LinkError
from overfly.shared.messages import FINAL_STATES, Map, Message, Status, Thumbnails, Track, Update, topic_of
from overfly.station.mirror import changes_of

_REPEAT = 3.5  # seconds after which a status is repeated, since subscribers take silence for a lost link


class Republisher:
    """Listens on a loopback `endpoint`, for this user alone. Models that are pushed there go to `install`.

    Messages get this computer's clock, and a session of their own, since the changes are counted anew.
    """

    def __init__(self, endpoint: str, install: Install) -> None:
        if not Endpoint.parse(endpoint, listening=True).local:
            raise LinkError(f"Cannot republish on {endpoint}: it has no keys. Give tcp://127.0.0.1:PORT.")
        self.address = endpoint
        self._uploads = Uploads(install, paired=False)
        self._source: str | None = None  # the daemon's session
        self._linked = False
        self._status: Status | None = None
        self._server = self._open()

    def publish(self, message: Message, offset: float) -> None:
        """Pass on a message, in order. `offset` is our clock minus the aircraft's."""
        if self._source not in (None, message.session):  # so that our subscribers see a restart too
            self._server.close()
            self._server, self._status = self._open(), None
        self._source, self._linked = message.session, True
        if isinstance(message, Update):
            with self._server.lock:
                self._apply(message)
            return
        message = replace(message, session=self._session, time=message.time + offset)
        if isinstance(message, Status):
            self._status, self._repeat_at = message, time.monotonic() + _REPEAT
            if message.state in FINAL_STATES:  # it must be the last
                self._status = None
                self._server.drain(1.0)
        self._server.offer(message)

    def keep_up(self, linked: bool) -> None:
        """Call this often, saying whether the link is up. While it is not, subscribers hear nothing."""
        self._linked = linked
        if linked and self._status and time.monotonic() > self._repeat_at:
            self._repeat_at = time.monotonic() + _REPEAT
            self._server.offer(self._status)

    def close(self) -> None:
        """Deliver what is left, and free the address."""
        self._server.drain(1.0 * self._linked)
        self._server.close()

    def _open(self) -> Server:
        self._session = secrets.token_hex(4)
        self._state, self._whole = SharedState(self._session), dict[str, bool]()
        logs = {name: (log, self._honest(name, compose)) for name, (log, compose) in self._state.logs.items()}
        transport, rules = (
            ZmqTransport(LinkOptions(publish=self.address)),
            Rules(ready=lambda _: self._linked),
        )
        board = Switchboard(self._session, transport.send, logs, self._uploads.receive, None, None, rules)
        self.address = transport.address
        return Server({transport: board})

    def _honest(self, topic: str, compose: Compose) -> Compose:
        """A reader who has all of ours has the aircraft's only if we do."""
        return lambda page: compose(page._replace(complete=page.complete and self._whole.get(topic, False)))

    def _apply(self, update: Update) -> None:
        state, topic = self._state, topic_of(update)
        log, _ = state.logs[topic]
        if isinstance(update, Map):
            state.change_map(changes_of(update, state.map.revision + 1))
            state.map.revision = update.revision
        elif update.after is None:
            log.clear()
        if isinstance(update, Track):
            for leg in update.legs:
                log.put(leg.number, leg)
        elif isinstance(update, Thumbnails):  # the map withdraws them
            for thumbnail in update.thumbnails:
                state.pass_on_thumbnail(thumbnail)
        self._whole[topic] = update.complete
        log.touch()  # a change of the header alone is news too
