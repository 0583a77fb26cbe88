"""The station's side of teaching: who may, what would be lost, and a link that fails."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from tests.support.models import flat_model
from tests.support.teaching import teaching
from tests.support.waiting import until

from overfly.shared.errors import OverflyError
from overfly.shared.model import model_file
from overfly.station.label.strokes import Stroke
from overfly.station.page.server import Page
from overfly.station.teaching.routes import TeachingRoutes
from overfly.trainer.fit import silent
from overfly.trainer.readers import read_datasets


def status_of(page, path, body=None, source="127.0.0.1", **headers):
    """With the token, unless another is given."""
    url = urlsplit(page.url)
    with closing(http.client.HTTPConnection(url.hostname, url.port, 60, (source, 0))) as connection:
        connection.request("GET", url.path + "shared/token")
        headers = {"X-Overfly-Token": connection.getresponse().read().decode()} | headers
        connection.request(
            "GET" if body is None else "POST", url.path + path, body and json.dumps(body), headers
        )
        return connection.getresponse().status


def test_only_this_computer_and_named_tablets_may_teach_and_only_from_the_page(tmp_path):
    with teaching(tmp_path) as (session, flight, _):
        with Page(flight, port=0, teaching=TeachingRoutes(session, ["127.0.0.2"])) as page:
            for path, body in ("teach/fetch", {"place": None}), ("label/classes", {"new": "reed"}):
                assert status_of(page, path, body, "127.0.0.3") == 403
                assert status_of(page, path, body, Origin="http://other.example") == 403
                assert status_of(page, path, body, **{"X-Overfly-Token": ""}) == 403
                assert status_of(page, path) in (404, 405)
                assert not (tmp_path / "labels").exists()
                assert status_of(page, path, body, "127.0.0.2") == status_of(page, path, body) == 200
            assert status_of(page, "label/train", {"accepted": ""}, "127.0.0.3") == 403
            assert status_of(page, "", None, "127.0.0.3") == 200
            assert status_of(page, "teach/fetch", {"place": [1e9, 0]}) == 400
        with Page(flight, port=0) as page:
            assert status_of(page, "teach/fetch", {"place": None}) == status_of(page, "label/") == 404
        with pytest.raises(OverflyError, match="one device's address"):
            TeachingRoutes(session, ["0.0.0.0"])


@pytest.mark.slow
def test_strokes_are_saved_with_the_frames_scale_and_lost_classes_are_named(tmp_path):
    with teaching(tmp_path) as (session, _, proxy):
        number, editor = session.fetch(None), session.editor
        sheet = editor.store.sheet(until(lambda: session.follow(number).get("key")))
        assert editor.store.classes() == ["grass", "road", "water", "soil"]
        proxy.mode = "cut"
        for x, name in (30, "grass"), (160, "water"):
            editor.store.draw(sheet, Stroke(name, name, [(x, 96)], 20))
        assert "knows road, soil, which" in editor.train()
        assert not editor.training.outcome.number
    (example,) = read_datasets([tmp_path / "labels"]).examples
    assert example.ground_resolution == pytest.approx(0.25, 0.01)


@pytest.mark.slow
def test_a_model_waits_out_cuts_and_keeps_the_flying_ones_spelling_and_interest(tmp_path):
    with teaching(tmp_path) as (session, _, proxy), ThreadPoolExecutor(1) as pool:
        (tmp_path / "labels").mkdir()
        before, steps = (tmp_path / "model.ofm").read_bytes(), []

        def progress(task, done, total):
            if not steps:
                proxy.mode = "cut"
            steps.append(task)

        taught = flat_model(("Grass", "reed", "Water"))
        sent = pool.submit(list, session.editor.training.destination.deliver(taught, progress))
        try:
            until(lambda: "Waiting for the link" in steps)
            assert model_file.load(tmp_path / "model.ofm")
            assert len(list(tmp_path.glob("labels/taught-*.ofm"))) == 1
        finally:
            proxy.mode = "pass"
        assert "now flies" in sent.result(120)[-1].lines[0]
    flown = model_file.load(tmp_path / "model.ofm")
    assert (flown.classes, flown.interest) == (("grass", "reed", "water"), ("reed", "water"))
    assert (tmp_path / "model.previous.ofm").read_bytes() == before


@pytest.mark.slow
def test_a_daemon_that_takes_no_models_says_so(tmp_path):
    with teaching(tmp_path, {"link.uploads": False}) as (session, *_):
        (tmp_path / "labels").mkdir()
        with pytest.raises(OverflyError, match="uploads = false"):
            list(session.editor.training.destination.deliver(flat_model(), silent))
