import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from overfly.shared.text import printable


def pair(
    folder: Annotated[Path | None, Argument(help="Where the keys go. Default: ~/.config/overfly.")] = None,
    add: Annotated[
        str | None, Option(metavar="NAME", help="Make NAME.key for one more ground station.")
    ] = None,
    revoke: Annotated[str | None, Option(metavar="NAME", help="Withdraw a station's key.")] = None,
) -> None:
    """Make the keys that pair an aircraft with its ground stations."""
    from overfly.shared.link import keys

    folder = folder or keys.default_folder()
    if add is not None:
        keys.add_station(folder, add)
    if revoke is not None:
        keys.revoke_station(folder, revoke)
    if add is None and revoke is None:
        keys.pair(folder)
        add = "ground"
    for name in filter(None, ("aircraft", add)):
        print(printable(str(folder / f"{name}.key")))
    print(
        "Copy aircraft.key to the aircraft, keeping its mode 0600, and restart the daemon.", file=sys.stderr
    )
