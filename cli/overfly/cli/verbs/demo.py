import signal
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from overfly.shared.text import printable

if TYPE_CHECKING:
    from overfly.station.simulator.scenery import Scenery


def demo(
    folder: Annotated[Path, Argument(help="Where to leave the pictures, map and model.")] = Path(
        "overfly-demo"
    ),
    seed: Annotated[int, Option(min=0, help="Another number gives another landscape.")] = 0,
    open_page: Annotated[
        bool, Option("--open/--no-open", help="Show the flight in a browser, if there is one.")
    ] = True,
) -> None:
    """Train, fly and map over a synthetic landscape. Needs no data or hardware."""
    from overfly.cli.progress import progress_bar
    from overfly.station import browser
    from overfly.station.demo import FILES, run

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwinds, and so stops our daemon
    stack, url, hint = ExitStack(), "", ""

    def show(ground: "Scenery", endpoint: str) -> None:
        nonlocal url, hint
        try:
            from overfly.station.page.demo import demo_page
        except ModuleNotFoundError:
            hint = "\nTo watch the flight in your browser, first run: pip install '.[ground]'"
            return
        url = stack.enter_context(demo_page(ground, endpoint)).url
        browser.show(url)

    with stack:
        with progress_bar() as progress:
            report = run(folder, seed, progress, show if open_page and browser.available() else None)
        print(report, end="\n\n")
        for name, content in FILES.items():
            print(f"{printable(str(folder))}/{name:12} {content}")
        if hint:
            print(hint, file=sys.stderr)
        if url:
            print(f"\nThe map is at {url} until you press Enter.", file=sys.stderr)
            with suppress(KeyboardInterrupt):
                sys.stdin.readline()
