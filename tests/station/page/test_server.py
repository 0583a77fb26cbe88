"""The page's routes and guard, as a browser or another site would meet them."""

import asyncio
import http.client
import json
import socket
from urllib.parse import urlsplit

import aiohttp
import pytest
from tests.support.maps import dotted
from tests.support.users import as_another_user, needs_another_user

from overfly.shared.messages import Thumbnail
from overfly.station.page.backgrounds.online import OnlineTiles
from overfly.station.page.moment import NO_MAP, Moment
from overfly.station.page.server import Page
from overfly.station.web.errors import PageError
from overfly.station.web.guard import Guard

ROUTES = ["", "main.js", "updates", "thumbnails/1", "photos/1", "background/1/0/0", "export/csv", "nothing"]


class Still:
    """A recording whose map is empty for its first second."""

    name, duration = "still", 2.0

    def at(self, seconds):
        return Moment(link="recorded", map=dotted(3) if seconds > 1 else NO_MAP)

    def thumbnail(self, zone):
        return Thumbnail(1, 0, b"jpeg") if zone == 1 else None


@pytest.fixture(scope="module")
def page():
    with Page(Still(), port=0) as page:
        yield page


def get(page, path, root=None, **headers):
    url = urlsplit(page.url)
    connection = http.client.HTTPConnection(url.netloc)
    connection.request(
        "GET", (root or url.path) + path, headers={k.replace("_", "-"): v for k, v in headers.items()}
    )
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def converse(page, origin, *questions):
    async def run():
        async with (
            aiohttp.ClientSession() as client,
            client.ws_connect(page.url + "updates", origin=origin) as ws,
        ):
            answers = [await ws.receive()]
            for question in questions:
                await ws.send_str(question)
                answers.append(await ws.receive())
        return [json.loads(a.data) if a.type == aiohttp.WSMsgType.TEXT else None for a in answers]

    return asyncio.run(run())


def test_it_serves_its_own_files_and_no_others(page):
    index = get(page, "")
    assert index.status == 200 and b"<title>Overfly" in index.body
    assert "frame-ancestors 'none'" in index.headers["Content-Security-Policy"]
    assert get(page, "main.js").headers["Content-Type"].startswith("text/javascript")
    assert {get(page, path).status for path in ("..", "../guard.py", "..%2Fguard.py", "guard.py")} == {404}
    assert get(page, "thumbnails/1").body == b"jpeg"
    assert get(page, "thumbnails/2").status == get(page, "background/3/1/1").status == 204
    assert get(page, "", Host="localhost:9000").status == 200  # the near end of a tunnel


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:80"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site"},
    ],
)
def test_other_sites_get_nothing_on_any_route(page, headers):
    assert {get(page, route, **headers).status for route in ROUTES} == {403}


@pytest.mark.parametrize("origin", [None, "http://other.example", "http://127.0.0.1:1"])
def test_other_sites_get_no_socket(page, origin):
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        converse(page, origin)


def test_the_socket_answers_each_question_and_hangs_up_on_nonsense(page):
    setting, end, start, closed = converse(
        page, f"http://{urlsplit(page.url).netloc}", "{}", '{"time": 0}', '{"time": "soon"}'
    )
    assert setting["setting"]["duration"] == 2
    assert [zone["id"] for zone in end["map"]["zones"]] == [1, 2, 3]
    assert start["map"]["fresh"] and not start["map"]["zones"]
    assert closed is None


def test_a_fault_in_one_update_is_told_and_does_not_end_the_socket(page, monkeypatch):
    monkeypatch.setattr("overfly.station.page.frames.colours_of", lambda moment: int("x"))
    _, first, second = converse(page, f"http://{urlsplit(page.url).netloc}", "{}", "{}")
    assert "ValueError" in first["failure"] and second == first


def test_exports_are_of_the_moment_shown(page):
    assert len(get(page, "export/csv").body.splitlines()) == 4
    assert len(get(page, "export/csv?time=0.5").body.splitlines()) == 1
    for path, words in (("tif?time=0", b"No frame was located"), ("exe", b".kml"), ("csv?time=x", b"time")):
        refusal = get(page, "export/" + path)
        assert refusal.status == 400 and words in refusal.body


def test_beyond_loopback_the_address_holds_a_secret():
    guard, headers = Guard("192.0.2.7"), {"Host": "192.0.2.7:8555"}
    assert len(guard.root) > 16 and guard.root != Guard("192.0.2.7").root
    assert guard.admits(guard.root + "export/csv", headers)
    assert not any(guard.admits(path, headers) for path in ("/", "/export/csv", guard.root[:-2], "/é"))


@needs_another_user
def test_another_user_of_this_computer_is_refused(page):
    ask = "c = HTTPConnection(sys.argv[1]); c.request('GET', '/export/csv'); print(c.getresponse().status)"
    assert as_another_user("from http.client import HTTPConnection", ask, urlsplit(page.url).netloc) == "403"
    assert get(page, "export/csv").status == 200


def test_where_users_cannot_be_told_apart_loopback_has_a_secret_too(monkeypatch):
    monkeypatch.setattr("overfly.shared.link.peer_user.can_tell", lambda: False)
    with Page(Still(), port=0) as page:
        assert (get(page, "", root="/").status, get(page, "").status) == (403, 200)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "laptop", ""])
def test_the_host_must_be_one_address(host):
    with pytest.raises(PageError, match="own address"):
        Guard(host)


def test_a_port_in_use_is_refused_only_if_it_was_asked_for(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(PageError, match="another --port"):
            Page(Still(), port=port)
        monkeypatch.setattr("overfly.station.web.server.DEFAULT_PORT", port)
        with Page(Still()) as page:
            assert urlsplit(page.url).port != port and get(page, "").status == 200


@pytest.mark.parametrize(
    "text", ["", "tiles/{z}/{x}/{y}", "https://a.example/{z}", "https://a; *b/{z}/{x}/{y}"]
)
def test_a_tile_address_must_be_whole(text):
    with pytest.raises(PageError, match="expected osm"):
        OnlineTiles.parse(text)
