"""Options that several verbs share."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from overfly.shared.errors import OverflyError

ConfigFile = Annotated[Path | None, Option("--config", help="The daemon's TOML file. Options override it.")]
ModelFile = Annotated[
    str | None, Option("--model", metavar="FILE", help="A model that `overfly train` wrote.")
]
Untaught = Annotated[
    bool,
    Option("--untaught", help="If the model's file does not exist, fly until one is pushed."),
]
SceneModelFile = Annotated[
    str | None,
    Option("--scene-model", metavar="FILE", help="A model of `--method keypoints`, to run beside it."),
]
TerrainFile = Annotated[
    str | None,
    Option("--terrain", metavar="FILE", help="The ground's shape: a GeoTIFF DEM, or from `overfly terrain`."),
]
SourceSpec = Annotated[
    str | None,
    Option("--source", help="A folder of photos, a video, a recording, picamera2, /dev/video0 or rtsp://…"),
]
PublishEndpoint = Annotated[str | None, Option(help="Listen here. Default: tcp://127.0.0.1:5555.")]
AircraftKeys = Annotated[str | None, Option(help="aircraft.key or its folder; needed beyond loopback.")]
DaemonEndpoint = Annotated[
    str | None, Argument(help="Where the daemon publishes. Default, without --radio: tcp://127.0.0.1:5555.")
]
Radio = Annotated[
    str | None,
    Option(metavar="MAVLINK", help="The telemetry radio: udpin:HOST:PORT, tcp:HOST:PORT, /dev/ttyUSB0, …"),
]
Republish = Annotated[
    str | None, Option(metavar="ENDPOINT", help="Serve other programs here, on loopback, as a daemon does.")
]
GroundKeys = Annotated[
    Path | None, Option("--keys", help="ground.key or its folder. Beyond loopback: ~/.config/overfly.")
]
Listen = Annotated[bool, Option("--listen", help="Listen on ENDPOINT for an aircraft that dials out.")]


def pair_of(option: str, text: str, example: str) -> tuple[float, float]:
    """The two numbers of an option such as LAT,LON or WIDTHxHEIGHT."""
    number = r"\s*([-+]?\d{1,9}(?:\.\d*)?)\s*"
    if not (match := re.fullmatch(f"{number}[,xX×]{number}", text)):
        raise OverflyError(f"{option} is {text!r}; give two numbers, as in {option} {example}.")
    return float(match[1]), float(match[2])
