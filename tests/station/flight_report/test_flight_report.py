import json
import re
import shutil
from pathlib import Path

import pyogrio.raw
import pytest
import rasterio
import shapely
from PIL import Image
from tests.support.browser import CHROMIUM, chromium, visiting
from tests.support.commands import failure_of
from tests.support.models import save_flat_model
from tests.support.surveys import small_survey

from overfly.station.simulator.photos import write_flight

ODD = "<b onclick=x>&wet"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """A flight with control points, a photo with no position, and two fields of which one is half unseen."""
    folder, survey = tmp_path_factory.mktemp("job"), small_survey(control_points=5, gps_bias=3)
    write_flight(survey, folder / "photos")
    Image.open(folder / "photos/SIM_00002.jpg").copy().save(folder / "photos/<i>lost.jpg")
    save_flat_model(folder / "model.ofm")
    boxes = {ODD: shapely.box(-70, -50, 0, 50), "east": shapely.box(10, -50, 300, 50)}
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": {
                "type": "Polygon",
                "coordinates": [[survey.ground.to_earth(*xy)[::-1] for xy in box.exterior.coords]],
            },
        }
        for name, box in boxes.items()
    ]
    (folder / "fields.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return folder


@pytest.fixture
def replay(job, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments, flight=job / "photos": (
        failure_of("replay", flight, "--model", job / "model.ofm", *arguments),
        capsys.readouterr().out,
    )


def hectares_in(page):
    """The first table's."""
    rows = re.findall(r"<bdi>([^<]*)</bdi></span></th><td>([\d.]+)</td>", page[: page.index("</table>")])
    return {name: float(area) for name, area in rows}


def geopackage_hectares(path):
    _, _, shapes, (names,) = pyogrio.raw.read(path, layer="zones", columns=["class"])
    return {name: shapely.area(shapely.from_wkb(shapes[names == name])).sum() / 1e4 for name in set(names)}


def test_one_command_gives_a_map_a_mosaic_and_a_report_that_agree(job, replay):
    given = "--boundary", job / "fields.geojson", "--gcp", job / "photos/gcp_list.txt", "--crs", "EPSG:25836"
    failure, output = replay(
        *given, "--export", "r.html", "--export", "m.gpkg", "--mosaic", "m.tif", "--json"
    )
    facts, page = json.loads(output), Path("r.html").read_text("utf-8")
    assert failure is None and facts["mosaic"]["crs"] == "EPSG:25836"
    mapped, reported = geopackage_hectares("m.gpkg"), hectares_in(page)
    assert mapped and {name: reported[name] for name in mapped} == pytest.approx(mapped, rel=0.002, abs=0.001)
    assert (
        reported["unseen"] == pytest.approx(facts["unseen"]["hectares"], abs=0.001) and reported["unseen"] > 1
    )
    for words in "not a true orthophoto", "in 1 gap", "gcp05", "no position (1)", "cannot tell unfamiliar":
        assert words in page
    assert "&lt;b onclick" in page and "<b onclick" not in page and "<i>lost" not in page
    assert not re.search(r'<script|(src|href)="(?!data:)', page) and str(job) not in page


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_report_fits_a_phone_and_prints_on_a_few_pages(job, replay):
    assert replay("--boundary", job / "fields.geojson", "--export", "r.html")[0] is None
    assert [path.name for path in Path().iterdir()] == ["r.html"]
    with chromium() as browser, visiting(browser, Path("r.html").resolve().as_uri(), 360) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert 3 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 5
        assert all(url.startswith(("file:", "data:")) for url in page.requested)


def test_a_mosaic_can_be_mapped_and_reported_on_as_an_orthomosaic(replay):
    assert "not a true orthophoto" in replay("--mosaic", "m.tif", "--mosaic-resolution", 0.5)[1]
    with rasterio.open("m.tif") as file:
        assert file.res == (0.5, 0.5)
    assert replay("--export", "r.html", flight="m.tif")[0] is None
    page = Path("r.html").read_text("utf-8")
    assert "Orthomosaic" in page and "frames aligned" not in page and sum(hectares_in(page).values()) > 2
    assert "takes no --mosaic" in replay("--mosaic", "n.tif", flight="m.tif")[0]


def test_a_partial_flight_says_so_and_a_failed_mosaic_costs_nothing_else(job, replay):
    photos = shutil.copytree(job / "photos", Path("photos"))
    (photos / "SIM_00005.jpg").write_bytes((photos / "SIM_00005.jpg").read_bytes()[:3000])
    outputs = "--export", "r.html", "--export", "m.csv", "--mosaic", "m.tif"
    assert "would only be larger" in replay(*outputs, "--mosaic-resolution", 0.001, flight=photos)[0]
    assert Path("m.csv").exists() and not Path("m.tif").exists()
    assert re.search("The result is partial.*SIM_00005", Path("r.html").read_text("utf-8"))


def test_outputs_are_checked_before_the_work(replay):
    Path("mine.html").write_text("<p>mine")
    for arguments, message in (
        (("--export", "mine.html"), "not an Overfly flight report"),
        (("--export", "m.tif", "--mosaic", "M.TIF"), "a name of its own"),
        (("--mosaic", "m.png"), "End m.png in .tif"),
        (("--mosaic-resolution", 1), "Give --mosaic"),
    ):
        failure, output = replay(*arguments)
        assert message in failure and not output


@pytest.mark.slow
def test_seneca_from_photos_to_deliverables(data, job, replay):
    failure, _ = replay(
        "--export", "r.html", "--export", "m.gpkg", "--mosaic", "m.tif", flight=data / "flights/seneca"
    )
    mapped, reported = geopackage_hectares("m.gpkg"), hectares_in(Path("r.html").read_text("utf-8"))
    assert failure is None and mapped
    assert {name: reported[name] for name in mapped} == pytest.approx(mapped, rel=0.002, abs=0.001)
    with rasterio.open("m.tif") as file:
        shown = (file.dataset_mask() > 0).sum() * 0.1**2 / 1e4
    assert shown == pytest.approx(sum(reported.values()), rel=0.01)
