"""Subscribers that come late, leave, lag or lose the link."""

import random
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
import zmq
from tests.support.daemons import ANY_PORT, first, flying, pond
from tests.support.flights import GRASS, WATER, LabelReader, shoot
from tests.support.models import COLOURS
from tests.support.proxy import Proxy, free_port
from tests.support.waiting import until

from overfly.onboard.link.pacing import Rules
from overfly.onboard.link.publisher import Publisher
from overfly.onboard.link.transport import ZmqTransport
from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.onboard.recorder import Recording
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import MapError
from overfly.shared.messages import TOPICS, Map, Preview, Status, Update, Zones, decode
from overfly.station import Link, Subscriber
from overfly.station.client import subscriber as subscriber_module
from overfly.station.mirror import Mirror


@pytest.fixture(scope="module")
def survey():
    """Frames in a shuffled order over a lattice of canals, so that zones grow and merge; and the map."""
    spots = [(east, north) for east in range(0, 200, 25) for north in range(0, 120, 20)]
    random.Random(0).shuffle(spots)
    pipeline, steps = Pipeline(LabelReader(interest=("water",)), check_heading=False), []
    for index, spot in enumerate(spots):
        frame = shoot(lambda x, y: np.where((x % 70 < 8) | (y % 50 < 8), WATER, GRASS), *spot, index=index)
        result = pipeline.process(frame)
        steps.append((replace(frame, pixels=pond()), result))
    last = pipeline.flush()
    assert any(result.changes and result.changes.merged for _, result in steps)
    return steps, last, pipeline.map


def test_every_subscriber_ends_with_the_aircrafts_map(survey, monkeypatch):
    steps, last, aircraft = survey
    monkeypatch.setattr(ZmqTransport, "rules", Rules(page=500))
    monkeypatch.setattr(subscriber_module, "MAX_UNREAD", 8)
    with zmq.Context() as context, context.socket(zmq.SUB) as plain:
        with Publisher.open(ANY_PORT) as publisher, Proxy(publisher.address) as proxy:
            plain.subscribe(b"map")
            plain.connect(publisher.address)
            publisher.map(ZoneMap().snapshot())
            early, returning = (Subscriber(a, until_end=True) for a in (publisher.address, proxy.endpoint))
            assert plain.poll(60_000)
            for step in steps[:20]:
                publisher.publish(*step)
            until(lambda: returning.map.zones and returning.caught_up and early.connected)
            proxy.mode, connections = "cut", proxy.connections
            until(lambda: proxy.connections > connections)
            for step in steps[20:]:
                publisher.publish(*step)
            if last:
                publisher.map(last)
            late, proxy.mode = Subscriber(publisher.address, until_end=True), "pass"
            until(lambda: all(s.map == aircraft and s.caught_up for s in (early, returning, late)))
            publisher.close()
        mirror = Mirror()
        while mirror.map != aircraft:
            assert plain.poll(60_000)
            mirror.apply(message := decode(plain.recv_multipart()[1]))
    with pytest.raises(MapError, match="missed"):
        mirror.apply(message)

    unread = Mirror()  # a reader that fell far behind can still rebuild it from the messages
    for message in early:
        if isinstance(message, Update):
            unread.apply(message)
    assert unread.map == aircraft
    assert len(late.track) == len(steps)
    assert late.track == unread.track == returning.track


def test_a_restart_is_told_and_the_old_map_stays_until_there_is_a_new_one(survey):
    with (
        Publisher.open(f"tcp://127.0.0.1:{free_port()}") as publisher,
        Subscriber(publisher.address) as subscriber,
    ):
        publisher.map(survey[2].snapshot())
        first(subscriber, Map, lambda message: message.zones)
        publisher.close("stopped")
        assert (
            first(subscriber, Status, lambda status: status.state == "stopped").session == publisher.session
        )
        with Publisher.open(publisher.address) as again:
            assert first(subscriber, Link).state == "restarted"
            first(subscriber, Status, lambda status: status.sequence > 1)
            assert (subscriber.map, subscriber.caught_up) == (survey[2], False)
            again.map(ZoneMap().snapshot())
            until(lambda: subscriber.caught_up)
            assert subscriber.session == again.session != publisher.session
            assert not subscriber.map.zones


