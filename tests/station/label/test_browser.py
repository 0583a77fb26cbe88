"""The labelling page in a browser, served by `overfly label`."""

import json
from contextlib import contextmanager

import pytest
import shapely
from playwright.sync_api import expect
from tests.support.browser import CHROMIUM, chromium, visiting
from tests.support.daemons import started
from tests.support.labels import save_photo
from tests.support.painting import (
    GRASS_AT,
    ROAD_AT,
    WATER_AT,
    choose_class,
    drag,
    on_screen,
    open_picture,
    paint,
    ready,
    textured_photo,
)
from tests.support.waiting import until

from overfly.shared.imaging.overlay import class_colours
from overfly.station.label.page import label_page
from overfly.station.ports import reserved_port

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")]
MARKUP = '<img src=x onerror="throw 1">&amp;'
TRIANGLE = [(100, 100), (200, 100), (200, 200)]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def flight(tmp_path):
    for name, seed in (("a.png", 1), ("b.png", 2)):
        save_photo(tmp_path / "flight" / name, textured_photo(seed))
    return tmp_path / "flight"


@pytest.fixture
def url(flight):
    with label_page(flight, flight.with_name("site.ofm"), port=0) as served:
        yield served.url


@contextmanager
def labelling(browser, url, *size, **options):
    with visiting(browser, url, *size, **options) as page:
        ready(page)
        open_picture(page, "a.png")
        yield page


def saved(flight, labels, name="a.json"):
    """Waits until the file has shapes of these classes, and gives them as polygons."""

    def shapes():
        return json.loads((flight / name).read_text())["shapes"] if (flight / name).exists() else []

    until(lambda: [shape["label"] for shape in shapes()] == labels)
    return [shapely.Polygon(shape["points"]) for shape in shapes()]


def layer_at(page, layer, point):
    """Red, green, blue and alpha of one of the canvases, at a pixel of the picture."""
    script = """async ([layer, point]) => {
        const { stage } = await import("./main.js");
        const [x, y] = stage.view.screen(...point);
        return [...document.getElementById(layer).getContext("2d").getImageData(x, y, 1, 1).data];
    }"""
    return tuple(page.evaluate(script, [layer, list(point)]))


def test_with_a_mouse(browser, url, flight):
    with labelling(browser, url) as page:
        drag(page, [GRASS_AT])
        expect(page.locator("#problem")).to_contain_text("Name a class first")
        paint(page, "grass", [GRASS_AT, (80, 200)])
        assert saved(flight, ["grass"])[0].contains(shapely.LineString([GRASS_AT, (80, 200)]))
        green = (*class_colours(["grass"])[0], 255)
        until(lambda: layer_at(page, "guess", (100, 250)) == green)
        hatch = {layer_at(page, "guess", (WATER_AT[0] + step, 250))[3] for step in range(6)}
        assert min(hatch) == 0 and max(hatch) > 128

        page.get_by_label("Erase").click()
        drag(page, [(80, 150)])
        saved(flight, ["grass", "__ignore__"])
        until(lambda: layer_at(page, "labels", (80, 150))[3] == 0)
        page.click("#undo")
        until(lambda: layer_at(page, "labels", (80, 150)) == green)

        choose_class(page, MARKUP)
        page.get_by_label("Polygon").click()
        page.mouse.move(*on_screen(page, [(150, 150)])[0])
        page.mouse.wheel(0, -100)
        for corner in [*TRIANGLE, TRIANGLE[0]]:
            drag(page, [corner])
        assert saved(flight, ["grass", MARKUP])[1].hausdorff_distance(shapely.Polygon(TRIANGLE)) < 1

        page.get_by_label(f"Rename or remove {MARKUP}").click()
        page.locator("#rename input").fill("road")
        page.keyboard.press("Enter")
        expect(page.locator("#rename")).to_be_hidden()
        page.click("#undo")
        saved(flight, ["grass"])
        page.click("#redo")
        saved(flight, ["grass", "road"])
        assert all(address.startswith(url) for address in page.requested)


