import itertools
import os
import signal
import sys
from typing import Annotated

from typer import Option

from overfly.cli.link_options import DaemonEndpoint, GroundKeys, Listen, Radio, Republish
from overfly.shared.link.endpoint import LinkError


def watch(
    endpoint: DaemonEndpoint = None,
    topic: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Show only status, zones, map, track, scene, preview or thumbnails. May be repeated.",
        ),
    ] = None,
    keys: GroundKeys = None,
    listen: Listen = False,
    radio: Radio = None,
    republish: Republish = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines, even in a terminal.")] = False,
    until_end: Annotated[bool, Option("--until-end", help="Exit when the daemon does.")] = False,
    count: Annotated[int | None, Option(min=1, help="Exit after this many messages.")] = None,
    timeout: Annotated[
        float | None, Option(min=0, max=1e6, help="Fail after this many seconds without a message.")
    ] = None,
) -> None:
    """Print a line for each message from a daemon. When piped, the lines are JSON."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from overfly.shared.messages import DEFAULT_TOPICS
        from overfly.station import Link, Subscriber
        from overfly.station.client.lines import as_json_line, as_text

        write = as_json_line if as_json or not sys.stdout.isatty() else as_text
        topics, printed = topic or DEFAULT_TOPICS, itertools.count(1)
        with Subscriber(
            endpoint,
            topics=topics,
            keys=keys,
            listen=listen,
            radio=radio,
            republish=republish,
            until_end=until_end,
            timeout=timeout,
        ) as subscriber:
            print(f"Waiting for the daemon on {subscriber.address}", file=sys.stderr, flush=True)
            if subscriber.republished:
                print(f"Republishing on {subscriber.republished}", file=sys.stderr, flush=True)
            for event in subscriber:
                if isinstance(event, Link) and event.state == "refused":
                    print(event.text, file=sys.stderr, flush=True)
                    continue
                print(write(event, None if isinstance(event, Link) else subscriber.age(event)), flush=True)
                if not isinstance(event, Link) and next(printed) == count:
                    return
            if not (until_end and subscriber.ended):
                raise LinkError(
                    f"Nothing came from {subscriber.address} for {timeout:g} s. "
                    "Check the daemon and the address."
                )
    except KeyboardInterrupt:
        pass
    except BrokenPipeError:  # `| head` has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
