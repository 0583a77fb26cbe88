"""Zones as they travel and are recorded: in one frame's pixels, and on the map.

The map is a raster of cells, cut into square patches. A zone is every piece, in any patch, that carries
its id. So a change costs only the patches it touches, however large the zone has grown.
"""

import zlib
from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, Any, Self, TypeAlias

import msgspec
from msgspec import Meta

from overfly.shared.errors import OverflyError
from overfly.shared.geo.earth import MAX_LATITUDE, metres_per_degree, wrap

PATCH = 32  # cells along a patch's side
SPECK = 6  # cells, about three tiles: anything smaller is taken for noise
# What a cell holds. From FIRST_PIECE up, it belongs to the patch's pieces[value − FIRST_PIECE].
NOT_SEEN, UNRECOGNISED, NO_ZONE, FIRST_PIECE = range(4)
MAX_PIECES = MAX_CLASSES = 256 - FIRST_PIECE
PROPERTIES = "id", "class", "latitude", "longitude", "area_m2", "confidence", "sightings", "uncertainty_m"

# Corners (x, y); the last joins the first. The garbage collector would visit lists again and again.
Ring: TypeAlias = list[tuple[int, int]]
Key: TypeAlias = tuple[int, int]  # a patch's x and y
Count: TypeAlias = Annotated[int, Meta(ge=0, le=1 << 53)]
Percent: TypeAlias = Annotated[int, Meta(ge=0, le=100)]
Place: TypeAlias = Annotated[int, Meta(gt=-(1 << 25), lt=1 << 25)]


class MapError(OverflyError):
    """Map changes that are damaged, or do not follow from the map they are applied to."""


class FrameZone(msgspec.Struct, frozen=True, gc=False):
    """Tiles of one class that share sides, in pixels from the frame's top left corner."""

    name: str = msgspec.field(name="class")
    area: int  # square pixels
    membership: float  # the mean μ of its tiles
    outline: Ring
    holes: list[Ring]


class UnlocatedZones(msgspec.Struct, frozen=True, gc=False):
    """A class's zones in a frame that has no place on the map."""

    frame: str
    name: str
    zones: int
    area: int  # square pixels

    @classmethod
    def of(cls, frame: str, zones: Iterable[FrameZone]) -> list[Self]:
        areas: dict[str, list[int]] = {}
        for zone in zones:
            areas.setdefault(zone.name, []).append(zone.area)
        return [cls(frame, name, len(found), sum(found)) for name, found in areas.items()]

    def properties(self) -> dict[str, str | int]:
        return {"class": self.name, "frame": self.frame, "zones": self.zones, "area_px": self.area}


