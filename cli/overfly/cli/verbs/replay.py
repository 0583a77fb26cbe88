import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option

from overfly.cli.link_options import SceneModelFile, TerrainFile
from overfly.shared.errors import OverflyError
from overfly.shared.text import printable

if TYPE_CHECKING:
    from overfly.onboard.replay.summary import Summary
    from overfly.station.finished.finished_map import FinishedMap
    from overfly.station.orthomosaic.mapping import MappedOrthomosaic

PARTIAL = 3  # the exit status when part of the flight could not be read
_FOR_ANY_MAP = {"flight", "model", "export", "boundary", "crs", "scale", "min_area", "best_guess", "as_json"}


def _number(least: float, most: float, help: str, metavar: str) -> Any:
    return Option(min=least, max=most, help=help, metavar=metavar)


def replay(
    context: Context,
    flight: Annotated[Path, Argument(help="A folder of photos, a video, a recording or an orthomosaic.")],
    model: Annotated[Path, Option(help="A model file from `overfly label` or `overfly train`.")],
    scene_model: SceneModelFile = None,
    export: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="Write the map as .gpkg, .geojson, .kml, .csv, .areas.csv, .tif or .png, or a report as "
            ".html. May be repeated.",
        ),
    ] = None,
    mosaic: Annotated[
        Path | None,
        Option(metavar="FILE", help="Join the photos into one GeoTIFF. It is not a true orthophoto."),
    ] = None,
    mosaic_resolution: Annotated[
        float | None, _number(0.001, 100, "The mosaic's pixel size in metres. Default: 0.1.", "M")
    ] = None,
    boundary: Annotated[
        Path | None,
        Option(metavar="FILE", help="Clip the map to these polygons, and give the areas in each."),
    ] = None,
    crs: Annotated[
        str | None,
        Option(
            "--crs", metavar="CRS", help="The coordinate system for .gpkg, .tif and .csv, such as EPSG:32617."
        ),
    ] = None,
    publish: Annotated[
        str | None, Option(metavar="ENDPOINT", help="Send the results to stations, as `overfly run` does.")
    ] = None,
    keys: Annotated[Path | None, Option(help="The aircraft's keys, to publish to other computers.")] = None,
    speed: Annotated[
        float | None,
        _number(0.01, 1e6, "Play at this many times real time. With --publish, the default is 1.", "X"),
    ] = None,
    log: Annotated[
        Path | None, Option(help="Take positions and angles from a .tlog, .bin, .ulg or DJI .srt.")
    ] = None,
    time_offset: Annotated[
        float | None,
        _number(
            -1e10,
            1e10,
            "Seconds to add to the photos' clock to get UTC, or from the log's start to the video's.",
            "S",
        ),
    ] = None,
    system: Annotated[
        int | None, Option(min=1, max=255, help="The aircraft's MAVLink id, if the .tlog has several.")
    ] = None,
    gimbal: Annotated[
        bool | None,
        Option(help="Whether the camera is on the logged gimbal. Default: yes, if that looks down."),
    ] = None,
    height: Annotated[
        float | None, _number(2, 20_000, "The height above the ground, for every frame.", "M")
    ] = None,
    heading: Annotated[
        float | None, _number(-360, 360, "The heading, for a flight that keeps one heading.", "DEG")
    ] = None,
    field_of_view: Annotated[
        float | None, _number(0.5, 170, "The lens's angle across the frame's width.", "DEG")
    ] = None,
    calibration: Annotated[Path | None, Option(help="A lens calibration file from OpenCV or ROS.")] = None,
    terrain: TerrainFile = None,
    gcp: Annotated[
        Path | None, Option(metavar="FILE", help="Control points, in OpenDroneMap's gcp_list.txt format.")
    ] = None,
    pitch: Annotated[
        float, _number(-180, 180, "The camera's pitch on the airframe; -90 is straight down.", "DEG")
    ] = -90.0,
    yaw: Annotated[
        float, _number(-360, 360, "The camera's yaw on the airframe, to the right of the nose.", "DEG")
    ] = 0.0,
    roll: Annotated[float, _number(-360, 360, "The camera's roll on the airframe.", "DEG")] = 0.0,
    stabilised: Annotated[
        bool, Option("--stabilised", help="The camera is kept level by a gimbal that is not logged.")
    ] = False,
    scale: Annotated[
        float | None, _number(0.01, 100, "Enlarge frames by this to reach the model's scale.", "X")
    ] = None,
    min_area: Annotated[
        float | None,
        _number(0, 1e12, "Merge smaller zones into a neighbour. Default: about three tiles.", "M2"),
    ] = None,
    check_heading: Annotated[
        bool, Option(help="Align overlapping frames. Without this, their metadata is trusted.")
    ] = True,
    best_guess: Annotated[
        bool, Option("--best-guess", help="Map unknown ground as its most likely class.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Turn a recorded flight, or an orthomosaic, into a map."""
    from overfly.cli.compile_ahead import compiling_ahead
    from overfly.cli.deliverables import Deliverables
    from overfly.cli.logs import log_to_stderr
    from overfly.cli.progress import progress_bar
    from overfly.shared.imaging.overlay import model_colours
    from overfly.shared.recognizer import Recognizer
    from overfly.station.finished.boundary import read_boundary
    from overfly.station.finished.cells import flight_cells
    from overfly.station.finished.finish import FinishOptions, finish
    from overfly.station.finished.grid import crs_named
    from overfly.station.orthomosaic import is_orthomosaic

    deliverables = Deliverables(flight, export or (), mosaic, mosaic_resolution, [boundary, gcp])
    recognizer = Recognizer.load(model)
    wanted = FinishOptions(
        min_area=min_area,
        boundary=read_boundary(boundary) if boundary else None,
        crs=None if crs is None else crs_named(crs),
        colours=model_colours(recognizer.model),
    )
    log_to_stderr()

    def deliver(source: "Summary | MappedOrthomosaic", finished: "FinishedMap") -> None:
        deliverables.deliver(source, finished, recognizer.model, as_json)
        if source.shortfall:
            raise Exit(PARTIAL)

    if is_orthomosaic(flight):
        from overfly.station.orthomosaic.mapping import map_orthomosaic

        _refuse_flight_options(context)
        context.with_resource(compiling_ahead("finishing"))
        with progress_bar() as progress:
            mapped = map_orthomosaic(
                flight,
                recognizer,
                scale=scale,
                boundary=wanted.boundary,
                best_guess=best_guess,
                progress=progress,
            )
        deliver(mapped, finish(mapped.cells, wanted))
        return

    from overfly.onboard.config import MountOptions, ViewOptions
    from overfly.onboard.daemon.assembly import camera_of
    from overfly.onboard.link.options import LinkOptions
    from overfly.onboard.replay import ReplayOptions
    from overfly.onboard.replay import replay as run
    from overfly.shared.geo import terrain_file

    if field_of_view and calibration:
        raise OverflyError("--field-of-view and --calibration both describe the lens. Give one.")
    view = ViewOptions(
        field_of_view=field_of_view,
        calibration=str(calibration) if calibration else None,
        mount=MountOptions(yaw, pitch, roll),
        stabilised=stabilised,
        height=height,
        heading=heading,
        scale=scale,
    )
    options = ReplayOptions(
        camera=camera_of(view),
        log=log,
        time_offset=time_offset,
        system=system,
        gimbal=gimbal,
        check_heading=check_heading,
        best_guess=best_guess,
        min_area=min_area,
        terrain=terrain_file.load(Path(terrain)) if terrain else None,
        gcp=gcp,
        publish=LinkOptions(publish=publish, keys=str(keys)) if publish and keys else publish,
        speed=speed,
        scenes=Recognizer.load(scene_model) if scene_model else None,
    )
    if options.scenes:
        options.scenes.model.require_scenes(str(scene_model))
    context.with_resource(compiling_ahead("mapping", "finishing"))
    with progress_bar() as progress:
        summary = run(flight, recognizer, options, progress=progress, tell=_tell)
    deliver(summary, finish(flight_cells(summary.map), wanted, summary.unlocated_zones))
    if not summary.located:
        raise OverflyError("No frame was located, so there is no map. The summary says what is missing.")


def _refuse_flight_options(context: Context) -> None:
    options = [option for option in context.command.params if option.name not in _FOR_ANY_MAP]
    sources = {option.opts[0]: context.get_parameter_source(str(option.name)) for option in options}
    if given := [name for name, source in sources.items() if source and source.name != "DEFAULT"]:
        raise OverflyError(f"An orthomosaic is in its place already, and takes no {' or '.join(given)}.")


def _tell(note: str) -> None:
    print(printable(note), file=sys.stderr)
