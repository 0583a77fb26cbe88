import cv2
import msgspec
import numpy as np
import pytest
import shapely
from tests.support.flights import GRASS, HOME, ROAD, SOIL, WATER, LabelReader, in_metres, shoot, to_degrees

from overfly.onboard.pipeline.fusion import connectivity, evidence, mapper
from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.shared import packed_dict
from overfly.shared.geo import zone_map
from overfly.shared.geo.zone_map import PackedMap, ZoneMap
from overfly.shared.geo.zones import FIRST_PIECE, PATCH, MapChanges, MapError
from overfly.shared.model.grid import UNKNOWN
from overfly.shared.outlines import coverage, outline

TILE = 2 * 40 * np.tan(np.radians(65.4705 / 2)) / 48  # metres, from the usual 40 m


@pytest.fixture(autouse=True, params=["plain", "packed"])
def kind_of_map(request, monkeypatch):
    """Packed as in flight, but so tightly that these small maps are unpacked again and again."""
    if request.param == "packed":
        monkeypatch.setattr(mapper, "ZoneMap", PackedMap)
        monkeypatch.setattr(packed_dict, "_OPEN", 1)
        monkeypatch.setattr(zone_map, "_run_of_ids", lambda zone: zone // 2)


class Flight:
    """A pipeline, and a subscriber that must hold the same map after every frame."""

    def __init__(self, interest=None, home=HOME, **options):
        self.pipeline = Pipeline(LabelReader(interest=interest), check_heading=False, **options)
        self.home, self.copy, self.sent, self.frames = home, ZoneMap(), [], 0

    @property
    def map(self):
        return self.pipeline.map

    def over(self, ground, places=((0, 0),), **options):
        for east, north in places:
            frame = shoot(ground, east, north, index=self.frames, home=self.home, **options)
            self.frames += 1
            self.send(self.pipeline.process(frame).changes)
        self.send(self.pipeline.flush())
        return self

    def send(self, changes):
        if changes:
            self.sent.append(changes)
            self.copy.apply(msgspec.msgpack.decode(msgspec.msgpack.encode(changes), type=MapChanges))
        assert self.copy == self.map

    def zones(self, name):
        return sorted((zone for zone in self.map.zones.values() if zone.name == name), key=lambda z: -z.area)


def discs(*circles):
    return lambda x, y: np.where(
        np.any([np.hypot(x - a, y - b) < r for a, b, r in circles], axis=0), WATER, GRASS
    )


def north(start, end, step=5, east=0):
    return [(east, y) for y in range(start, end + 1, step)]


@pytest.mark.parametrize("home", [HOME, (151.2, -33.9), (180.0, -16.8)])
def test_a_pond_seen_many_times_is_one_zone_in_its_place(home):
    flight = Flight(("water",), home).over(discs((3, 4, 10)), north(-40, 30), angles=(25, 10, -11))
    (pond,) = flight.map.zones.values()
    shape = shapely.union_all(
        shapely.buffer(shapely.get_parts(in_metres(outline(flight.map, pond.id), home)), 1e-3)
    )
    assert shape.boundary.hausdorff_distance(shapely.Point(3, 4).buffer(10).boundary) < TILE
    assert pond.area == pytest.approx(314, rel=0.04) and pond.area == pytest.approx(shape.area, rel=0.01)
    assert 5 <= pond.sightings <= 9 and pond.confidence > 0.85 and 2 < pond.uncertainty < 4
    assert outline(flight.map, pond.id).intersects(shapely.Point(pond.longitude, pond.latitude))
    assert {zone.id for changes in flight.sent for zone in changes.zones} == {pond.id}


def test_not_seen_differs_from_nothing_there():
    flight = Flight(("water",)).over(discs((500, 0, 1)))
    covered = in_metres(coverage(flight.map))
    assert not flight.map.zones and flight.map.area_covered() == pytest.approx(48 * 32 * TILE**2, rel=0.04)
    assert covered.contains(shapely.Point(24, 16)) and not covered.contains(shapely.Point(0, 19))


def test_an_island_is_a_hole():
    flight = Flight().over(lambda x, y: np.where(abs(np.hypot(x, y) - 10) < 4, WATER, GRASS))
    (moat,) = flight.zones("water")
    assert len(outline(flight.map, moat.id).interiors) == 1 and len(flight.zones("grass")) == 2
    assert flight.map.piece_at(moat.longitude, moat.latitude).zone == moat.id


def test_zones_merge_split_and_are_withdrawn():
    apart = (-14, 0, 8), (14, 0, 5)
    flight = Flight(("water",)).over(discs(*apart))
    large, small = (zone.id for zone in flight.zones("water"))
    flight.over(lambda x, y: np.where((abs(y) < 2) & (abs(x) < 14), WATER, discs(*apart)(x, y)), [(0, 0)] * 2)
    assert list(flight.map.zones) == [large]
    assert (small, large) in [pair for changes in flight.sent for pair in changes.merged]
    flight.over(discs(*apart), [(0, 0)] * 3)
    first, second = flight.zones("water")
    assert first.id == large and second.id not in (large, small)
    flight.over(discs(apart[0]), [(0, 0)] * 8)
    assert list(flight.map.zones) == [large]
    assert second.id in [zone for changes in flight.sent for zone in changes.withdrawn]


def test_one_wrong_or_blank_frame_is_outvoted():
    pond = discs((0, 0, 8))
    flight = Flight().over(pond, [(0, 0)] * 3)
    before = flight.zones("water")[0]
    flight.over(lambda x, y: np.full(x.shape, SOIL)).over(lambda x, y: np.full(x.shape, UNKNOWN))
    after = flight.zones("water")[0]
    assert (after.id, after.area) == (before.id, before.area) and after.confidence < before.confidence
    assert not flight.zones("soil")


def test_the_smallest_zone_can_be_chosen():
    ground = discs((-10, 5, 6), (10, 5, 2.5), (0, -8, 0.8))
    assert [len(Flight(("water",), min_area=a).over(ground).map.zones) for a in (0, None, 50)] == [3, 2, 1]


def whole_raster(zone_map):
    keys = np.array(list(zone_map.patches))
    west, south = keys.min(axis=0)
    labels, ids = np.full((2, *(np.ptp(keys, axis=0)[::-1] + 1) * PATCH), -1)
    for (x, y), patch in zone_map.patches.items():
        table = np.array([(-1, -1)] * FIRST_PIECE + [(piece.label, piece.zone) for piece in patch.pieces])
        cells = table[np.frombuffer(patch.cells(), np.uint8).reshape(PATCH, PATCH)]
        window = np.s_[
            (y - south) * PATCH : (y - south + 1) * PATCH, (x - west) * PATCH : (x - west + 1) * PATCH
        ]
        labels[window], ids[window] = cells[..., 0], cells[..., 1]
    return labels, ids


def blobs(rng, metres):
    field = rng.random((3, 64, 64), np.float32) * np.float32([1.3, 1, 0.8])[:, None, None]

    def ground(x, y):
        maps = [np.float32(v / metres) for v in (x, y)]
        return np.argmax(
            [cv2.remap(f, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP) for f in field], axis=0
        )

    return ground


@pytest.mark.parametrize("seed", range(6))
def test_zones_are_always_the_connected_regions_of_the_whole_map(seed, monkeypatch):
    """The ground changes with every frame, and evidence is evicted all the time."""
    monkeypatch.setattr(evidence, "SLOTS", 6)
    monkeypatch.setattr(connectivity, "SEARCH_LIMIT", 10**6)
    rng, flight, ended = np.random.default_rng(seed), Flight(), set()
    for _ in range(25):
        flight.over(blobs(rng, 3 + seed), [rng.uniform(-35, 35, 2)], angles=(rng.uniform(0, 360), 0, 0))
        labels, ids = whole_raster(flight.map)
        sizes = {}
        for label in range(3):
            count, regions = cv2.connectedComponents(np.uint8(labels == label), connectivity=4)
            pairs, cells = np.unique((ids * count + regions)[regions > 0], return_counts=True)
            assert len(pairs) == count - 1 == len(set(pairs // count) - set(sizes))
            sizes |= dict(zip(pairs // count, cells, strict=True))
        assert {z for z, cells in sizes.items() if cells >= 6} <= set(flight.map.zones) <= set(sizes)
        for zone in flight.map.zones.values():
            assert zone.area == pytest.approx(sizes[zone.id] * flight.map.grid.cell**2, abs=0.02, rel=1e-4)
        ended |= {zone for zone, _ in flight.sent[-1].merged}
        assert not ended & set(sizes)
    shapes = [outline(flight.map, zone) for zone in flight.map.zones]
    assert all(shape.is_valid and shape.geom_type == "Polygon" and shape.exterior.is_ccw for shape in shapes)
    assert shapely.union_all(shapes).area == pytest.approx(
        sum(shape.area for shape in shapes), rel=1e-6, abs=0
    )
    for zone, shape in zip(flight.map.zones.values(), shapes, strict=True):
        assert shape.contains(shapely.Point(zone.longitude, zone.latitude))


def road(x, y):
    return np.where(abs(x - 6 * np.sin(y / 30)) < 4, ROAD, GRASS)


def test_a_zone_that_grows_all_flight_costs_no_more_as_it_does():
    flight = Flight().over(road, [(0, 0)] * 2 + north(0, 4000, 20))
    (zone,) = flight.zones("road")
    assert zone.area == pytest.approx(8 * 4034, rel=0.03)
    sizes = [len(msgspec.msgpack.encode(changes)) for changes in flight.sent]
    assert np.mean(sizes[-50:]) < 1.15 * np.mean(sizes[5:55]) < 1000
    assert len(flight.pipeline.mapping.mapper._evidence._pool) == evidence.SLOTS < len(flight.map.patches) / 3
    flight.over(lambda x, y: np.full(x.shape, SOIL), [(0, 0)])  # long evicted, and still not overruled
    assert [again.id for again in flight.zones("road")] == [zone.id]


def test_a_vast_zone_cut_in_two_stays_one_zone_of_two_parts(monkeypatch):
    monkeypatch.setattr(connectivity, "SEARCH_LIMIT", 8)
    plain = lambda x, y: np.where(abs(x) < 9, ROAD, SOIL)  # noqa: E731
    flight = Flight(("road",)).over(plain, north(0, 600, 25))
    flight.over(lambda x, y: np.where(abs(y - 300) < 5, WATER, plain(x, y)), [(0, 300)] * 4)
    (zone,) = flight.map.zones.values()
    shape = outline(flight.map, zone.id)
    assert shape.is_valid and len(shape.geoms) == 2


def test_video_rate_frames_fit_a_slow_link():
    ground, pipeline, sent = (
        blobs(np.random.default_rng(0), 12),
        Pipeline(LabelReader(), check_heading=False),
        0,
    )
    for index in range(600):  # a minute at 10 m/s
        changes = pipeline.process(shoot(ground, 0, index, time=index / 10, size=(60, 34))).changes
        sent += len(msgspec.msgpack.encode(changes)) if changes else 0
    assert 100 < sent / 60 < 1300


def test_a_restored_map_carries_on_with_its_ids():
    ground = lambda x, y: np.where(np.hypot(x - 18, y % 60 - 30) < 5, WATER, road(x, y))  # noqa: E731
    first = Flight().over(ground, north(0, 90))
    saved = msgspec.json.encode(ZoneMap.of(*first.sent).snapshot())
    second = Flight()
    second.pipeline.restore(msgspec.json.decode(saved, type=MapChanges))
    second.copy = ZoneMap.of(first.map.snapshot())
    known = set(first.map.zones)
    for flight in first, second:
        flight.over(ground, north(95, 200))
    assert known < set(second.map.zones) and len(first.map.zones) == len(second.map.zones)
    for zone in known:
        assert second.map.zones[zone].area == pytest.approx(first.map.zones[zone].area, rel=0.03)


def test_a_new_model_adds_to_the_same_zones_by_class_name():
    flight = Flight(("road",)).over(road, north(0, 40))
    (before,) = flight.map.zones.values()
    flight.pipeline.recognizer = LabelReader(("meadow", "lake", "road"), ("lake", "road"))
    flight.over(lambda x, y: np.where(road(x, y) == ROAD, 2, x > 15), north(45, 120))
    (after,) = flight.zones("road")
    assert after.id == before.id and after.area > 2 * before.area and len(flight.zones("lake")) == 1


def test_cells_grow_with_a_climb_but_not_with_one_wild_height():
    pond = discs((0, 0, 3))
    flight = Flight(("water",)).over(pond, height=10.0)
    (before,), cell = flight.map.zones.values(), flight.map.grid.cell
    for height in 3000.0, 10.0:
        flight.send(flight.pipeline.process(shoot(pond, 0, 0, height=height)).changes)
    assert flight.map.grid.cell == cell and flight.map.area_covered() < 150
    assert flight.pipeline.alignment.unlocated == {"implausible height": 1}
    flight.over(pond, north(100, 120), height=40.0)
    (after,) = flight.map.zones.values()
    assert flight.map.grid.cell == 4 * cell and after.id == before.id
    assert after.area == pytest.approx(28, rel=0.2)
    assert flight.map.piece_at(*to_degrees(0, 0)).zone == after.id


def test_slow_photos_after_a_low_one_all_reach_the_map():
    flight = Flight(("water",)).over(discs((0, 0, 8)), height=3.0)
    for place in north(0, 10):
        flight.over(discs((0, 0, 8)), [place])  # which flushes, as the daemon does while it has no frames
    (pond,) = flight.map.zones.values()
    assert pond.sightings == 3 and not flight.pipeline.alignment.unlocated


def test_changes_that_are_damaged_or_out_of_turn_change_nothing():
    first, second, third = Flight().over(road, north(0, 60, 30)).sent
    copy, patch = ZoneMap.of(first), next(patch for patch in second.patches if patch.pieces)
    replace = msgspec.structs.replace
    bad = [replace(patch, packed=b"junk"), replace(patch, pieces=())]
    bad.append(replace(patch, pieces=tuple(replace(piece, label=9) for piece in patch.pieces)))
    for changes in third, replace(second, classes=("other",)), *(replace(second, patches=(p,)) for p in bad):
        with pytest.raises(MapError):
            copy.apply(changes)
        assert copy == ZoneMap.of(first)