def test_with_keys_alone(browser, url, flight):
    with labelling(browser, url) as page:
        choose_class(page, "grass")
        choose_class(page, "road")
        for key in ("1", "]", "d", "ArrowRight", "Shift+ArrowDown", "d"):
            page.keyboard.press(key)
        (stroke,) = saved(flight, ["grass"])
        assert stroke.contains(shapely.LineString([(240, 160), (280, 160)]))
        for key in ("2", "p", "+", "d", "ArrowLeft", "d", "ArrowUp", "d", "Enter"):
            page.keyboard.press(key)
        saved(flight, ["grass", "road"])
        page.keyboard.press("Control+z")
        saved(flight, ["grass"])
        page.keyboard.press("Control+Shift+z")
        saved(flight, ["grass", "road"])
        page.keyboard.press("n")
        expect(page.locator("#name")).to_have_text("b.png")


@pytest.mark.parametrize("size", [(390, 844), (844, 390), (820, 1180)])
def test_one_finger_paints_and_two_zoom_with_every_control_in_view(browser, url, flight, size):
    with labelling(browser, url, *size, has_touch=True, is_mobile=True) as page:
        session = page.context.new_cdp_session(page)

        def touch(*steps):
            for number, fingers in enumerate([*steps, []]):
                kind = "touchEnd" if not fingers else "touchMove" if number else "touchStart"
                points = [{"x": x, "y": y, "id": k} for k, (x, y) in enumerate(fingers)]
                session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

        choose_class(page, "road")
        left, near_left, near_right, right = on_screen(page, [(x, 160) for x in (160, 200, 280, 320)])
        touch([near_left, near_right], [left, right])
        until(lambda: on_screen(page, [(200, 160)])[0] == pytest.approx(left, abs=2))
        touch(*([point] for point in on_screen(page, [(220, 160), (260, 160)])))
        assert saved(flight, ["road"])[0].contains(shapely.LineString([(220, 160), (260, 160)]))
        for control in page.locator("header button, main button, select, #size, #classes button").all():
            if control.is_visible():
                expect(control).to_be_in_viewport(ratio=0.99)


def test_a_reload_keeps_a_half_drawn_polygon_and_what_can_be_undone(browser, url, flight):
    with labelling(browser, url) as page:
        paint(page, "road", [ROAD_AT])
        page.keyboard.press("p")
        for corner in TRIANGLE:
            drag(page, [corner])
        page.reload()
        ready(page)
        page.click("#finish")
        saved(flight, ["road", "road"])
        page.click("#undo")
        page.click("#undo")
        saved(flight, [])


def test_two_tabs_see_each_others_strokes_and_undo_only_their_own(browser, url, flight):
    with labelling(browser, url) as first, labelling(browser, url) as second:
        paint(first, "grass", [GRASS_AT])
        paint(second, "road", [ROAD_AT])
        until(lambda: layer_at(first, "labels", ROAD_AT)[3] and layer_at(second, "labels", GRASS_AT)[3])
        first.click("#undo")
        saved(flight, ["road"])


def test_strokes_outlive_a_crash_of_the_program_and_then_of_the_tab(browser, flight, tmp_path):
    photos = {photo: photo.read_bytes() for photo in flight.iterdir()}
    with reserved_port() as port, browser.new_context() as context:
        arguments = "label", flight, "-o", "site.ofm", "--port", port
        with started(*arguments, cwd=tmp_path) as process:
            url, page = process.stdout.readline().strip(), context.new_page()
            page.goto(url)
            open_picture(page, "a.png")
            paint(page, "grass", [GRASS_AT])
        for point in (ROAD_AT, WATER_AT, (80, 200)):
            drag(page, [point])
        expect(page.locator("#saved")).to_have_text("3 not saved")
        expect(page.locator("#problem")).to_contain_text("not answering")
        page.click("#undo")
        page.close()
        with started(*arguments, cwd=tmp_path) as process:
            context.new_page().goto(process.stdout.readline().strip())
            assert saved(flight, ["grass"] * 3)[2].contains(shapely.Point(WATER_AT))
            process.terminate()
            assert process.wait() == 0
    assert all(photo.read_bytes() == data for photo, data in photos.items())


def test_a_stroke_that_cannot_be_saved_waits_and_says_why(browser, url, flight):
    with labelling(browser, url) as page:
        choose_class(page, "grass")
        (flight / "a.json").write_text("{")
        drag(page, [GRASS_AT])
        expect(page.locator("#saved")).to_have_text("1 not saved")
        expect(page.locator("#problem")).to_contain_text("a.json is not valid JSON")
        (flight / "a.json").unlink()
        saved(flight, ["grass"])
        expect(page.locator("#problem")).to_be_hidden()
