"""The editor through its routes, mounted as the station mounts it."""

import io
import json
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.transform import Affine
from tests.support.labels import corners, save_photo, write
from tests.support.painting import GRASS_AT, ROAD_AT, WATER_AT, textured_photo
from tests.support.users import as_another_user, needs_another_user
from tests.support.waiting import until

from overfly.shared.errors import OverflyError
from overfly.shared.model import model_file
from overfly.station.label.editor import Editor
from overfly.station.label.page import label_page
from overfly.station.label.pictures import Picture
from overfly.station.label.routes import EditorRoutes
from overfly.station.label.store import LabelStore
from overfly.station.label.training import Delivery
from overfly.station.web.guard import TOKEN_HEADER, Guard
from overfly.station.web.server import WebServer


class Outbound:
    action, name = "Train and send", "next.ofm"

    def objection(self, classes):
        return None if "water" in classes else "Water would be lost."

    def deliver(self, model, progress):
        yield Delivery(["Packed."])
        raise OverflyError("The link is down.")


class Client:
    def __init__(self, url, editor, folder):
        self.url, self.editor, self.folder = url, editor, folder
        self.token = self.ask("shared/token")[1].decode()

    def ask(self, path, body=None, **headers):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        try:
            with urlopen(Request(self.url + path, data, headers)) as response:
                return response.status, response.read()
        except HTTPError as error:
            with error:
                return error.code, error.read()

    def post(self, path, body):
        return self.ask(path, body, **{TOKEN_HEADER: self.token})

    def state(self):
        return json.loads(self.ask("state")[1])

    def add(self, name, pixels):
        return self.editor.add(Picture.of_file(save_photo(self.folder / name, pixels), name, None))

    def paint(self, key, label, place):
        stroke = {"id": f"{label}{place}", "label": label, "points": [place], "radius": 40}
        assert self.post(f"pictures/{key}/labels", {"draw": stroke})[0] == 204

    def shown(self, key, by="guess"):
        """The class at the far ends of the grass, the road and the water."""
        picture = Image.open(io.BytesIO(self.ask(f"pictures/{key}/{by}")[1])).convert("RGBA")
        names = {colour + "ff": name for name, colour in self.state()["classes"]}
        return [
            names.get("#" + bytes(picture.getpixel((x, 270))).hex()) for x, _ in (GRASS_AT, ROAD_AT, WATER_AT)
        ]


@pytest.fixture
def client(tmp_path):
    guard = Guard("127.0.0.1")
    with (
        Editor(LabelStore(tmp_path / "labels"), Outbound()) as editor,
        WebServer(guard, EditorRoutes(editor, "../").under(guard.root + "label/"), 0) as server,
    ):
        yield Client(server.url + "label/", editor, tmp_path)


def test_the_guess_follows_each_stroke_on_every_picture_and_leaves_the_rest_unknown(client):
    first, second = (client.add(f"{seed}.png", textured_photo(seed)) for seed in (1, 2))
    assert client.ask(f"pictures/{first}/guess")[0] == client.ask(f"pictures/{first}/model")[0] == 204
    client.paint(first, "grass", GRASS_AT)
    assert client.shown(first) == ["grass", None, None]
    client.paint(first, "road", ROAD_AT)
    assert client.shown(first) == client.shown(second) == ["grass", "road", None]
    client.paint(first, None, ROAD_AT)
    assert client.shown(first) == ["grass", None, None]
    client.post(f"pictures/{first}/labels", {"undo": f"None{ROAD_AT}"})
    assert client.shown(first) == ["grass", "road", None]


def test_the_thinnest_stroke_counts(client):
    key = client.add("a.png", textured_photo(1))
    stroke = {"id": "1", "label": "road", "points": [ROAD_AT, (ROAD_AT[0], 200)], "radius": 0.3}
    client.post(f"pictures/{key}/labels", {"draw": stroke})
    assert client.shown(key) == [None, "road", None]


def test_new_ground_comes_first_and_useless_pictures_last(client):
    write(
        client.folder / "cut.jpg",
        save_photo(client.folder / "whole.jpg", textured_photo(0)).read_bytes()[:900],
    )
    client.editor.add(Picture.of_file(client.folder / "cut.jpg", "cut.jpg", None))
    client.add("black.png", np.zeros((320, 480, 3), np.uint8))
    keys = [client.add(f"{seed}.png", textured_photo(seed, water=seed == 3)) for seed in range(1, 5)]
    client.paint(keys[0], "grass", GRASS_AT)
    client.paint(keys[0], "road", ROAD_AT)
    until(lambda: not (state := client.state())["looking"] and state["pictures"][0]["reason"])
    pictures = client.state()["pictures"]
    assert pictures[0]["name"] == "3.png" and "unfamiliar" in pictures[0]["reason"]
    assert [each["name"] for each in pictures[-2:]] == ["cut.jpg", "black.png"]
    assert [each["fault"] for each in pictures[-2:]] == ["unreadable", "blank"]
    status, text = client.ask(f"pictures/{pictures[-2]['key']}/guess")
    assert status == 409 and b"cut.jpg is damaged" in text


