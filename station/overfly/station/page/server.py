"""The web server for the station's page."""

from pathlib import Path
from typing import TYPE_CHECKING

from overfly.station.page.backgrounds.flight_mosaic import FlightMosaic
from overfly.station.page.backgrounds.online import OnlineTiles
from overfly.station.page.moment import ShownFlight
from overfly.station.page.routes import Routes
from overfly.station.web.guard import Guard
from overfly.station.web.server import WebServer

if TYPE_CHECKING:
    from overfly.station.teaching.routes import TeachingRoutes


class Page(WebServer):
    """Serves a flight's page at `url` until it is closed. It only reads, unless it is given `teaching`.

    with RecordedFlight(path) as flight, Page(flight) as page:
        print(page.url)
    """

    def __init__(
        self,
        flight: ShownFlight,
        *,
        host: str = "127.0.0.1",
        port: int | None = None,
        background: Path | None = None,
        tiles: OnlineTiles | None = None,
        mosaic: bool = False,
        teaching: "TeachingRoutes | None" = None,
    ) -> None:
        guard = Guard(host, tiles.origin if tiles else None)
        backdrop = None
        if background:
            from overfly.station.page.backgrounds.geotiff import Background  # GDAL is slow to load

            backdrop = Background(background)
        self._mosaic = FlightMosaic(flight if mosaic and not background else None)
        routes = Routes(flight, backdrop, tiles, teaching is not None).under(guard.root)
        routes += teaching.under(guard) if teaching else []
        super().__init__(guard, [*routes, *self._mosaic.under(guard.root)], port)

    def close(self) -> None:
        super().close()
        self._mosaic.close()
