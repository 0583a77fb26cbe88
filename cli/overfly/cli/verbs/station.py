import re
import signal
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from overfly.cli.link_options import GroundKeys, Listen, Radio, Republish
from overfly.cli.serving import Host, OpenPage, Port, serve
from overfly.shared.errors import OverflyError
from overfly.shared.link.endpoint import is_mavlink


def station(
    source: Annotated[
        str | None, Argument(metavar="[ENDPOINT|RECORDING]", help="tcp://HOST:PORT, or a recorded flight.")
    ] = None,
    keys: GroundKeys = None,
    listen: Listen = False,
    radio: Radio = None,
    republish: Republish = None,
    pictures: Annotated[
        bool, Option(help="Fetch previews and thumbnails. Turn this off to save mobile data.")
    ] = True,
    background: Annotated[
        Path | None, Option(metavar="GEOTIFF", help="Draw the map over this image.")
    ] = None,
    mosaic: Annotated[
        bool, Option(help="Without --background, draw the map over the flight's own pictures.")
    ] = True,
    tiles: Annotated[
        str | None,
        Option(metavar="osm|URL", help="Use an online base map. Its server learns where you look."),
    ] = None,
    credit: Annotated[str | None, Option(help="The attribution that the tiles' owner asks for.")] = None,
    recordings: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Where to save flights. Default: ~/.local/state/overfly/received."),
    ] = None,
    record: Annotated[bool, Option(help="Save what is received.")] = True,
    labels: Annotated[
        Path | None, Option(metavar="FOLDER", help="Teach in flight, adding to the labels in this folder.")
    ] = None,
    teacher: Annotated[
        bool, Option(help="Use the pretrained teacher when teaching in flight. This is slower.")
    ] = False,
    tablet: Annotated[
        list[str] | None, Option(metavar="ADDRESS", help="Let this device teach too. Needs --host.")
    ] = None,
    host: Host = "127.0.0.1",
    port: Port = None,
    open_page: OpenPage = None,
) -> None:
    """Show a flight, live or recorded, on a map in the browser."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        from overfly.cli.logs import log_to_stderr
        from overfly.onboard.recorder import RecorderOptions
        from overfly.station.page.backgrounds.online import OnlineTiles
        from overfly.station.page.live import LiveFlight
        from overfly.station.page.moment import ShownFlight
        from overfly.station.page.recorded import RecordedFlight
        from overfly.station.page.server import Page

        log_to_stderr()
        online = OnlineTiles.parse(tiles, credit) if tiles else None
        if (tablet or teacher) and not labels:
            raise OverflyError("--tablet and --teacher are for teaching in flight. Give --labels FOLDER too.")
        if tablet and host == "127.0.0.1":
            raise OverflyError("--tablet needs --host, with this computer's address on the tablet's network.")
        flight: ShownFlight
        teaching = None
        if source is None or is_mavlink(source) or _is_endpoint(source):
            folder = recordings or RecorderOptions().path.with_name("received")
            saving = RecorderOptions(enabled=record, folder=str(folder))
            flight = live = stack.enter_context(
                LiveFlight(
                    source,
                    saving,
                    keys=keys,
                    listen=listen,
                    radio=radio,
                    republish=republish,
                    pictures=pictures,
                )
            )
            note = f"Waiting for the daemon on {flight.name}." + f" Saving in {folder}." * record
            if labels:
                from overfly.station.teaching.routes import TeachingRoutes
                from overfly.station.teaching.session import TeachingSession

                session = stack.enter_context(TeachingSession(live.subscriber, labels, teacher))
                teaching = TeachingRoutes(session, tablet or ())
        elif not Path(source).exists():
            raise OverflyError(
                f"There is no {source}. Give a recorded flight, or a daemon as tcp://HOST:PORT."
            )
        elif labels:
            raise OverflyError(f"{source} is a recording. To label it: overfly label RECORDING -o MODEL")
        elif keys or listen or radio or republish or recordings:
            raise OverflyError(
                f"{source} is a recording. Leave out --keys, --listen, --radio, --republish and --recordings."
            )
        else:
            flight = stack.enter_context(RecordedFlight(Path(source)))
            note = f"Playing {flight.name}."
        page = stack.enter_context(
            Page(
                flight,
                host=host,
                port=port,
                background=background,
                tiles=online,
                mosaic=mosaic,
                teaching=teaching,
            )
        )
        serve(page.url, f"{note} Ctrl-C stops the station.", open_page)


def _is_endpoint(source: str) -> bool:
    """A bare word could be either. It is more often a mistyped folder than a host."""
    return not Path(source).exists() and bool(re.search(r"://|:\d+$|^localhost$|^[\d.]+$|\.local$", source))
