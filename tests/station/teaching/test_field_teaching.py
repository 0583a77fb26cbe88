"""A simulated flight over water that the model has never seen, taught from the page on a 2 Mbit/s link.

`pytest -m slow -k field_teaching_in_flight -s` prints the timings.
"""

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from tests.support.browser import CHROMIUM, chromium, inside, photograph, pixel_of, visiting
from tests.support.daemons import started
from tests.support.painting import choose_class, drag, paint, ready
from tests.support.proxy import Proxy, free_port
from tests.support.waiting import until

from overfly.onboard.frame import Frame
from overfly.onboard.recorder import RecorderOptions
from overfly.shared.geo.lens import Lens
from overfly.shared.model import model_file
from overfly.station.label.pictures import Picture
from overfly.station.label.store import LabelStore
from overfly.station.label.strokes import Stroke
from overfly.station.page.live import LiveFlight
from overfly.station.page.server import Page
from overfly.station.simulator.camera import SimulatedCamera
from overfly.station.simulator.realtime.aircraft import Aircraft
from overfly.station.simulator.scenery import centre_of, synthetic_ground
from overfly.station.simulator.settings import Settings
from overfly.station.simulator.survey import Survey
from overfly.station.teaching.routes import TeachingRoutes
from overfly.station.teaching.session import TeachingSession
from overfly.trainer.readers import read_datasets
from overfly.trainer.readers.label_files import read_json
from overfly.trainer.training import train

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]
LINK = 2e6 / 8  # bytes a second
PATIENCE = 600  # seconds, for a machine that is busy


def deepest(mask, count):
    """The middles and radii of the largest discs that fit in a mask, apart from each other."""
    depth = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1].copy()
    for _ in range(count):
        _, radius, _, middle = cv2.minMaxLoc(depth)
        if radius > 12:
            yield middle, radius
        cv2.circle(depth, middle, int(2 * radius), 0, -1)


def first_model(survey, folder):
    """Labels in `folder`/labels, taken from the truth of three photos, and their model: all but water."""
    store, lens = LabelStore(folder / "labels"), Lens(field_of_view=survey.settings.field_of_view)
    for second in 20, 45, 55:
        frame, truth = (
            Frame(survey.photo(second), 0.0, 0, lens=lens, pose=survey.pose(second)),
            survey.truth(second),
        )
        sheet = store.offer(
            Picture.of_frame(frame, str(second), str(second), folder / f"before-{second}.jpg")
        )
        for label, name in enumerate(survey.ground.classes):
            for middle, radius in deepest(truth == label, 3 * (name != "water")):
                store.draw(sheet, Stroke(f"{name} {middle}", name, [middle], 0.9 * radius))
    model = train(read_datasets([store.folder]), teacher=False).model
    model_file.save(model, folder / "model.ofm")
    return model


def early_water(ground):
    """Places well inside the water that only the first ten seconds of the flight show."""
    inner = cv2.erode((ground.truth == ground.classes.index("water")).view(np.uint8), np.ones((17, 17)))
    east, north = ((np.argwhere(inner)[::40, ::-1] - centre_of(inner)) * (1, -1) * ground.resolution).T
    early = (east < -110) & (north < -82)
    assert early.sum() > 50
    return [ground.to_earth(*place)[::-1] for place in zip(east[early], north[early], strict=True)]


def share_in_water(zone_map, places):
    pieces = [zone_map.piece_at(*place) for place in places]
    return np.mean([bool(piece) and zone_map.classes[piece.label] == "water" for piece in pieces])


def is_idle():
    """Whether two threads that only compute get a core each."""

    def share(_):
        wall, cpu, block = time.monotonic(), time.thread_time(), bytes(1 << 20)
        while time.monotonic() < wall + 0.5:
            hashlib.sha256(block)
        return (time.thread_time() - cpu) / (time.monotonic() - wall)

    with ThreadPoolExecutor(2) as pool:
        return min(pool.map(share, range(2))) > 0.85


