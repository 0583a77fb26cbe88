from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from overfly.cli.link_options import pair_of
from overfly.shared.errors import OverflyError
from overfly.shared.text import printable


def terrain(
    dem: Annotated[Path, Argument(help="A GeoTIFF of heights, in any coordinate system.")],
    output: Annotated[Path, Option("--output", "-o", help="The terrain file.")] = Path("terrain.oft"),
    around: Annotated[str | None, Option(metavar="LAT,LON", help="Keep only the ground near here.")] = None,
    radius: Annotated[
        float | None,
        Option(min=10, max=100_000, help="With --around: metres to keep in each direction. Default: 2000."),
    ] = None,
    unit: Annotated[
        str | None, Option(help="The heights' unit: m, dm, cm, mm or ft. Default: the DEM's own.")
    ] = None,
) -> None:
    """Convert an elevation model (DEM) for the aircraft."""
    from overfly.shared.geo import terrain_file
    from overfly.shared.geo.dem import RADIUS, convert
    from overfly.shared.results import check_outputs, write_result
    from overfly.shared.seals import ResultKind

    if radius and not around:
        raise OverflyError("--radius is measured from a place. Give --around LAT,LON too.")
    middle = pair_of("--around", around, "-33.9,151.2") if around else None
    check_outputs([(output, ResultKind.TERRAIN)], [dem])
    converted = convert(dem, unit, middle, radius or RADIUS)
    write_result(output, terrain_file.encode(converted))
    print(printable(f"Wrote {output}: {terrain_file.describe(converted)}"))
