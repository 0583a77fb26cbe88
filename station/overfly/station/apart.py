"""Runs long work in a separate process, so that it cannot slow a page and can be stopped."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator
from multiprocessing.connection import Connection
from typing import Any

from overfly.shared.errors import OverflyError
from overfly.trainer.fit import Progress


def run_apart(
    work: Callable[..., Iterator[Any]], *arguments: Any, progress: Progress
) -> Generator[Any, None, None]:
    """Yield what `work(*arguments, progress)` yields in another process. All of it must pickle.

    `progress` is called several times a second, and may raise to stop the work. What the work raises
    becomes an OverflyError.
    """
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(theirs, work, arguments), daemon=True)
    process.start()
    theirs.close()
    step = "Starting", 0, 1
    try:
        while True:
            kind, value = ours.recv() if ours.poll(0.2) else ("step", step)
            if kind == "step":
                progress(*(step := value))
            elif kind == "result":
                yield value
            elif kind == "error":
                raise OverflyError(value)
            else:
                return
    except EOFError:
        raise OverflyError(f"{step[0]} ended without a result. The computer may be out of memory.") from None
    finally:
        process.kill()
        process.join()
        ours.close()


def _serve(pipe: Connection, work: Callable[..., Iterator[Any]], arguments: tuple[Any, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this
    if hasattr(os, "nice"):
        os.nice(2)
    sending = threading.Lock()

    def send(kind: str, value: Any = None) -> None:
        with sending:
            try:
                pipe.send((kind, value))
            except BrokenPipeError:  # the parent was killed
                os._exit(1)

    try:
        for result in work(*arguments, lambda *step: send("step", step)):
            send("result", result)
        send("end")
    except Exception as error:
        send(
            "error",
            str(error) if isinstance(error, OverflyError | OSError) else f"{type(error).__name__}: {error}",
        )