def test_field_teaching_in_flight(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))  # the daemon's, so that both have one local token
    idle = is_idle()
    survey = Survey(synthetic_ground(0), Settings(height=90, speed=12, gps_noise=1, attitude_error=1))
    ground, endpoint = survey.ground, f"tcp://127.0.0.1:{free_port()}"
    assert "water" not in first_model(survey, tmp_path).classes
    water = early_water(ground)
    with ExitStack() as stack:
        aircraft = stack.enter_context(Aircraft(survey))
        (tmp_path / "overfly.toml").write_text(
            f'model = "model.ofm"\nsource = "{aircraft.source}"\ncamera = {{latency = 0, deadline = 30}}\n'
            f"view.field_of_view = {survey.settings.field_of_view}\n"
            f'autopilot = {{connection = "{aircraft.autopilot}", system = 1}}\n'
            f'link = {{publish = "{endpoint}", budget = 2000}}\n'  # as a paired daemon has it
        )
        log = stack.enter_context((tmp_path / "daemon.log").open("w"))
        stack.enter_context(started("run", "--config", "overfly.toml", cwd=tmp_path, stderr=log))
        proxy = stack.enter_context(Proxy(endpoint))
        proxy.rate = LINK
        flight = stack.enter_context(LiveFlight(proxy.endpoint, RecorderOptions(enabled=False)))
        heard = flight.subscriber
        session = stack.enter_context(TeachingSession(heard, tmp_path / "labels"))
        server = stack.enter_context(Page(flight, port=0, teaching=TeachingRoutes(session)))
        page = stack.enter_context(visiting(stack.enter_context(chromium()), server.url))
        page.set_default_timeout(PATIENCE * 1000)
        until(lambda: heard.map.grid, PATIENCE)
        aircraft.set_off()
        until(lambda: aircraft.survey_time(time.monotonic()) > 15, PATIENCE)

        # A tap on the water behind the aircraft, whatever it was taken for, while the link is down.
        proxy.mode = "cut"
        page.locator("#map").click(position=pixel_of(page, *water[len(water) // 2]))
        photograph(page, "chosen")
        page.locator("#teach-zone" if inside(page, "store.chosen") else "#teach-place").click()
        expect(page.locator("#fetching")).to_contain_text("Waiting for the link")
        photograph(page, "fetching")
        proxy.mode = "pass"
        ready(page)
        sheet = session.editor.store.sheet(page.url.partition("#")[2])
        assert sheet.picture.header.size == survey.settings.size

        pose = sheet.picture.pose
        truth = SimulatedCamera(ground, survey.settings).truth(
            *ground.projection(pose.longitude, pose.latitude), pose.attitude
        )
        proxy.mode = "cut"
        choose_class(page, "water")
        *dabs, last = (
            [(x - 4, y), (x + 4, y)] for (x, y), _ in deepest(truth == ground.classes.index("water"), 6)
        )
        for dab in dabs:
            drag(page, dab)
        paint(page, "water", last)
        photograph(page, "editor")
        proxy.mode = "pass"
        until(lambda: heard.caught_up, PATIENCE)
        before, status = heard.map, heard.latest["status"]
        assert share_in_water(before, water) == 0

        pressed = time.monotonic()
        page.get_by_role("button", name="Train and send").click()
        until(
            lambda: heard.latest["status"].model != status.model or session.editor.training.outcome.error,
            PATIENCE,
        )
        assert not session.editor.training.outcome.error
        flown = time.monotonic() - pressed
        until(
            lambda: time.sleep(0.1) or any(zone.name == "water" for zone in heard.map.zones.values()),
            PATIENCE,
        )
        appeared = time.monotonic() - pressed
        until(lambda: time.sleep(0.2) or share_in_water(heard.map, water) > 0.8, PATIENCE)
        behind = time.monotonic() - pressed - appeared
        until(lambda: heard.latest["status"].remapping is None, PATIENCE)
        done, after = time.monotonic() - pressed - appeared, heard.latest["status"]
        expect(page.locator("#lines")).to_contain_text("The aircraft now flies")
        photograph(page, "sent")
        page.get_by_role("button", name="Back to labels").click()
        page.locator("#back").click()
        expect(page.locator("#classes")).to_contain_text("water")
        photograph(page, "taught")
        share, dropped = share_in_water(heard.map, water), after.dropped - status.dropped

    assert len({shape["stroke"] for shape in read_json(sheet.path)["shapes"]}) == len(dabs) + 1
    assert "water" in model_file.load(tmp_path / "model.ofm").classes
    assert not any("stays as it was" in problem for problem in after.problems)
    idle = idle and is_idle()
    print(
        f"\nAfter the press: flying in {flown:.1f} s, water on the map in {appeared:.1f} s. After that: "
        f"on earlier ground in {behind:.1f} s ({share:.0%} of it), all remapped in {done:.1f} s. "
        f"Dropped {dropped} of {after.frames - status.frames + dropped} frames. "
        + ("The machine was idle." if idle else "The machine was busy, so these are not judged.")
    )
    if idle:
        assert (appeared <= 20, max(behind, done) <= 60, dropped) == (True, True, 0)
