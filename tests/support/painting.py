"""Drives the labelling page in a browser, as its user would."""

import cv2
import numpy as np
import shapely
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


def ready(page):
    """Waits until a picture is shown."""
    page.locator("#stage[data-shown]").wait_for()


def open_picture(page, name):
    page.locator("#pictures").get_by_title(name, exact=True).click()
    expect(page.locator("#name")).to_have_text(name)
    ready(page)


def choose_class(page, name):
    """Adds it if it is new."""
    button = page.locator("#classes").get_by_title(name, exact=True)
    if button.count():
        button.click()
    else:
        page.locator("#new-class").fill(name)
        page.keyboard.press("Enter")
    expect(button).to_have_attribute("aria-pressed", "true")


def on_screen(page, points):
    """Where these pixels of the picture are in the window."""
    corner = page.locator("#pointer").bounding_box()
    script = "async points => { const {stage} = await import('./main.js');"
    script += "return points.map(point => stage.view.screen(...point)) }"
    return (
        np.array(page.evaluate(script, np.array(points, float).tolist())) + [corner[a] for a in "xy"]
    ).tolist()


def drag(page, points):
    """One stroke of the mouse through these pixels of the picture."""
    first, *rest = on_screen(page, points)
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point)
    page.mouse.up()


def paint(page, name, points):
    """A stroke of a class, saved."""
    choose_class(page, name)
    drag(page, points)
    expect(page.locator("#saved")).to_have_text("Saved")


def stroke_within(outline, radius):
    """A line for a brush of this radius: the longest straight one through the middle of a polygon."""
    polygon = shapely.make_valid(shapely.Polygon(outline))
    middle = shapely.get_coordinates(shapely.maximum_inscribed_circle(polygon))[0]
    inner, turns = polygon.buffer(-radius), np.radians(np.arange(0, 180, 5))
    ways = 1e4 * np.column_stack([np.cos(turns), np.sin(turns)])
    chords = shapely.get_parts([inner & shapely.LineString([middle - way, middle + way]) for way in ways])
    through = [chord for chord in chords if chord.distance(shapely.Point(middle)) < 1]
    return shapely.get_coordinates(max(through, key=lambda chord: chord.length)) if through else middle[None]


GRASS_AT, ROAD_AT, WATER_AT = (80, 80), (240, 80), (400, 80)


def textured_photo(seed, water=True):
    """480 × 320 px in upright bands of grass, road and water; without `water`, grass again."""
    rng = np.random.default_rng(seed)
    grass, road, lake = ((50, 130, 60), 22), ((150, 150, 150), 8), ((150, 90, 30), 3)
    bands = [
        colour + rng.normal(0, grain, (320, 160, 1))
        for colour, grain in (grass, road, lake if water else grass)
    ]
    light = cv2.resize(rng.normal(0, 7, (8, 12)), (480, 320))  # so that no two are taken for one picture
    return (np.hstack(bands) + light[..., None]).clip(0, 255).astype(np.uint8)
