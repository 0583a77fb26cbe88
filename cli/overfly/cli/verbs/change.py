import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from overfly.shared.text import printable


def change(
    before: Annotated[Path, Argument(help="The earlier map: a .gpkg, .tif or .geojson, or a recording.")],
    after: Annotated[Path, Argument(help="The later map.")],
    export: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Write the changes, in any of replay's map formats. May be repeated."),
    ] = None,
    boundary: Annotated[Path | None, Option(metavar="FILE", help="Compare inside these polygons.")] = None,
    crs: Annotated[
        str | None,
        Option(
            "--crs", metavar="CRS", help="The coordinate system for .gpkg, .tif and .csv, such as EPSG:32617."
        ),
    ] = None,
    max_shift: Annotated[
        float, Option(min=0, max=200, metavar="M", help="How far apart the maps may lie. 0 moves neither.")
    ] = 20,
    min_width: Annotated[
        float, Option(min=0, max=1000, metavar="M", help="Narrower strips do not count as change.")
    ] = 2,
    min_area: Annotated[
        float, Option(min=0, max=1e12, metavar="M2", help="Smaller patches do not count as change.")
    ] = 10,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Compare two maps of one site, and measure what changed."""
    from overfly.cli.exports import export_all
    from overfly.station import export as exports
    from overfly.station.change import ChangeOptions, compare
    from overfly.station.finished.boundary import read_boundary
    from overfly.station.finished.grid import crs_named

    exports.check(export or (), [before, after, boundary])
    options = ChangeOptions(
        max_shift=max_shift,
        min_width=min_width,
        min_area=min_area,
        boundary=read_boundary(boundary) if boundary else None,
        crs=None if crs is None else crs_named(crs),
    )
    found = compare(before, after, options)
    print(json.dumps(found.facts()) if as_json else "\n".join(map(printable, found.lines())))
    export_all(found.map, export or ())
