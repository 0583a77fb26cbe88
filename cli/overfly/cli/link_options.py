"""Options that several verbs share."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from overfly.shared.errors import OverflyError

ConfigFile = Annotated[
    Path | None, Option("--config", help="The configuration file. Other options override it.")
]
ModelFile = Annotated[
    str | None,
    Option("--model", metavar="FILE", help="A model file from `overfly label` or `overfly train`."),
]
Untaught = Annotated[
    bool,
    Option("--untaught", help="If the model file does not exist yet, fly without one until it is pushed."),
]
SceneModelFile = Annotated[
    str | None,
    Option(
        "--scene-model",
        metavar="FILE",
        help="Also look for landmarks, with a model from `train --method keypoints`.",
    ),
]
TerrainFile = Annotated[
    str | None,
    Option(
        "--terrain", metavar="FILE", help="An elevation model: a GeoTIFF, or a file from `overfly terrain`."
    ),
]
SourceSpec = Annotated[
    str | None,
    Option("--source", help="A folder of photos, a video, a recording, picamera2, /dev/video0 or rtsp://…"),
]
PublishEndpoint = Annotated[
    str | None, Option(help="Where to listen for stations. Default: tcp://127.0.0.1:5555.")
]
AircraftKeys = Annotated[
    str | None, Option(help="aircraft.key or its folder. Other computers can connect only with keys.")
]
DaemonEndpoint = Annotated[
    str | None, Argument(help="The daemon's address. Without --radio, the default is tcp://127.0.0.1:5555.")
]
Radio = Annotated[
    str | None,
    Option(metavar="MAVLINK", help="The telemetry radio: udpin:HOST:PORT, tcp:HOST:PORT, /dev/ttyUSB0, …"),
]
Republish = Annotated[
    str | None, Option(metavar="ENDPOINT", help="Pass the messages on to other programs on this computer.")
]
GroundKeys = Annotated[
    Path | None,
    Option("--keys", help="ground.key or its folder. Over a network, the default is ~/.config/overfly."),
]
Listen = Annotated[bool, Option("--listen", help="Wait at ENDPOINT for an aircraft that uses --dial.")]


def pair_of(option: str, text: str, example: str) -> tuple[float, float]:
    """The two numbers of an option such as LAT,LON or WIDTHxHEIGHT."""
    number = r"\s*([-+]?\d{1,9}(?:\.\d*)?)\s*"
    if not (match := re.fullmatch(f"{number}[,xX×]{number}", text)):
        raise OverflyError(f"{option} is {text!r}; give two numbers, as in {option} {example}.")
    return float(match[1]), float(match[2])
