import json
from typing import Annotated

from typer import Exit, Option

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
from overfly.shared.text import printable


def check(
    config: ConfigFile = None,
    model: ModelFile = None,
    untaught: Untaught = False,
    scene_model: SceneModelFile = None,
    source: SourceSpec = None,
    terrain: TerrainFile = None,
    publish: PublishEndpoint = None,
    keys: AircraftKeys = None,
    wait: Annotated[float, Option(min=0, max=3600, help="Seconds to wait for camera and autopilot.")] = 10,
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines.")] = False,
) -> None:
    """Check that everything is ready to fly. Stop the daemon first."""
    from overfly.onboard.config import load

    files = {"model": model, "scenes.model": scene_model, "source": source, "map.terrain": terrain}
    settings = load(
        config, files | {"link.publish": publish, "link.keys": keys, "untaught": untaught or None}
    )
    from overfly.onboard.daemon.preflight import Preflight

    failed = False
    for finding in Preflight(settings, wait):
        line = printable(f"{finding.verdict:<5} {finding.check:<7} {finding.text}")
        print(json.dumps(finding._asdict()) if as_json else line, flush=True)
        failed |= finding.verdict == "fail"
    raise Exit(int(failed))
