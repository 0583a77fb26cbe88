"""Gathers the verbs, and turns a user's mistake into a message.

Imports wait until `main` can take a Ctrl-C.
"""

import atexit
import gc
import os
import sys

TYPE_CHECKING = False  # importing `typing` takes longer than all else here
if TYPE_CHECKING:
    import typer

GROUND_MODULES = {"affine", "matplotlib", "aiohttp", "pyogrio", "pyulog", "rasterio", "yaml"}


def build() -> "typer.Typer":
    """The command, with a verb for each module in `verbs`."""
    import importlib
    import pkgutil

    import typer

    from overfly.cli import verbs

    app = typer.Typer(
        help="Land-cover recognition on board a small survey drone.",
        epilog="To go from photos to a map, run `overfly label` and then `overfly replay`.",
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
    """Run the verb that the arguments name. A user's mistake exits with a message and status 1.

    OVERFLY_DEBUG=1 shows libraries' warnings, and every traceback.
    """
    try:
        # A program that calls this with a stderr of its own keeps its process as it is.
        if sys.stderr is None or sys.stderr is not sys.__stderr__ or os.environ.get("OVERFLY_DEBUG"):
            return _run()
        from overfly.cli import terminal

        # Our matrices are too small to share, and its idle threads spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        atexit.register(gc.freeze)  # or Python would spend 0.1 s looking for garbage as it leaves
        with terminal.quiet_interrupts():
            terminal.silence_libraries()
            return _run()
    except KeyboardInterrupt:
        sys.exit(130)


def _run() -> None:
    import io

    from overfly.shared.errors import OverflyError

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
    from overfly.shared.text import printable

    sys.exit("Error: " + "\n".join(map(printable, message.split("\n"))))
