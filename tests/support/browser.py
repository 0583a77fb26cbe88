"""The Chromium on PATH, headless, and ways to read the station's map in it."""

import io
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
SCREENS = {"laptop": (1280, 800), "tablet": (820, 1180), "phone": (390, 780)}
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def visiting(browser, url, width=1280, height=800, **options):
    """A page with `requested`, its requests' addresses. An error in its scripts fails the test."""
    with browser.new_context(viewport={"width": width, "height": height}, **options) as context:
        page, errors = context.new_page(), []
        page.requested = []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("request", lambda request: page.requested.append(request.url))
        page.goto(url)
        try:
            yield page
        finally:
            assert not errors, errors


def inside(page, expression):
    """Its value, with the page's own `store` and `map` in scope."""
    return page.evaluate(
        f"async () => {{ const {{store, map}} = await import('./main.js'); return {expression} }}"
    )


def pixel_of(page, longitude, latitude):
    x, y = inside(page, f"map.view.pixel({longitude}, {latitude})")
    return {"x": x, "y": y}


def colour_at(page, longitude, latitude):
    """Red, green and blue on the screen; None while the map is looking elsewhere."""
    corner, spot = page.locator("#map").bounding_box(), pixel_of(page, longitude, latitude)
    if not (0 <= spot["x"] < corner["width"] and 0 <= spot["y"] < corner["height"]):
        return None
    png = page.screenshot(
        clip={axis: int(corner[axis] + spot[axis]) for axis in "xy"} | {"width": 1, "height": 1}
    )
    return Image.open(io.BytesIO(png)).getpixel((0, 0))[:3]


def photograph(page, name):
    """With OVERFLY_SCREENSHOTS naming a folder, saves the page there at each size. The laptop's is last."""
    if folder := os.environ.get("OVERFLY_SCREENSHOTS"):
        for device, (width, height) in reversed(SCREENS.items()):
            page.set_viewport_size({"width": width, "height": height})
            page.wait_for_timeout(700)
            page.screenshot(path=Path(folder, f"{name}-{device}.png"))
