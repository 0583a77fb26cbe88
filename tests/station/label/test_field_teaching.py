"""From a real flight's photos to its map, with no labels but a few strokes in the browser."""

import json
import shutil
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from playwright.sync_api import expect
from tests.support.browser import CHROMIUM, chromium, visiting
from tests.support.painting import open_picture, paint, ready, stroke_within
from tests.support.references import Reference

from overfly.onboard.replay import replay
from overfly.shared.geo.earth import metres_per_degree
from overfly.shared.recognizer import Recognizer
from overfly.station.label.page import label_page

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")]
# What a user would know by looking. The reference's points come from the labels of other photos.
KNOWLEDGE = Path(__file__).parents[3] / "docs/caliterra/test"
STROKES_A_CLASS, BRUSH = 5, 30


class ExportReference(Reference):
    """Scores the zones of an export, each with a `name` and a `shape`."""

    def zones_under_covers(self, zones, shift):
        points = np.array([place for _, *place in self.covers])
        points += np.divide(shift, metres_per_degree(points[0, 1]))
        found = shapely.STRtree(shapely.points(points)).query([zone.shape for zone in zones], "intersects")
        under = {point: zones[zone] for zone, point in found.T.tolist()}
        return list(map(under.get, range(len(points))))


def planned_strokes():
    """By photo: each class's largest polygon in every photo that shows it, then its second largest."""
    ranked = defaultdict(list)
    for file in sorted(KNOWLEDGE.glob("*.json")):
        content, seen = json.loads(file.read_text()), defaultdict(int)
        for shape in sorted(content["shapes"], key=lambda shape: -shapely.Polygon(shape["points"]).area):
            seen[shape["label"]] += 1
            rank = seen[shape["label"]], -shapely.Polygon(shape["points"]).area
            ranked[shape["label"]].append((rank, f"{file.stem}.jpg", shape["points"]))
    plan = defaultdict(list)
    for name, polygons in sorted(ranked.items()):
        for _, photo, points in sorted(polygons)[:STROKES_A_CLASS]:
            plan[photo].append((name, stroke_within(points, BRUSH)))
    return plan


def painted_ground(flight, locate):
    outlines = [
        [locate(f"{file.stem}.jpg", *point) for point in shape["points"]]
        for file in flight.glob("*.json")
        for shape in json.loads(file.read_text())["shapes"]
    ]
    return shapely.union_all([shapely.make_valid(shapely.Polygon(outline)) for outline in outlines])


def test_field_teaching_maps_caliterra_from_twenty_strokes(data, tmp_path, teacher):
    reference, flight, model = ExportReference(data, "caliterra"), tmp_path / "flight", tmp_path / "site.ofm"
    shutil.copytree(reference.folder, flight, ignore=shutil.ignore_patterns("*.json"))
    flight.chmod(0o755)
    plan = planned_strokes()
    assert sum(map(len, plan.values())) <= 20

    with (
        label_page(flight, model, port=0) as served,
        chromium() as browser,
        visiting(browser, served.url) as page,
    ):
        ready(page)
        for photo, strokes in plan.items():
            open_picture(page, photo)
            for name, points in strokes:
                paint(page, name, points)
        page.click("#train")
        expect(page.locator("#map, #failure").filter(visible=True)).to_have_count(1, timeout=500_000)
        expect(page.locator("#failure")).to_be_empty()
        expect(page.locator("#map img")).not_to_have_js_property("naturalWidth", 0)
        expect(page.locator("#scores h2").first).to_contain_text("Mean recall")
        with page.expect_download() as download:
            page.get_by_role("link", name="GeoJSON").click()
        features = json.loads(download.value.path().read_text())["features"]

    shown = [
        SimpleNamespace(name=f["properties"]["class"], shape=shapely.geometry.shape(f)) for f in features
    ]
    painted = painted_ground(flight, replay(flight, Recognizer.load(model)).locate)
    _, shift = reference.recall(shown)
    points = np.array([place for _, *place in reference.covers])
    moved = points + np.divide(shift, metres_per_degree(points[0, 1]))
    covered = shapely.intersects_xy(painted, points) | shapely.intersects_xy(painted, moved)
    reference.covers = [cover for cover, under in zip(reference.covers, covered, strict=True) if not under]
    recall, shift = reference.recall(shown)
    print(f"Mean recall {recall:.3f} at {len(reference.covers)} of {len(points)} points")
    assert len(reference.recalls(shown, shift)) == 4
    assert recall >= 0.85, reference.recalls(shown, shift)
