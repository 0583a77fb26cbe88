"""What may be replaced, through the writers that users call."""

import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from msgspec.structs import replace
from PIL import Image, PngImagePlugin
from tests.support.commands import failure_of
from tests.support.labels import labelme, save_photo, write, write_labelme
from tests.support.maps import dotted
from tests.support.models import flat_model, save_flat_model

from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import UnlocatedZones
from overfly.shared.model import model_file
from overfly.shared.results import OutputError, check_outputs
from overfly.shared.seals import ResultKind, kind_of, written_by_overfly
from overfly.station.export import ExportError, encode, export

RELEASED = Path(__file__).parents[1] / "formats" / "exports-0.1"
SUFFIXES = ".geojson", ".kml", ".csv", ".tif", ".png"
MAP, OTHER = ZoneMap.of(dotted(2)), ZoneMap.of(dotted(3))
NO_ZONES = ZoneMap.of(replace(dotted(2), zones=()))
UNLOCATED = [UnlocatedZones("a.jpg", "water", 2, 300)]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_kept(path, message, zone_map=OTHER, unlocated=()):
    before = path.read_bytes()
    with pytest.raises(ExportError, match=message):
        export(zone_map, path, unlocated)
    assert path.read_bytes() == before


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_export_of_this_version_or_the_last_is_replaced_and_keeps_its_mode(suffix):
    path = Path(shutil.copy(RELEASED / f"map{suffix}", f"zones{suffix.upper()}"))
    for mode, zone_map in (0o640, OTHER), (0o666, MAP):
        path.chmod(mode)
        before = path.read_bytes()
        export(zone_map, path)
        assert path.read_bytes() != before and kind_of(path) == ResultKind.MAP
        assert stat.S_IMODE(path.stat().st_mode) == mode
    assert list(Path().iterdir()) == [path]


def test_a_users_file_is_never_replaced():
    save_flat_model("model.json")
    for path in (
        write(Path("a.json"), labelme()),
        write(Path("a.geojson"), '{"type":"FeatureCollection","features":[\n{"type":"Feature"}\n]}\n'),
        write(Path("a.csv"), "id,class,latitude,longitude\r\n1,oak,47,8\r\n"),
        write(Path("a.kml"), "<kml><Document><name>Overfly map</name></Document></kml>"),
        write(Path("b.kml"), "x"),
        save_photo(Path("a.tif")),
        save_photo(Path("a.png")),
        Path("model.json"),
    ):
        assert_kept(path, "is not an Overfly map")
    with pytest.raises(OutputError, match="is not an Overfly model"):
        model_file.save(flat_model(), "b.kml")


def test_a_result_that_was_edited_is_the_users():
    for suffix in ".geojson", ".kml":
        path = write(Path(f"z{suffix}"), encode(MAP, suffix).replace(b"forest", b"meadow"))
        assert_kept(path, "has been edited")
    export(MAP, path := Path("z.tif"))
    with rasterio.open(path, "r+") as raster:
        raster.write(np.ones((1, 4, 4), np.uint8), window=((0, 4), (0, 4)))
    assert_kept(path, "has been edited")
    with rasterio.open(RELEASED / "map.tif") as raster:
        rasterio.shutil.copy(raster, "copy.tif")
    assert_kept(Path("copy.tif"), "has been edited")
    for old, new in (b"208.0", b"208"), (b",3,2.5", b",3,2.5,checked"):
        assert_kept(write(Path("z.csv"), encode(MAP, ".csv").replace(old, new)), "has been edited")
    drawn = b'{"type":"Feature","properties":{"class":"reed"},"geometry":null}\n],"cov'
    path = write(
        Path("old.geojson"), (RELEASED / "map.geojson").read_bytes().replace(b'\n],"cov', b",\n" + drawn)
    )
    assert_kept(path, "has been edited")


