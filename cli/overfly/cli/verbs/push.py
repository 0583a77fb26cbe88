from typing import Annotated

from typer import Argument, Option

from overfly.cli.link_options import DaemonEndpoint, GroundKeys, Listen, Radio
from overfly.shared.text import printable

PREVIOUS = "previous"


def push(
    model: Annotated[str, Argument(help=f"A model file, or `{PREVIOUS}` to bring back the one before.")],
    endpoint: DaemonEndpoint = None,
    keys: GroundKeys = None,
    listen: Listen = False,
    radio: Radio = None,
    timeout: Annotated[float, Option(min=0, help="Give up after this many seconds without an answer.")] = 30,
) -> None:
    """Send a new model to a running daemon."""
    from overfly.cli.progress import progress_bar
    from overfly.shared.model import model_file
    from overfly.station.client.push import push as send

    data = b"" if model == PREVIOUS else model_file.encode(model_file.load(model))
    with progress_bar() as progress:
        running = send(
            data,
            endpoint,
            keys=keys,
            listen=listen,
            radio=radio,
            timeout=timeout,
            progress=lambda received: progress("Uploading", received, len(data)),
        )
    print(printable(f"The daemon now runs {running}"))
