"""The daemon's one TOML file (docs/flying/config.md)."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from overfly.onboard.link.options import LinkOptions
from overfly.onboard.pose.autopilot import AutopilotOptions
from overfly.onboard.recorder import RecorderOptions
from overfly.onboard.sources import SourceOptions
from overfly.shared.errors import OverflyError

MAX_BYTES = 1 << 16
_PATHS = (
    "model",
    "source",
    "link.keys",
    "recorder.folder",
    "view.calibration",
    "scenes.model",
    "map.terrain",
)
_NOT_A_PATH = re.compile(r"picamera2(:\d+)?$|\w+://")

Degrees = Annotated[float, Meta(ge=-360, le=360)]


class ConfigError(OverflyError):
    """A configuration that cannot be used."""


class MountOptions(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The camera's angles against the airframe, in degrees: `mount` under `[view]`."""

    yaw: Degrees = 0.0
    pitch: Degrees = -90.0
    roll: Degrees = 0.0


class ViewOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How frames lie on the ground. Each overrides what the source and the autopilot state."""

    field_of_view: Annotated[float, Meta(ge=0.5, le=170)] | None = None
    calibration: str | None = None  # an OpenCV calibration file
    mount: MountOptions = MountOptions()
    stabilised: bool = False
    height: Annotated[float, Meta(gt=0, le=20_000)] | None = None
    heading: Degrees | None = None
    scale: Annotated[float, Meta(ge=0.01, le=100)] | None = None

    def __post_init__(self) -> None:
        if self.field_of_view and self.calibration:
            raise ValueError("field_of_view and calibration both describe the lens; keep one")


class MapOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `[map]` table of the configuration."""

    check_heading: bool = True
    min_area: Annotated[float, Meta(ge=0, le=1e12)] | None = None  # square metres
    terrain: str | None = None  # a terrain file, or a GeoTIFF DEM


class SceneSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `[scenes]` table of the configuration."""

    model: str | None = None  # a scene model, to run beside the tile model
    rate: Annotated[float, Meta(ge=0.001, le=100)] = 1.0  # frames it looks at a second, at most


class Config(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The whole configuration: the top-level keys, and a field for each table."""

    version: Annotated[int, Meta(ge=1, le=1)] = 1
    model: str | None = None
    untaught: bool = False  # whether to fly while `model` does not exist yet
    source: str | None = None
    threads: Annotated[int, Meta(ge=1, le=64)] = 1
    best_guess: bool = False  # give unrecognised ground its likeliest class
    photo_rate: Annotated[float, Meta(ge=0.01, le=1000)] = 2.0  # photos played a second
    speed: Annotated[float, Meta(ge=0.01, le=1000)] = 1.0  # of a video or a recording
    camera: SourceOptions = SourceOptions()
    view: ViewOptions = ViewOptions()
    map: MapOptions = MapOptions()
    scenes: SceneSettings = SceneSettings()
    autopilot: AutopilotOptions = AutopilotOptions()
    recorder: RecorderOptions = RecorderOptions()
    link: LinkOptions = LinkOptions()

    def required(self, key: str) -> str:
        """The value of "model" or "source". Raises ConfigError if it is not given."""
        if not (value := getattr(self, key)):
            example = {
                "model": "a file that `overfly train` wrote, or with --untaught the name for a pushed one",
                "source": "picamera2, a folder or a video",
            }
            raise ConfigError(
                f"No {key} is given. Pass --{key}, or set `{key}` in the config: {example[key]}."
            )
        return str(value)


def load(path: Path | None = None, overrides: dict[str, Any] | None = None) -> Config:
    """The configuration of the file at `path`, if any, under `overrides`. Raises ConfigError.

    `overrides` has keys such as "link.publish", and None for what the user did not give.
    """
    settings = {}
    if path is not None:
        settings = _read(path)
        _convert(settings, str(path))
        for key in _PATHS:  # they are written from where the file is, not from where the daemon starts
            table, name = _locate(settings, key)
            if (value := table.get(name)) and not (key == "source" and _NOT_A_PATH.match(value)):
                table[name] = str(path.parent / _expanded(value))
    given = {key: value for key, value in (overrides or {}).items() if value is not None}
    if given.keys() & {"link.publish", "link.dial"}:  # either one replaces both
        given = {"link.publish": None, "link.dial": None} | given
    for key, value in given.items():
        table, name = _locate(settings, key)
        table[name] = value
    return _convert(settings, "The command line")


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ConfigError(f"{path} is over {MAX_BYTES >> 10} kB; expected a TOML configuration.")
        return tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"Cannot read the config {path}: {error.strerror}. Give a TOML file.") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text, as TOML must be. Save it again as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise ConfigError(
            f"{path} is not valid TOML: {error}. Text needs quotes, and a path with \\ needs 'single' ones."
        ) from error


def _convert(settings: dict[str, Any], origin: str) -> Config:
    _refuse_unknown_keys(settings, "", origin)
    try:
        return msgspec.convert(settings, Config)
    except msgspec.ValidationError as error:
        reason, _, place = str(error).partition(" - at `$.")
        key = re.sub(r"\[\d+\]|`", "", place)
        table, name = _locate(settings, key)
        subject = f"{key} = {table[name]!r}" if name in table and not isinstance(table[name], dict) else key
        raise ConfigError(f"{origin}: {subject} cannot be used. {reason.replace(' | null', '')}.") from error


def _refuse_unknown_keys(table: dict[str, Any], prefix: str, origin: str) -> None:
    known = _keys(Config, "")
    for name, value in table.items():
        key = prefix + name
        if key not in known or "." in name:
            siblings = [
                other.removeprefix(prefix) for other in known if other.rpartition(".")[0] == prefix[:-1]
            ]
            near = difflib.get_close_matches(name.lower(), siblings, 1)
            elsewhere = [other for other in known if other.rpartition(".")[2] == name]
            hint = f"Expected one of: {', '.join(siblings)}."
            if elsewhere:
                home = elsewhere[0].rpartition(".")[0]
                hint = f"It belongs under [{home}]." if home else "It belongs above the first [table]."
            elif near:
                hint = f"Did you mean {near[0]}?"
            raise ConfigError(f"{origin}: unknown key {key}. {hint}")
        if isinstance(value, dict) and isinstance(known[key], msgspec.Struct):
            _refuse_unknown_keys(value, f"{key}.", origin)
        elif isinstance(value, str) and (not value.strip() or "\0" in value):
            raise ConfigError(f"{origin}: {key} is empty or holds a NUL. Give it a value, or leave it out.")


def _keys(kind: type[msgspec.Struct], prefix: str) -> dict[str, Any]:
    """Every dotted key, with its default."""
    keys = {}
    for field in msgspec.structs.fields(kind):
        keys[prefix + field.name] = field.default
        if isinstance(field.default, msgspec.Struct):
            keys |= _keys(type(field.default), f"{prefix}{field.name}.")
    return keys


def _locate(settings: dict[str, Any], key: str) -> tuple[dict[str, Any], str]:
    *tables, name = key.split(".")
    for table in tables:
        settings = settings.setdefault(table, {})
    return settings, name


def _expanded(path: str) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError as error:
        raise ConfigError(
            f"{path} starts with a home folder that does not exist. Give the whole path."
        ) from error
