from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from overfly.shared.text import printable

_INSTALLED = Path("/var/lib/overfly/overfly.toml")


def support(
    output: Annotated[Path, Argument(help="The ZIP file to write.")] = Path("overfly-support.zip"),
    config: Annotated[
        Path | None, Option(help=f"The configuration file. Default: {_INSTALLED}, if it exists.")
    ] = None,
    frames: Annotated[int, Option(min=0, max=100, help="How many recorded frames to include.")] = 4,
    wait: Annotated[float, Option(min=0, max=60, help="Seconds to wait for camera and autopilot.")] = 10,
) -> None:
    """Gather logs and settings for a fault report. Keys and passwords are left out."""
    from overfly.station.support import write_support_file

    # The folder, since the file in it is hidden from a user who should have used sudo.
    config = config or (_INSTALLED if _INSTALLED.parent.is_dir() else None)
    for line in write_support_file(output, config, frames, wait):
        print(printable(line))
    print(printable(f"Wrote {output}. It has no keys or passwords, but its frames show your site."))