class GroundZone(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What is known of a zone on the map, as integers that pack small. The properties give plain units."""

    id: Count
    name: str  # its class
    latitude_e7: Annotated[int, Meta(ge=-900_000_000, le=900_000_000)]  # a point inside the zone
    longitude_e7: Annotated[int, Meta(ge=-1_800_000_000, le=1_800_000_000)]
    area_dm2: Count
    confidence_percent: Percent
    sightings: Count  # frames that showed a cell of it, on average
    uncertainty_dm: Count

    @property
    def latitude(self) -> float:
        return self.latitude_e7 / 1e7

    @property
    def longitude(self) -> float:
        return self.longitude_e7 / 1e7

    @property
    def area(self) -> float:
        """The zone's area in square metres."""
        return self.area_dm2 / 100

    @property
    def confidence(self) -> float:
        """0 to 1: how many sightings there were, and how well they agree."""
        return self.confidence_percent / 100

    @property
    def uncertainty(self) -> float:
        """The uncertainty of the zone's position, in metres."""
        return self.uncertainty_dm / 10

    def properties(self) -> dict[str, Any]:
        """The zone as people read it, under the names that every export uses."""
        place, quality = (self.latitude, self.longitude), (self.confidence, self.sightings, self.uncertainty)
        return dict(zip(PROPERTIES, (self.id, self.name, *place, self.area, *quality), strict=True))


class Piece(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Connected cells of one class within one patch."""

    zone: Count  # an id that the map does not list belongs to a speck, too small to be a zone
    label: Count  # an index into the map's classes
    cells: Annotated[int, Meta(ge=1, le=PATCH * PATCH)]
    middle: Annotated[int, Meta(ge=0, lt=PATCH * PATCH)]  # the index of a cell well inside it
    confidence_percent: Percent
    sightings: Count
    uncertainty_dm: Count


class Patch(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A square of PATCH × PATCH map cells, whose south-west cell is (x × PATCH, y × PATCH)."""

    x: Place
    y: Place
    # Raw DEFLATE of a byte a cell: rows from south to north, each from west to east.
    packed: Annotated[bytes, Meta(max_length=2 * PATCH * PATCH)]
    pieces: Annotated[tuple[Piece, ...], Meta(max_length=MAX_PIECES)]

    @classmethod
    def of(cls, x: int, y: int, cells: bytes, pieces: tuple[Piece, ...]) -> Self:
        packer = zlib.compressobj(
            6, wbits=-10, memLevel=4
        )  # small tables: setting them up is most of the cost
        return cls(x, y, packer.compress(cells) + packer.flush(), pieces)

    @property
    def key(self) -> Key:
        return self.x, self.y

    def cells(self) -> bytes:
        cells = _unpack(self.packed)
        if len(cells) != PATCH * PATCH:
            raise MapError(f"Patch {self.x}, {self.y} of the map is damaged; expected {PATCH * PATCH} cells.")
        return cells


@lru_cache(maxsize=128)
def _unpack(packed: bytes) -> bytes:
    try:
        return zlib.decompressobj(-15).decompress(packed, PATCH * PATCH + 1)
    except zlib.error:
        return b""


class MapGrid(msgspec.Struct, frozen=True, array_like=True):
    """Converts between the map's cells and longitude and latitude.

    Cells run east (x) and north (y) from an origin, in equal steps of longitude and latitude.
    """

    latitude: Annotated[float, Meta(ge=-MAX_LATITUDE, le=MAX_LATITUDE)]
    longitude: Annotated[float, Meta(ge=-180, le=180)]
    cell: Annotated[float, Meta(ge=1e-3, le=1e4)]  # a cell's side at the origin, in metres

    @property
    def origin(self) -> tuple[float, float]:
        """Longitude and latitude. It stays the same all flight, and so tells one flight from another."""
        return self.longitude, self.latitude

    @property
    def steps(self) -> tuple[float, float]:
        """A cell's size in degrees of longitude and of latitude."""
        east, north = metres_per_degree(self.latitude)
        return self.cell / east, self.cell / north

    def cell_area(self, patch_y: int) -> float:
        """Square metres of a cell in that row of patches: meridians close in toward the poles."""
        east, north = self.steps
        across, along = metres_per_degree(self.latitude + (patch_y + 0.5) * PATCH * north)
        return abs(east * across * north * along)

    def to_degrees(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Convert cells (numbers or arrays) to longitude and latitude. Longitude is not wrapped."""
        east, north = self.steps
        return self.longitude + x * east, self.latitude + y * north

    def to_cells(self, longitude: Any, latitude: Any) -> tuple[Any, Any]:
        east, north = self.steps
        return wrap(longitude - self.longitude) / east, (latitude - self.latitude) / north


class MapChanges(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Takes a map from revision − 1 to `revision`; or, when `whole`, is a snapshot that replaces any map."""

    revision: Count
    next_id: Count = 1  # ids are never used twice
    whole: bool = False
    grid: MapGrid | None = None  # in a snapshot only, and None while nothing has been located
    classes: Annotated[tuple[str, ...], Meta(max_length=MAX_CLASSES)] | None = None  # None when unchanged
    merged: tuple[tuple[Count, Count], ...] = ()  # (id that ends, id that takes its pieces), in order
    withdrawn: tuple[Count, ...] = ()
    zones: tuple[GroundZone, ...] = ()  # new or updated
    patches: tuple[Patch, ...] = ()  # new or updated