def test_a_subscriber_that_reads_nothing_holds_up_no_one(survey):
    frame, result = survey[0][0]
    with (
        Publisher.open(ANY_PORT) as publisher,
        Proxy(publisher.address) as proxy,
        zmq.Context() as context,
        Subscriber(proxy.endpoint) as stalled,
        context.socket(zmq.SUB) as deaf,
    ):
        deaf.rcvhwm, deaf.rcvbuf, deaf.linger = 1, 1024, 0
        deaf.subscribe(b"zones")
        deaf.connect(publisher.address)
        until(lambda: stalled.connected)
        proxy.mode = "stall"
        large = replace(result, zones=result.zones * 50)
        for _ in range(3000):
            publisher.zones(frame, large, time.monotonic(), None)
        with Subscriber(publisher.address) as prompt:
            until(lambda: prompt.connected)
            publisher.zones(frame, result, time.monotonic(), None)
            assert first(prompt, Zones, lambda message: message.sequence == 3001).zones == result.zones


def test_previews_and_thumbnails_show_the_pond(tmp_path):
    with (
        flying(tmp_path, {"link.preview_rate": 10, "link.preview_width": 160}) as daemon,
        Subscriber(daemon.publisher.address, topics=TOPICS) as subscriber,
    ):
        preview = first(subscriber, Preview)
        thumbnail = next(iter(until(lambda: subscriber.thumbnails).values()))
        assert 0 <= subscriber.age(preview) < 60
    picture, evidence = (cv2.imdecode(np.frombuffer(m.jpeg, np.uint8), 1) for m in (preview, thumbnail))
    labels = np.frombuffer(preview.labels, np.uint8).reshape(preview.shape)
    assert (picture.shape, preview.size, preview.tile) == ((96, 160, 3), (320, 192), 16)
    water = picture[4::8, 4::8][labels == preview.classes.index("water")]
    assert np.abs(np.median(water, axis=0) - COLOURS["water"]).max() < 20
    assert (np.abs(evidence[:, 48].astype(int) - COLOURS["water"]).max(axis=1) < 25).any()


@pytest.mark.slow
def test_traffic_swallowed_for_30_s_and_a_link_throttled_to_2_kb_s(tmp_path):
    """Both at once, on two links. The zones of a patchwork would fill the slow one many times over."""
    patchwork = np.array(list(COLOURS.values()), np.uint8)[np.random.default_rng(0).integers(0, 4, (12, 20))]
    address = f"tcp://127.0.0.1:{free_port()}"
    with (
        Proxy(address) as silent,
        Proxy(address) as narrow,
        Subscriber(silent.endpoint) as cut_off,
        Subscriber(narrow.endpoint, topics=TOPICS) as throttled,
        flying(
            tmp_path, {"link.publish": address}, picture=patchwork.repeat(32, 0).repeat(32, 1), speed=10.0
        ),
    ):
        until(lambda: cut_off.map.zones and "zones" in throttled.latest)
        silent.mode, narrow.rate, start = "swallow", 2000, time.monotonic()
        first(cut_off, Link, lambda event: event.state == "lost")
        before, ages = cut_off.map, []
        while time.monotonic() < start + 30:
            zones = throttled.latest["zones"]
            ages.append((throttled.age(zones), time.monotonic() - zones.time))
            time.sleep(0.2)
        assert not cut_off.connected
        silent.mode, narrow.rate = "pass", None
        assert first(cut_off, Link).state == "restored"
        until(lambda: cut_off.caught_up and throttled.caught_up)
    shown, true = np.array(ages).T
    assert true.max() < 15  # were it queueing, this would near 30
    assert np.abs(shown - true).max() < 2
    assert cut_off.map == throttled.map == Recording(tmp_path / "card").map_at()
    assert cut_off.map.zones.keys() - before.zones.keys()
