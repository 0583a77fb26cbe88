from typing import Annotated

from typer import Option

from overfly.cli.link_options import (
    AircraftKeys,
    ConfigFile,
    ModelFile,
    PublishEndpoint,
    SceneModelFile,
    SourceSpec,
    TerrainFile,
    Untaught,
)


def run(
    config: ConfigFile = None,
    model: ModelFile = None,
    untaught: Untaught = False,
    scene_model: SceneModelFile = None,
    source: SourceSpec = None,
    terrain: TerrainFile = None,
    publish: PublishEndpoint = None,
    dial: Annotated[
        str | None, Option(help="Call a ground station at this address, instead of listening.")
    ] = None,
    keys: AircraftKeys = None,
    autopilot: Annotated[
        str | None, Option(help="The MAVLink connection: /dev/ttyAMA0, udpin:HOST:PORT, tcp:…")
    ] = None,
    photo_rate: Annotated[
        float | None, Option(help="How many photos to play each second. Default: 2.")
    ] = None,
    speed: Annotated[float | None, Option(help="Play a video at this many times real time.")] = None,
    scale: Annotated[float | None, Option(help="Enlarge frames by this to reach the model's scale.")] = None,
    threads: Annotated[int | None, Option(help="Threads that share each frame. Default: 1.")] = None,
    best_guess: Annotated[
        bool | None,
        Option("--best-guess/--no-best-guess", help="Give unknown ground its most likely class."),
    ] = None,
    recordings: Annotated[str | None, Option(metavar="FOLDER", help="Where flights are recorded.")] = None,
    record: Annotated[
        bool | None, Option("--record/--no-record", help="Record the flight. This is on by default.")
    ] = None,
) -> None:
    """Run the daemon, which maps a camera's frames in flight."""
    from overfly.cli.logs import log_to_stderr
    from overfly.onboard.daemon.process import serve

    log_to_stderr()
    overrides = {
        "model": model,
        "untaught": untaught or None,
        "scenes.model": scene_model,
        "source": source,
        "threads": threads,
        "best_guess": best_guess,
        "photo_rate": photo_rate,
        "speed": speed,
        "view.scale": scale,
        "map.terrain": terrain,
        "link.publish": publish,
        "link.dial": dial,
        "link.keys": keys,
        "autopilot.connection": autopilot,
        "recorder.folder": recordings,
        "recorder.enabled": record,
    }
    serve(config, overrides)
