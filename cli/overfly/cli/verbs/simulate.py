import json
import signal
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from overfly.cli.link_options import pair_of
from overfly.shared.errors import OverflyError


def simulate(
    geotiff: Annotated[
        Path | None, Argument(help="A GeoTIFF to fly over. Default: a synthetic landscape.")
    ] = None,
    model: Annotated[Path | None, Option(help="Map the flight with this model.")] = None,
    write: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write geotagged photos instead of flying live.")
    ] = None,
    labelled: Annotated[bool, Option("--labelled", help="With --write: add masks to train on.")] = False,
    serve: Annotated[bool, Option("--serve", help="Fly for an `overfly run` that you start.")] = False,
    port: Annotated[
        int,
        Option(
            min=0,
            max=65534,
            help="With --serve: the camera's port, or 0 for any. The autopilot takes the next.",
        ),
    ] = 5759,
    autopilot: Annotated[
        str | None,
        Option(metavar="CONNECTION", help="Fly with this autopilot simulator, such as tcp:127.0.0.1:5762."),
    ] = None,
    recordings: Annotated[Path | None, Option(metavar="FOLDER", help="Have the daemon record here.")] = None,
    publish: Annotated[str | None, Option(metavar="ENDPOINT", help="Where the daemon publishes.")] = None,
    export: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Save the map: .gpkg, .geojson, .kml, .csv, .tif, .png."),
    ] = None,
    truth: Annotated[Path | None, Option(help="The GeoTIFF's mask of class numbers, to score by.")] = None,
    classes: Annotated[
        list[str] | None,
        Option("--class", metavar="NAME", help="Each class of --truth, in order. Default: the model's."),
    ] = None,
    origin: Annotated[str | None, Option(metavar="LAT,LON", help="The middle of the survey.")] = None,
    area: Annotated[
        str | None,
        Option(
            metavar="EASTxNORTH", help="The survey's size in metres. Default: 400x300, or the whole GeoTIFF."
        ),
    ] = None,
    height: Annotated[float, Option(help="Metres above take-off.")] = 120,
    relief: Annotated[float, Option(help="Hills: metres above and below take-off.")] = 0,
    dem: Annotated[Path | None, Option(help="A GeoTIFF of heights, to shape the GeoTIFF's ground.")] = None,
    speed: Annotated[float, Option(help="Metres a second.")] = 15,
    tilt: Annotated[float, Option(help="Degrees that the aircraft and its camera lean.")] = 0,
    gps_noise: Annotated[float, Option(help="The GPS error's standard deviation, in metres.")] = 0,
    gps_bias: Annotated[float, Option(help="A constant GPS error, in metres.")] = 0,
    control_points: Annotated[
        int, Option(help="With --write: how many control points to put in gcp_list.txt.")
    ] = 0,
    attitude_error: Annotated[
        float, Option(help="The standard deviation of each angle's error, in degrees.")
    ] = 0,
    light: Annotated[float, Option(help="Stops brighter, or darker if negative.")] = 0,
    overlap: Annotated[
        float, Option(help="The side overlap between flight lines, as a share of a frame.")
    ] = 0.3,
    field_of_view: Annotated[float, Option(help="Degrees across the frame's width.")] = 80,
    size: Annotated[str, Option(metavar="WIDTHxHEIGHT", help="The frame size in pixels.")] = "800x600",
    rate: Annotated[float, Option(help="Frames a second.")] = 2,
    seed: Annotated[int, Option(min=0, help="Another number gives another landscape and other errors.")] = 0,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Fly a simulated survey, and score its map."""
    from overfly.cli.exports import export_all
    from overfly.cli.logs import log_to_stderr
    from overfly.cli.progress import progress_bar
    from overfly.shared.imaging.overlay import model_colours
    from overfly.shared.recognizer import Recognizer
    from overfly.station import export as exports
    from overfly.station.finished.cells import flight_cells
    from overfly.station.finished.finish import FinishOptions, finish
    from overfly.station.simulator import photos, scenery
    from overfly.station.simulator.camera import ground_resolution
    from overfly.station.simulator.realtime import flight
    from overfly.station.simulator.realtime.outside import OutsideAutopilot
    from overfly.station.simulator.relief import hills
    from overfly.station.simulator.report import Report
    from overfly.station.simulator.settings import Settings
    from overfly.station.simulator.survey import Survey

    for mistaken, message in (
        (not (model or write or serve), "Nothing to fly for. Give --model, --write or --serve."),
        (write and (serve or publish), "--write flies nothing live. Leave out --serve and --publish."),
        (
            write and (autopilot or recordings),
            "--write flies nothing live. Leave out --autopilot and --recordings.",
        ),
        (autopilot and tilt, "An outside autopilot leans as it flies. Leave out --tilt."),
        (serve and model, "With --serve the daemon is yours to start. Give --model to `overfly run`."),
        (labelled and not write, "--labelled adds masks to written photos. Give --write too."),
        (control_points and not write, "--control-points are marked in written photos. Give --write too."),
        (export and not (model or serve), "--export needs a map. Give --model too."),
        (truth and not geotiff, "The synthetic landscape has its own truth. Give --truth with a GeoTIFF."),
        (dem and not geotiff, "--dem shapes a GeoTIFF's ground. For synthetic hills, give --relief."),
        (dem and relief, "--dem and --relief both shape the ground. Give one."),
        (classes and not truth, "--class names the numbers in a mask. Give --truth too."),
        (truth and not (classes or model), "The classes of --truth are unknown. Name each with --class."),
    ):
        if mistaken:
            raise OverflyError(message)
    width, rows = pair_of("--size", size, "800x600")
    settings = Settings(
        height=height,
        speed=speed,
        tilt=tilt,
        gps_noise=gps_noise,
        gps_bias=gps_bias,
        control_points=control_points,
        attitude_error=attitude_error,
        light=light,
        overlap=overlap,
        field_of_view=field_of_view,
        size=(int(width), int(rows)),
        rate=rate,
        seed=seed,
    )
    exports.check(export or (), [geotiff, truth])
    recognizer = Recognizer.load(model) if model else None
    if recognizer:
        recognizer.model.require_tiles(str(model))
    middle = pair_of("--origin", origin, "-33.9,151.2") if origin else None
    extent = pair_of("--area", area, "400x300") if area else None
    log_to_stderr()
    outside = OutsideAutopilot(autopilot) if autopilot else None
    if outside:
        standing = outside.wait_for_position()
        middle = middle or (None if geotiff else standing)
    if geotiff:
        from overfly.station.simulator.geotiff import read_ground, read_relief

        names = tuple(classes or (recognizer.model.classes if recognizer else ()))
        land = read_ground(geotiff, ground_resolution(settings), middle, extent, truth, names)
        if dem:
            land = replace(land, relief=read_relief(dem, land))
    else:
        land = scenery.synthetic_ground(seed, middle or scenery.ORIGIN, extent or scenery.AREA)
    if relief:
        land = replace(land, relief=hills(seed, land.extent, relief))
    survey = Survey(land, settings)
    if outside:
        land.require_near(standing)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwinds, and so stops our daemon
    with progress_bar() as progress:
        if write:
            outcome = photos.record(survey, write, labelled, recognizer, progress)
        elif model:
            outcome = flight.fly(survey, model, publish, progress, outside=outside, recordings=recordings)
        else:
            outcome = flight.serve(survey, port, publish, progress, outside=outside, recordings=recordings)
    report = Report.of(survey, outcome, outside)
    print(json.dumps(asdict(report)) if as_json else report)
    if export:
        if outcome.map is None:
            raise OverflyError(
                "The daemon was never heard, so there is no map. Give its endpoint as --publish."
            )
        options = FinishOptions(colours=model_colours(recognizer.model) if recognizer else None)
        export_all(finish(flight_cells(outcome.map, as_it_stands=True), options), export)
