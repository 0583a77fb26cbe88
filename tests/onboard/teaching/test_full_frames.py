"""Frames at full size, from the daemon to a subscriber."""

import msgspec
import numpy as np
import pytest
from tests.support.daemons import ANY_PORT, first, flying
from tests.support.proxy import Proxy
from tests.support.waiting import until

from overfly.onboard.link.options import LinkOptions
from overfly.onboard.link.publisher import Publisher
from overfly.onboard.link.transport import ZmqTransport
from overfly.shared.geo.earth import metres_between
from overfly.shared.imaging.images import decode_image
from overfly.shared.link.endpoint import LinkError
from overfly.shared.link.packets import FramePiece, FullFrame
from overfly.shared.messages import Status, Zones
from overfly.station import Subscriber
from overfly.station.client.fetch import FrameFetch

LARGE = FullFrame(jpeg=np.random.default_rng(0).bytes(400_000), frame=7)


def publishing(find, radio=None):
    options = LinkOptions(publish=ANY_PORT)
    return Publisher(ZmqTransport(options), options, None, None, radio, find)


def test_the_latest_frame_and_the_one_that_showed_a_place_come_at_full_size(tmp_path):
    with (
        flying(tmp_path, {"link.preview_width": 64}, speed=60.0) as daemon,
        Subscriber(daemon.publisher.address) as ground,
    ):
        zone = until(lambda: len(ground.map.zones) > 2 and ground.map.zones)[min(ground.map.zones)]
        now = ground.latest["zones"].frame
        latest = ground.fetch().frame.result(60)
        earlier = ground.fetch((zone.longitude, zone.latitude)).frame.result(60)
        with pytest.raises(LinkError, match="shows that place"):
            ground.fetch((zone.longitude + 0.001, zone.latitude)).frame.result(60)
    assert earlier.frame < now < latest.frame
    assert (
        metres_between((earlier.pose.longitude, earlier.pose.latitude), (zone.longitude, zone.latitude)) < 24
    )
    for frame in latest, earlier:
        assert decode_image(frame.jpeg, "frame").shape == (192, 320, 3)
        assert frame.ground_resolution == pytest.approx(0.25)


@pytest.mark.slow
def test_without_a_recording_there_is_only_the_latest(tmp_path):
    with (
        flying(tmp_path, {"recorder.enabled": False}) as daemon,
        Subscriber(daemon.publisher.address) as ground,
    ):
        pose = first(ground, Zones).pose
        assert ground.fetch().frame.result(60).jpeg
        with pytest.raises(LinkError, match="records no frames"):
            ground.fetch((pose.longitude, pose.latitude)).frame.result(60)


@pytest.mark.slow
def test_a_fetch_resumes_after_a_cut_and_statuses_overtake_it():
    asked = []
    with (
        publishing(lambda place: asked.append(place) or LARGE) as publisher,
        Proxy(publisher.address) as proxy,
        Subscriber(proxy.endpoint) as ground,
    ):
        first(ground, Status)
        proxy.rate, sequence = 100_000, ground.latest["status"].sequence
        fetch = ground.fetch((8.0, 47.0))
        until(lambda: fetch.received > 200_000)
        proxy.mode, proxy.rate = "cut", 10_000
        until(lambda: not ground.connected)
        assert ground.latest["status"].sequence > sequence
        assert not fetch.frame.done()
        proxy.mode, proxy.rate = "pass", None
        assert fetch.frame.result(60) == LARGE
    assert asked == [(8.0, 47.0)]
    assert proxy.downstream < 550_000


@pytest.mark.slow
def test_a_cancelled_fetch_leaves_the_link_alone():
    with (
        publishing(lambda _: LARGE) as publisher,
        Proxy(publisher.address) as proxy,
        Subscriber(proxy.endpoint) as ground,
    ):
        proxy.rate = 30_000
        fetch = ground.fetch()
        until(lambda: fetch.received)
        fetch.frame.cancel()
        sequence = ground.latest["status"].sequence
        first(ground, Status, lambda sent: sent.sequence > sequence)
        proxy.rate = None
        first(ground, Status, lambda sent: sent.sequence > sequence + 1)
    assert proxy.downstream < 300_000


def test_the_aircraft_sends_none_by_its_second_transport_which_is_the_radio():
    radio = ZmqTransport(LinkOptions(publish=ANY_PORT))
    with (
        publishing(lambda _: LARGE, radio),
        Subscriber(radio.address) as ground,
        pytest.raises(LinkError, match="over the network"),
    ):
        ground.fetch().frame.result(60)


def test_pieces_of_two_frames_are_never_joined():
    fetch, data = FrameFetch(None), msgspec.msgpack.encode(LARGE)
    fetch.take(FramePiece(fetch._name, b"other", 900, 0, bytes(500)))
    fetch.take(FramePiece(fetch._name, b"wrong", len(data), 0, data[:600]))
    assert (fetch.received, fetch.size) == (600, len(data))
    fetch.take(FramePiece(fetch._name, b"wrong", len(data), 600, data[600:]))
    with pytest.raises(LinkError, match="damaged"):
        fetch.frame.result(0)