@pytest.mark.parametrize("suffix", SUFFIXES[:3])
def test_an_emptier_map_replaces_no_fuller_one(suffix):
    released = Path(shutil.copy(RELEASED / f"map{suffix}", "."))
    export(ZoneMap(), path := Path(f"z{suffix}"))
    export(ZoneMap(), path, UNLOCATED)
    export(NO_ZONES, path)
    export(MAP, path)
    for full in path, released:
        assert_kept(full, "is kept", ZoneMap(), UNLOCATED)
        assert_kept(full, "is kept", NO_ZONES)


def test_links_lead_to_what_they_name():
    labels = write(Path("a.json"), labelme())
    Path("soft.geojson").symlink_to(labels)
    Path("hard.geojson").hardlink_to(labels)
    for name in "soft.geojson", "hard.geojson":
        assert_kept(Path(name), "is not an Overfly map")
    Path("latest.kml").symlink_to("june.kml")
    export(MAP, Path("latest.kml"))
    Path("backup.kml").hardlink_to("june.kml")
    export(OTHER, Path("latest.kml"))
    assert Path("latest.kml").is_symlink() and Path("june.kml").read_bytes() == encode(OTHER, ".kml")
    assert Path("backup.kml").read_bytes() == encode(MAP, ".kml")
    Path("loop.kml").symlink_to("loop.kml")
    with pytest.raises(ExportError, match="is not an Overfly map"):
        export(MAP, Path("loop.kml"))


def test_two_outputs_are_not_one_file_and_none_is_an_input():
    Path("link.csv").symlink_to("z.kml")
    for other in "Z.KML", "link.csv":
        with pytest.raises(OutputError, match="is to be the map"):
            check_outputs([(Path("z.kml"), ResultKind.MAP), (Path(other), ResultKind.MAP)])
    export(MAP, Path("z.kml"))
    Path("same.kml").hardlink_to("z.kml")
    with pytest.raises(OutputError, match="is an input"):
        check_outputs([(Path("z.kml"), ResultKind.MAP)], [Path("same.kml")])


def test_classify_replaces_its_masks_until_one_is_painted_on():
    save_flat_model("m.ofm")
    save_photo(Path("a.jpg"))
    command = "classify", "m.ofm", "a.jpg", "--masks", "out", "--overlays", "out"
    assert failure_of(*command) is None
    Path("out/a.png").chmod(0o600)
    assert failure_of(*command) is None and stat.S_IMODE(Path("out/a.png").stat().st_mode) == 0o600
    assert written_by_overfly(Path("out/a.jpg")) and not written_by_overfly(Path("a.jpg"))
    with Image.open("out/a.png") as mask:
        mask.putpixel((0, 0), 7)
        (text := PngImagePlugin.PngInfo()).add_text("Software", mask.info["Software"])  # editors keep it
    mask.save("out/a.png", pnginfo=text)
    assert "has been edited" in failure_of(*command)
    assert Image.open("out/a.png").getpixel((0, 0)) == 7


def test_every_verb_refuses_before_its_work():
    save_flat_model("m.ofm")
    photo, labels = write_labelme(Path("site")) / "a.png", Path("site/a.json")
    shutil.copy(photo, "site/map.png")
    before = {path: path.read_bytes() for path in Path("site").iterdir()}
    for command in (
        ("train", "missing", "-o", labels),
        ("train", "missing", "-o", "new.ofm", "--report", labels),
        ("replay", "missing", "--model", "m.ofm", "--export", photo),
        ("simulate", "missing.tif", "--model", "m.ofm", "--export", labels),
        ("demo", "site", "--no-open"),
    ):
        assert "would be overwritten" in failure_of(*command)
    assert {path: path.read_bytes() for path in Path("site").iterdir()} == before


def test_pair_locks_no_station_out():
    assert failure_of("pair", "keys") is None
    Path("keys/ground.key").rename("on the laptop.key")
    assert "already trusts" in failure_of("pair", "keys", "--add", "ground")
    Path("keys/aircraft.key").rename("vault.key")
    Path("keys/aircraft.key").symlink_to("../vault.key")
    assert failure_of("pair", "keys", "--add", "tablet") is None
    assert "tablet" in Path("vault.key").read_text() and Path("keys/aircraft.key").is_symlink()
