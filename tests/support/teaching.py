"""A daemon over ponds, and a station that teaches it through a proxy."""

from contextlib import contextmanager

from tests.support.daemons import flying
from tests.support.proxy import Proxy
from tests.support.waiting import until

from overfly.onboard.recorder import RecorderOptions
from overfly.station.page.live import LiveFlight
from overfly.station.teaching.session import TeachingSession


@contextmanager
def teaching(folder, settings=(), speed=30.0):
    with (
        flying(folder, settings, rate=5, speed=speed) as daemon,
        Proxy(daemon.publisher.address) as proxy,
        LiveFlight(proxy.endpoint, RecorderOptions(enabled=False)) as flight,
        TeachingSession(flight.subscriber, folder / "labels") as session,
    ):
        until(lambda: "zones" in flight.subscriber.latest)
        yield session, flight, proxy
