"""Teaching from the station's page, in Chromium."""

import json
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect
from tests.support.browser import CHROMIUM, chromium, photograph, pixel_of, visiting
from tests.support.daemons import started
from tests.support.painting import paint, ready
from tests.support.proxy import free_port
from tests.support.teaching import teaching

from overfly.station.page.server import Page
from overfly.station.teaching.routes import TeachingRoutes

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]


def test_with_no_model_hatched_ground_opens_in_the_editor(tmp_path):
    with (
        teaching(tmp_path, {"model": str(tmp_path / "site.ofm"), "untaught": True}, speed=0.5) as (
            session,
            flight,
            _,
        ),
        Page(flight, port=0, teaching=TeachingRoutes(session)) as server,
        chromium() as browser,
        visiting(browser, server.url) as page,
    ):
        expect(page.locator("#problems")).to_contain_text("There is no model yet")
        expect(page.locator("#covered")).to_contain_text("covered")
        page.locator("#map").click(position=pixel_of(page, *flight.subscriber.map.grid.origin))
        expect(page.locator("#ground")).to_contain_text("Not recognised")
        photograph(page, "untaught")
        page.get_by_role("button", name="Teach here").click()
        ready(page)
        expect(page.locator("#hint")).to_contain_text("Name a class")


def test_the_latest_frame_opens_and_classes_that_would_be_lost_are_asked_about(tmp_path):
    with (
        teaching(tmp_path) as (session, flight, _),
        Page(flight, port=0, teaching=TeachingRoutes(session)) as server,
        chromium() as browser,
        visiting(browser, server.url) as page,
    ):
        page.locator("#teach-frame").click()
        ready(page)
        paint(page, "grass", [(30, 30), (60, 30)])
        paint(page, "reed", [(150, 90), (170, 90)])
        with page.expect_event("dialog") as asked:
            page.evaluate("setTimeout(() => document.querySelector('#train').click())")
        assert "knows road, water, soil, which the labels lack" in asked.value.message
        asked.value.dismiss()
        assert not session.editor.training.outcome.number
        with Page(flight, port=0) as reading:
            page.goto(reading.url)
            expect(page.locator("#overlay")).to_be_visible()
            expect(page.locator("#teach-frame")).to_be_hidden()


def test_the_verb_serves_the_editor(tmp_path):
    arguments = "station", f"tcp://127.0.0.1:{free_port()}", "--labels", "labels", "--port", "0", "--no-open"
    with (
        started(*arguments, cwd=tmp_path) as station,
        urlopen(station.stdout.readline().strip() + "label/state") as state,
    ):
        assert json.load(state)["action"] == "Train and send"
