"""Keys, endpoints, and who gets in."""

import stat
import tomllib

import pytest
import zmq
from tests.support.daemons import ANY_PORT, first, flying
from tests.support.models import flat_model
from tests.support.proxy import Proxy, free_port

from overfly.onboard.link.options import LinkOptions
from overfly.onboard.link.publisher import Publisher
from overfly.shared.link import keys
from overfly.shared.link.endpoint import Endpoint, LinkError
from overfly.shared.messages import Status, Zones
from overfly.shared.model import model_file
from overfly.station import Link, Subscriber
from overfly.station.client.push import push


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    keys.pair(tmp_path / "keys")
    return tmp_path / "keys"


@pytest.mark.parametrize(
    ("text", "address", "local"),
    [
        ("tcp://127.0.0.1:7", "tcp://127.0.0.1:7", True),
        ("localhost", "tcp://127.0.0.1:5555", True),
        ("TCP://[::1]:7/", "tcp://[::1]:7", True),
        ("ipc://a.sock", "ipc://a.sock", True),
        ("tcp://*:7", "tcp://*:7", False),
        ("0.0.0.0:7", "tcp://0.0.0.0:7", False),
        ("[::]:7", "tcp://[::]:7", False),
        ("tcp://127.0.0.1.example:7", "tcp://127.0.0.1.example:7", False),
    ],
)
def test_only_loopback_goes_without_keys(folder, text, address, local):
    assert Endpoint.parse(text, listening=True) == Endpoint(address, local, True)
    if local:
        assert LinkOptions(publish=text).resolve()[1] is None
    else:
        with pytest.raises(LinkError, match="overfly pair"):
            LinkOptions(publish=text).resolve()
        keys.pair(keys.default_folder())
        assert LinkOptions(publish=text).resolve()[1].role == "aircraft"


@pytest.mark.parametrize("text", ["", "5555", "http://a:1", "tcp://a:70000", "127.0.0.1:1;a:1", "tcp://*:7"])
def test_a_wrong_endpoint_is_refused(text):
    with pytest.raises(LinkError):
        Endpoint.parse(text, listening=False)


def test_keys_are_private_and_never_replaced_or_shown(folder):
    ground = folder / "ground.key"
    secret = keys.load(folder, "ground").secret
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}
    assert secret not in repr(keys.load(ground, "ground"))
    for again in (lambda: keys.pair(folder), lambda: keys.add_station(folder, "aircraft")):
        with pytest.raises(LinkError, match="exists"):
            again()
    with pytest.raises(LinkError, match="expected aircraft keys"):
        keys.load(ground, "aircraft")
    ground.write_bytes(b"\xef\xbb\xbf" + ground.read_bytes().replace(b"\n", b"\r\n"))
    assert keys.load(ground, "ground").secret == secret
    ground.write_bytes(ground.read_bytes().replace(b"secret =", b"role ="))
    with pytest.raises(LinkError, match="not an Overfly key file") as refusal:
        keys.load(ground, "ground")
    assert secret not in str(refusal.value)
    ground.chmod(0o644)
    with pytest.raises(LinkError, match="chmod 600"):
        keys.load(ground, "ground")


def test_an_unpaired_client_gets_nothing_and_changes_nothing(folder, tmp_path):
    keys.add_station(folder, "stolen")  # it knows the aircraft's public key
    keys.revoke_station(folder, "stolen")
    keys.pair(tmp_path / "other")
    with flying(tmp_path, {"link.keys": str(folder)}) as daemon, zmq.Context() as context:
        address, model = daemon.publisher.address, (tmp_path / "model.ofm").read_bytes()
        with context.socket(zmq.SUB) as bare, context.socket(zmq.SUB) as documented:
            known = tomllib.loads((folder / "ground.key").read_text())
            documented.curve_secretkey = known["secret"].encode()
            documented.curve_publickey = zmq.curve_public(known["secret"].encode())
            documented.curve_serverkey = known["trusted"]["aircraft"].encode()
            for socket in (bare, documented):
                socket.linger = 0
                socket.subscribe(b"")
                socket.connect(address)
            for wrong in (None, folder / "stolen.key", tmp_path / "other"):
                with Subscriber(address, keys=wrong) as stranger:
                    assert first(stranger, Link).state == "refused"
                    with pytest.raises(LinkError, match="No answer"):
                        push(model_file.encode(flat_model(tile=8)), address, keys=wrong, timeout=0.2)
                    assert not stranger.latest
            with Subscriber(address, keys=folder) as friend:
                assert first(friend, Zones).zones
                first(friend, Status, lambda status: status.refused)
            assert documented.poll(60_000)
            assert not bare.poll(0)
        assert (tmp_path / "model.ofm").read_bytes() == model
        assert "grass" in push(model_file.encode(flat_model(tile=8)), address, keys=folder)


def test_a_tunnel_with_no_daemon_behind_it_is_not_taken_for_a_refusal(folder):
    target = f"tcp://127.0.0.1:{free_port()}"
    with Proxy(target) as tunnel, Subscriber(tunnel.endpoint) as subscriber:
        assert subscriber.receive(1.0) is None
        with Publisher.open(LinkOptions(publish=target, keys=str(folder))):
            assert "give --keys" in first(subscriber, Link).text


def test_the_aircraft_dials_a_listening_station_if_it_trusts_it(folder, tmp_path):
    keys.add_station(folder, "stolen")
    keys.revoke_station(folder, "stolen")
    with (
        Subscriber(ANY_PORT, keys=folder / "stolen.key", listen=True) as stranger,
        Publisher.open(LinkOptions(dial=stranger.address, keys=str(folder))),
    ):
        assert first(stranger, Link).state == "refused"
        assert not stranger.latest
    with (
        Subscriber(ANY_PORT, keys=folder, listen=True) as station,
        flying(tmp_path, {"link.dial": station.address, "link.keys": str(folder)}),
    ):
        assert first(station, Zones).zones


def test_a_busy_port_or_a_file_in_the_way_is_reported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").write_text("mine")
    with Publisher.open(ANY_PORT) as tcp, Publisher.open("ipc://a.sock"):
        for taken in (tcp.address, "ipc://a.sock", "ipc://notes"):
            with pytest.raises(LinkError, match="already in use"):
                Publisher.open(taken)
    assert (tmp_path / "notes").read_text() == "mine"
