"""What the verbs that serve a page share: their options, and waiting for Ctrl-C."""

import gc
import sys
import time
from typing import Annotated, NoReturn

from typer import Option

from overfly.shared.text import printable

Host = Annotated[str, Option(help="This computer's network address, to let a tablet connect.")]
Port = Annotated[
    int | None, Option(min=0, max=65535, help="The page's port. Default: 8555, or any free one.")
]
OpenPage = Annotated[
    bool | None,
    Option("--open/--no-open", help="Open the page in a browser. Default: yes, when run from a terminal."),
]


def serve(url: str, note: str, open_page: bool | None) -> NoReturn:
    """Print the page's address and a note, perhaps open a browser, and wait to be interrupted."""
    from overfly.station import browser

    gc.freeze()  # or each full collection would walk all of numba's objects, and hold up a request
    print(url, flush=True)
    print(printable(note), file=sys.stderr, flush=True)
    if browser.available() if open_page is None else open_page:
        browser.show(url)
    while True:
        time.sleep(0.5)  # a signal that lands on another thread does not end a sleep
