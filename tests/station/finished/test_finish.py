"""Slivers, borders and areas, against slow and obvious ways to the same answers."""

from collections import Counter

import cv2
import numpy as np
import pytest
import shapely
from msgspec.structs import replace
from tests.support.maps import dotted
from tests.support.orthomosaics import TRUE, cells_of

from overfly.shared.geo.zone_map import ZoneMap
from overfly.station.finished.cells import flight_cells
from overfly.station.finished.finish import FinishOptions, finish
from overfly.station.finished.raster import NO_ZONE, NOT_SEEN, UNRECOGNISED

VALUES = np.array([0, 1, 2, NO_ZONE, UNRECOGNISED, NOT_SEEN], np.uint8)


def mottled(seed, blur, shape=(45, 70)):
    noise = np.random.default_rng(seed).random((len(VALUES), *shape))
    return VALUES[np.argmax([cv2.GaussianBlur(layer, (0, 0), blur) for layer in noise], axis=0)]


def regions_of(values):
    for value in set(values.ravel().tolist()) - {NOT_SEEN}:
        count, labels = cv2.connectedComponents((values == value).view(np.uint8), connectivity=4)
        yield from ((value, labels == label) for label in range(1, count))


def slowly_joined(values, least):
    values, found, lost, done = values.copy(), Counter(values.ravel().tolist()), Counter(), values == NOT_SEEN
    while small := [(v, r) for v, r in regions_of(values) if r.sum() < least and not done[r].any()]:
        value, region = min(small, key=lambda pair: (pair[1].sum(), pair[1].argmax()))
        padded, sides = np.pad(values, 1, constant_values=NOT_SEEN), Counter()
        for y, x in np.argwhere(region) + 1:
            sides.update(int(padded[y + dy, x + dx]) for dy, dx in ((0, 1), (1, 0), (0, -1), (-1, 0)))
        del sides[value], sides[NOT_SEEN]
        fair = [v for v in sides if 4 * sides[v] >= max(sides.values())]
        taker = max(fair, key=lambda v: (lost[v] / max(found[v], 1), sides[v], v), default=NO_ZONE)
        lost.update({value: region.sum()})
        lost.subtract({taker: region.sum()})
        values[region], done[region] = taker, not fair
    return values


@pytest.mark.parametrize("seed", range(4))
def test_slivers_join_as_they_do_one_at_a_time(seed):
    values = mottled(seed, 1.2, (24, 30))
    finished = finish(cells_of(values, least=9))
    np.testing.assert_array_equal(finished.raster.on(finished.raster.grid), slowly_joined(values, 9))


@pytest.mark.parametrize(
    ("seed", "blur", "least"), [(0, 0.1, 0), (1, 0.6, 0), (2, 1, 5), (3, 3, 0), (4, 2, 30)]
)
def test_borders_are_valid_shared_and_true_to_the_cells(seed, blur, least):
    finished = finish(cells_of(mottled(seed, blur), least=least))
    cells = finished.raster.on(finished.raster.grid)
    placed = finished.placed([*finished.shapes, *finished.unrecognised])
    assert shapely.is_valid([*placed, finished.coverage]).all() and shapely.coverage_is_valid(placed)
    rows, columns = np.indices(cells.shape) + 0.5
    regions = {region.tobytes(): value for value, region in regions_of(cells) if value < 3}
    assert len(regions) == len(finished.zones) > 3
    for zone, shape in zip(finished.zones, finished.shapes, strict=True):
        inside = shapely.contains_xy(shape, columns, rows)
        assert finished.classes[regions[inside.tobytes()]] == zone.name and inside.sum() >= least
        assert zone.area == pytest.approx(inside.sum() * TRUE, abs=0.03, rel=0.002)
    assert shapely.contains_xy(
        placed[: len(regions)], [(z.longitude, z.latitude) for z in finished.zones]
    ).all()
    assert finished.areas.seen == pytest.approx((cells != NOT_SEEN).sum() * TRUE, rel=1e-3)
    assert finished.areas.unrecognised == pytest.approx((cells == UNRECOGNISED).sum() * TRUE, rel=1e-3)


def test_a_round_pond_is_round():
    pond = finish(cells_of(np.hypot(*(np.mgrid[:60, :60] - 29.5)) < 20)).shapes[1]
    assert pond.length == pytest.approx(2 * np.pi * 20, rel=0.015)  # a staircase is 27% longer


def test_joining_keeps_each_class_its_area_where_neighbours_allow():
    values = mottled(0, 1, (120, 120)) % 3
    finished = finish(cells_of(values), FinishOptions(min_area=25))
    assert min(zone.area for zone in finished.zones) >= 25 and not finished.notes()
    np.testing.assert_allclose(list(finished.areas.classes.values()), np.bincount(values.ravel()), 0.03)
    values[:] = 0
    values[5::10, 5::10] = 1
    assert "b -100%" in finish(cells_of(values), FinishOptions(min_area=25)).notes()[0]


def test_a_flights_zones_keep_their_ids_and_a_speck_joins_its_neighbour():
    snapshot = dotted(4)
    zone_map = ZoneMap.of(replace(snapshot, zones=snapshot.zones[:3]))
    assert finish(flight_cells(zone_map, as_it_stands=True)).zones == list(snapshot.zones[:3])
    finished = finish(flight_cells(zone_map), FinishOptions(min_area=180))
    assert [zone.id for zone in finished.zones] == [1, 3, 4] and finished.zones[0] == snapshot.zones[0]
    assert finished.areas.seen == pytest.approx(zone_map.area_covered(), rel=1e-4)


def test_ground_far_apart_costs_nothing_between():
    snapshot = dotted(2)
    far = replace(snapshot.patches[1], x=20_000, y=20_000)
    finished = finish(flight_cells(ZoneMap.of(replace(snapshot, patches=(snapshot.patches[0], far)))))
    assert finished.raster.sheets.nbytes == 2048 and len(shapely.get_parts(finished.coverage)) == 2
