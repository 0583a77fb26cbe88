import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from overfly.shared.text import printable


def demo(
    folder: Annotated[Path, Argument(help="Where to leave the pictures, map and model.")] = Path(
        "overfly-demo"
    ),
    seed: Annotated[int, Option(min=0, help="Another gives other ground.")] = 0,
) -> None:
    """Train, fly and map over a synthetic landscape. Needs no data or hardware."""
    from overfly.cli.progress import progress_bar
    from overfly.station.demo import FILES, run

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwinds, and so stops our daemon
    with progress_bar() as progress:
        report = run(folder, seed, progress)
    print(report, end="\n\n")
    for name, content in FILES.items():
        print(f"{printable(str(folder))}/{name:12} {content}")
