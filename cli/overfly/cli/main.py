"""Gathers the verbs, and turns a user's mistake into a message."""

import importlib
import io
import os
import pkgutil
import sys

import typer

from overfly.cli import verbs
from overfly.shared.errors import OverflyError
from overfly.shared.text import printable

GROUND_MODULES = {"affine", "matplotlib", "aiohttp", "pyulog", "rasterio", "yaml"}


def build() -> typer.Typer:
    """The command, with a verb for each module in `verbs`."""
    app = typer.Typer(
        help="Land-cover recognition on board a small survey drone.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(verbs.__path__):
        app.command()(getattr(importlib.import_module(f"{verbs.__name__}.{module.name}"), module.name))
    return app


def main() -> None:
    """Run the verb that the arguments name. A user's mistake exits with a message and status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a class name may not fit the pipe's encoding
    try:
        build()(prog_name="overfly")
    except OverflyError as error:
        _fail(str(error))
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in GROUND_MODULES:
            raise
        _fail(
            f"This needs {error.name}. Install Overfly's extra `ground`; in a clone: pip install '.[ground]'"
        )
    except OSError as error:
        _fail(f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error))


def _fail(message: str) -> None:
    sys.exit("Error: " + "\n".join(map(printable, message.split("\n"))))
