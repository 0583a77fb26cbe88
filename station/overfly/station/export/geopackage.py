"""A GeoPackage: zones, unrecognised and unseen ground, the boundary and a table of areas, styled for QGIS."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio.raw
import shapely

from overfly.shared.geo.zones import PROPERTIES
from overfly.shared.text import printable
from overfly.station.export import qgis_style, require_ground
from overfly.station.finished.areas import HECTARE
from overfly.station.finished.finished_map import FinishedMap
from overfly.station.finished.raster import UNRECOGNISED, palette

# The table in which QGIS looks for a layer's style.
_STYLES = """
CREATE TABLE layer_styles (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT DEFAULT '',
    f_table_schema TEXT DEFAULT '', f_table_name TEXT, f_geometry_column TEXT DEFAULT 'geom',
    styleName TEXT DEFAULT 'Overfly', styleQML TEXT, styleSLD TEXT, useAsDefault BOOLEAN DEFAULT 1,
    description TEXT, owner TEXT, ui TEXT, update_time DATETIME
);
INSERT INTO gpkg_contents (table_name, data_type) VALUES ('layer_styles', 'attributes');
"""


def encode(finished: FinishedMap, seal: str) -> bytes:
    """A GeoPackage's bytes, in the CRS that was asked for, or else a projected one. Raises ExportError."""
    require_ground(finished)
    grid, gaps = finished.raster.grid, shapely.get_parts(finished.gaps)
    crs = finished.crs or grid.metric_crs()
    types = np.int64, object, float, float, float, float, np.int64, float
    values = list(zip(*(zone.properties().values() for zone in finished.zones), strict=True)) or [()] * len(
        types
    )
    zones = {
        name: np.array(column, kind) for name, column, kind in zip(PROPERTIES, values, types, strict=True)
    }
    fields = {
        "field": np.array([field.name for field in finished.fields], object),
        "hectares": np.round([field.total / HECTARE for field in finished.fields], 4),
    }
    grey = tuple(palette([])[UNRECOGNISED].tolist())
    layers = {
        "zones": (finished.shapes, zones, qgis_style.by_class(finished.classes, finished.colours)),
        "unrecognised": (finished.unrecognised, {}, qgis_style.plain(grey, "solid")),
        "unseen": (gaps, {}, qgis_style.plain(grey, "b_diagonal")),
        "coverage": ([finished.coverage], {}, qgis_style.plain(grey, "no")),
        "boundary": (finished.boundary, fields, qgis_style.plain((0, 0, 0), "no", width=0.6)),
    }
    layers = {name: layer for name, layer in layers.items() if name == "zones" or len(layer[0])}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "map.gpkg")
        for name, (shapes, columns, _) in layers.items():
            columns = columns or {"area_m2": grid.areas(shapes).round(2)}
            options = {"crs": crs.to_2d().to_wkt(), "geometry_type": "MultiPolygon", "promote_to_multi": True}
            _write(path, name, shapely.to_wkb(finished.placed(shapes, crs)), columns, **options)
        rows = finished.area_rows()
        _write(path, "areas", None, {key: np.array([row[key] for row in rows]) for key in rows[0]})
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript("PRAGMA synchronous = OFF;" + _STYLES)
            styles = [(name, style) for name, (_, _, style) in layers.items()]
            database.executemany("INSERT INTO layer_styles (f_table_name, styleQML) VALUES (?, ?)", styles)
            description = f"{seal}: {printable(finished.title)[:200]}"
            database.execute(
                "UPDATE gpkg_contents SET description = ? WHERE table_name = 'zones'", [description]
            )
        return path.read_bytes()


def _write(path: Path, layer: str, shapes: Any, columns: dict[str, np.ndarray], **options: Any) -> None:
    # GDAL before 3.7, as in Debian 12's QGIS, warns of later versions.
    data = [column.astype(object) if column.dtype.kind == "U" else column for column in columns.values()]
    pyogrio.raw.write(
        path, shapes, data, list(columns), layer=layer, dataset_options={"VERSION": "1.2"}, **options
    )