@pytest.mark.parametrize("size", [(1, 1), (7, 300), (300, 17)])
def test_a_tiny_picture_is_no_trouble(client, size):
    key = client.add("a.png", textured_photo(1)[: size[0], : size[1]])
    client.paint(key, "grass", (0, 0))
    assert client.ask(f"pictures/{key}/guess")[0] == 200
    until(lambda: not client.state()["looking"])


@pytest.mark.parametrize(
    "body",
    [b"", b"\xff", b"[" * 9999, {"draw": {"id": "1", "label": "a", "points": []}}, {"undo": 3}]
    + [{"draw": {"id": "1", "label": "a", "points": [[x, 0]], "radius": r}} for x, r in ((1e99, 1), (1, -1))],
    ids=range(7),
)
def test_a_malformed_edit_is_refused(client, body):
    assert client.post(f"pictures/{client.add('a.png', textured_photo(1))}/labels", body)[0] == 400
    assert not client.editor.store.folder.exists()


def test_only_the_page_itself_changes_anything(client):
    key, own = client.add("a.png", textured_photo(1)), {TOKEN_HEADER: client.token}
    body = {"new": "road", "draw": {"id": "1", "label": "road", "points": corners((0, 0, 9, 9))}}
    foreign = [{"Origin": "http://other.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}]
    foreign += [{"Host": "other.example"}]
    for headers in [{}, {TOKEN_HEADER: "é"}, *(own | each for each in foreign)]:
        for path in (f"pictures/{key}/labels", "classes", "train", "stop"):
            assert client.ask(path, body, **headers)[0] == 403
    for headers in foreign:
        assert (
            client.ask("shared/token", **headers)[0]
            == client.ask(f"pictures/{key}/photo", **headers)[0]
            == 403
        )
    assert not client.editor.store.folder.exists()
    assert client.ask("classes", body, **own) == (200, b'"road"')


@needs_another_user
def test_another_user_of_this_computer_gets_no_token(client):
    ask = "c = HTTPConnection(sys.argv[1]); c.request('GET', '/label/shared/token')"
    ask += "; print(c.getresponse().status)"
    assert as_another_user("from http.client import HTTPConnection", ask, client.url.split("/")[2]) == "403"


def test_training_needs_two_classes_and_the_users_word_on_an_objection_and_can_be_stopped(client):
    key = client.add("a.png", textured_photo(1))
    client.paint(key, "grass", GRASS_AT)
    status, text = client.post("train", {})
    assert status == 409 and b"at least two classes" in text
    client.paint(key, "road", ROAD_AT)
    assert client.post("train", {"accepted": "Another."}) == (200, b'"Water would be lost."')
    assert client.state()["training"]["number"] == 0
    assert client.post("train", {"accepted": "Water would be lost."}) == (200, b"null")
    assert client.state()["training"]["step"]
    client.post("stop", {})
    assert client.state()["training"].items() >= {"step": None, "error": "Stopped.", "model": False}.items()


@pytest.mark.slow
def test_a_model_that_cannot_be_delivered_still_has_its_scores_and_report(client):
    key = client.add("a.png", textured_photo(1))
    for name, place in {"grass": GRASS_AT, "road": ROAD_AT, "water": WATER_AT}.items():
        client.paint(key, name, place)
    client.post("train", {})
    until(lambda: not client.state()["training"]["step"], 400)
    training = client.state()["training"]
    assert (training["lines"], training["error"]) == (["Packed."], "The link is down.")
    assert not training["scores"]["held_out"] and training["scores"]["mean_recall"] > 0.9
    assert client.shown(key, "model") == ["grass", "road", "water"]
    assert b"next.ofm" in client.ask("report")[1] and client.ask("map.png")[0] == 404


@pytest.mark.slow
def test_an_orthophoto_is_trained_on_and_mapped(tmp_path):
    place = Affine(0.1, 0, 500_000, 0, -0.1, 5_000_000)
    with rasterio.open(tmp_path / "o.tif", "w", "GTiff", 480, 320, 3, "EPSG:32632", place, "uint8") as file:
        file.write(textured_photo(1).transpose(2, 0, 1)[::-1])
    with label_page(tmp_path / "o.tif", tmp_path / "site.ofm", port=0) as served:
        client = Client(served.url, served.editor, tmp_path)
        (window,) = client.state()["pictures"]
        for name, spot in {"grass": GRASS_AT, "road": ROAD_AT, "water": WATER_AT}.items():
            client.paint(window["key"], name, spot)
        client.post("train", {})
        until(lambda: not client.state()["training"]["step"], 400)
        assert client.state()["training"]["error"] is None
        zones = [feature["properties"] for feature in json.loads(client.ask("map.geojson")[1])["features"]]
    for name in ("grass", "road", "water"):  # 16 m × 32 m each, of which the borders may be unknown
        assert sum(zone["area_m2"] for zone in zones if zone["class"] == name) == pytest.approx(512, rel=0.4)
    assert model_file.load(tmp_path / "site.ofm").ground_resolution == pytest.approx(0.1, rel=1e-3)
