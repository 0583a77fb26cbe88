"""Swapping the model in flight."""

import hashlib
import os
from unittest.mock import patch

import pytest
from tests.support.daemons import first, flying
from tests.support.models import flat_model, save_flat_model
from tests.support.proxy import Proxy
from tests.support.waiting import until

from overfly.onboard.daemon.model_store import ModelStore
from overfly.onboard.link.uploads import Uploads
from overfly.shared.errors import ModelError, OverflyError
from overfly.shared.link.endpoint import LinkError
from overfly.shared.link.packets import Upload
from overfly.shared.messages import Status, Zones
from overfly.shared.model import model_file
from overfly.station import Subscriber
from overfly.station.client import push as push_module
from overfly.station.client.push import push

NEW = model_file.encode(flat_model(("meadow", "lane", "lake"), interest=["lake"]))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


def finds(name):
    return lambda message: {zone.name for zone in message.zones} == {name}


def test_a_model_is_swapped_across_a_cut_and_the_previous_one_comes_back(tmp_path, monkeypatch):
    monkeypatch.setattr(push_module, "UPLOAD_PIECE_BYTES", 100)
    with (
        flying(tmp_path) as daemon,
        Proxy(daemon.publisher.address) as proxy,
        Subscriber(daemon.publisher.address) as subscriber,
    ):
        old, received = (tmp_path / "model.ofm").read_bytes(), []

        def cut_once(count):
            received.append(count)
            if len(received) == 2:
                proxy.mode, connections = "cut", proxy.connections
                until(lambda: proxy.connections > connections)
                proxy.mode = "pass"

        first(subscriber, Zones, finds("water"))
        assert "lake" in push(NEW, proxy.endpoint, progress=cut_once)
        assert received == sorted(received)
        first(subscriber, Zones, finds("lake"))
        first(subscriber, Status, lambda status: status.model.sha256 == hashlib.sha256(NEW).hexdigest())
        push(NEW, daemon.publisher.address)
        assert [(tmp_path / name).read_bytes() for name in ("model.ofm", "model.previous.ofm")] == [NEW, old]
        push(b"", daemon.publisher.address)
        first(subscriber, Zones, finds("water"))
        assert (tmp_path / "model.ofm").read_bytes() == old


def test_a_bad_broken_or_strangers_upload_changes_nothing(tmp_path, monkeypatch):
    def give_up(received):
        raise KeyboardInterrupt

    with flying(tmp_path) as daemon, Subscriber(daemon.publisher.address) as subscriber:
        address, old = daemon.publisher.address, (tmp_path / "model.ofm").read_bytes()
        for data, reason in ((NEW[:-9], "truncated"), (b"", "no previous"), (bytes(2**20 + 1), "limit")):
            with pytest.raises(LinkError, match=reason):
                push(data, address)
        another_user = patch.object(push_module, "local_token", lambda create: os.urandom(32))
        with another_user, pytest.raises(LinkError, match="only from the user who runs it"):
            push(NEW, address)
        monkeypatch.setattr(push_module, "UPLOAD_PIECE_BYTES", 100)
        with pytest.raises(KeyboardInterrupt):
            push(NEW, address, progress=give_up)
        frames = daemon.meter.frames
        assert finds("water")(first(subscriber, Zones, lambda message: message.sequence > frames))
    assert [path.read_bytes() for path in tmp_path.glob("*.ofm")] == [old]


def test_a_push_whose_only_receipt_is_lost_does_not_claim_that_nothing_changed(tmp_path, monkeypatch):
    with flying(tmp_path) as daemon:
        monkeypatch.setattr(push_module, "Receipt", type("Lost", (), {}))
        until(lambda: "may have the new model" in silence(daemon.publisher.address))


def silence(address):
    with pytest.raises(LinkError, match="No answer") as failure:
        push(b"", address, timeout=0.5)
    return str(failure.value)


def test_uploads_can_be_turned_off(tmp_path):
    with (
        flying(tmp_path, {"link.uploads": False}) as daemon,
        pytest.raises(LinkError, match="uploads = false"),
    ):
        push(NEW, daemon.publisher.address)


def test_bytes_that_were_altered_on_the_way_are_not_installed():
    installed = []
    uploads = Uploads(installed.append, paired=True)
    piece = Upload(1, b"name", hashlib.sha256(b"sound").digest(), 5, data=b"wound")
    until(lambda: uploads.receive(piece).state == "refused")
    assert not installed


@pytest.mark.parametrize("step", range(4))
def test_the_old_or_the_new_model_boots_wherever_the_write_stops(tmp_path, step):
    """Each of the two files is synced, renamed, and its folder synced."""
    store = ModelStore(save_flat_model(tmp_path / "model.ofm"))
    old = store.load()
    with (
        patch("os.fsync", side_effect=[None] * step + [OSError(5, "I/O error")]),
        pytest.raises(OverflyError),
    ):
        store.replace(old, model_file.decode(NEW))
    assert model_file.encode(ModelStore(store.path).load()) == (NEW if step == 3 else model_file.encode(old))


def test_a_damaged_model_gives_way_to_the_previous_one_if_there_is_one(tmp_path):
    store = ModelStore(tmp_path / "model.ofm")
    store.path.write_bytes(NEW[:100])
    with pytest.raises(ModelError, match="truncated"):
        store.load()
    save_flat_model(store.previous)
    assert "water" in store.load().classes
    assert "model.previous.ofm" in store.problem
