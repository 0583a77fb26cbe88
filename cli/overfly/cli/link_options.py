"""Options that several verbs share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ConfigFile = Annotated[Path | None, Option("--config", help="The daemon's TOML file. Options override it.")]
ModelFile = Annotated[
    str | None, Option("--model", metavar="FILE", help="A model that `overfly train` wrote.")
]
SceneModelFile = Annotated[
    str | None,
    Option("--scene-model", metavar="FILE", help="A model of `--method keypoints`, to run beside it."),
]
SourceSpec = Annotated[
    str | None,
    Option("--source", help="A folder of photos, a video, a recording, picamera2, /dev/video0 or rtsp://…"),
]
PublishEndpoint = Annotated[str | None, Option(help="Listen here. Default: tcp://127.0.0.1:5555.")]
AircraftKeys = Annotated[str | None, Option(help="aircraft.key or its folder; needed beyond loopback.")]
DaemonEndpoint = Annotated[str, Argument(help="Where the daemon publishes, as tcp://HOST:PORT.")]
GroundKeys = Annotated[
    Path | None, Option("--keys", help="ground.key or its folder. Beyond loopback: ~/.config/overfly.")
]
Listen = Annotated[bool, Option("--listen", help="Listen on ENDPOINT for an aircraft that dials out.")]
