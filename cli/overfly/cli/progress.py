"""Progress on stderr: a bar in a terminal, and elsewhere a line for each task."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from overfly.shared.text import printable


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Yields a function that shows a task's name, how much is done, and its total."""
    if not sys.stderr.isatty():
        seen: set[str] = set()

        def announce(task: str, done: int, total: int) -> None:
            if task not in seen:
                seen.add(task)
                print(printable(task), file=sys.stderr)

        yield announce
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(
        *columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        line = bar.add_task("", total=None)
        yield lambda task, done, total: bar.update(
            line, description=printable(task), completed=done, total=total
        )
