"""What the map's page may ask for. Nothing here changes anything, on the ground or on the aircraft."""

import asyncio
import logging
import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

import msgspec
from aiohttp import WSMsgType, web

from overfly.shared.errors import OverflyError
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.messages import MALFORMED
from overfly.station import export
from overfly.station.page.backgrounds.online import OnlineTiles
from overfly.station.page.frames import colours_of
from overfly.station.page.moment import Moment, ShownFlight
from overfly.station.page.updates import Updates
from overfly.station.web.server import accept_socket, file_routes

if TYPE_CHECKING:
    from overfly.station.page.backgrounds.geotiff import Background

T = TypeVar("T")
log = logging.getLogger(__name__)


class Ask(msgspec.Struct, frozen=True):
    """The browser's request for its next update. It asks for each, so a slow page has no backlog."""

    time: float = math.inf
    overlay: bool = True
    frame: int | None = None  # whose preview to show in place of the latest


class Routes:
    """The HTTP and WebSocket handlers that serve one flight."""

    def __init__(
        self,
        flight: ShownFlight,
        background: "Background | None",
        tiles: OnlineTiles | None,
        teaching: bool = False,
    ) -> None:
        self._flight, self._background, self._tiles = flight, background, tiles
        self._teaching = teaching

    def under(self, root: str) -> list[web.RouteDef]:
        return [
            web.get(root + "updates", self._updates),
            web.get(root + r"thumbnails/{zone:\d{1,16}}", self._thumbnail),
            web.get(root + r"photos/{zone:\d{1,16}}", self._photos),
            web.get(root + r"background/{zoom:\d{1,2}}/{x:\d{1,9}}/{y:\d{1,9}}", self._tile),
            web.get(root + r"export/{suffix:\w+}", self._export),
            *file_routes(root, Path(__file__).with_name("web")),
        ]

    async def _updates(self, request: web.Request) -> web.WebSocketResponse:
        updates = Updates()

        def answer(ask: Ask) -> str:
            try:
                return _json(updates.to(self._at(ask.time), ask.overlay, ask.frame))
            except (OSError, OverflyError) as error:  # the card was pulled out
                return _json({"failure": f"The recording cannot be read: {error}"})
            except Exception as error:  # to hang up would tell the user that the station has stopped
                log.debug("An update failed.", exc_info=True)
                return _json(
                    {"failure": f"This moment cannot be shown, which is a fault in Overfly: {error!r}"}
                )

        async with accept_socket(request, longest=1024) as socket:
            with suppress(ConnectionError, *MALFORMED):
                await socket.send_str(_json({"setting": self._setting()}))
                async for message in socket:
                    if message.type != WSMsgType.TEXT:
                        break
                    ask = msgspec.json.decode(message.data, type=Ask)
                    await socket.send_str(await asyncio.to_thread(answer, ask))
        return socket

    def _at(self, seconds: float) -> Moment:
        moment = self._flight.at(seconds)
        if self._background and (grid := moment.map.grid):
            places = grid.origin, *filter(None, moment.track[::-20])
            if notice := self._background.misplaced(places):
                return replace(moment, notices=(*moment.notices, notice))
        return moment

    def _setting(self) -> dict[str, Any]:
        background, tiles = self._background, self._tiles
        return {
            "name": self._flight.name,
            "duration": self._flight.duration,
            "teaching": self._teaching,
            "background": background and {"bounds": background.bounds, "finest": background.finest},
            "tiles": tiles and {"url": tiles.url, "credit": tiles.credit},
        }

    async def _thumbnail(self, request: web.Request) -> web.Response:
        if (thumbnail := self._flight.thumbnail(int(request.match_info["zone"]))) is None:
            return web.Response(status=204)
        return web.Response(body=thumbnail.jpeg, content_type="image/jpeg")

    async def _photos(self, request: web.Request) -> web.Response:
        """A zone's first and best photo, or none."""
        number, recorded = int(request.match_info["zone"]), self._flight.duration is not None

        def find(moment: Moment) -> list[dict[str, Any]]:
            return [
                {
                    "name": photo.name,
                    "frame": photo.frame,
                    "time": photo.time - moment.start,
                    "viewable": recorded or photo.frame in moment.photos.previews,
                }
                for zone in moment.map.zones
                if zone.id == number
                for photo in moment.photos.first_and_best(zone, moment.map)
            ]

        return web.json_response(await self._with_moment(request, find), dumps=_json)

    async def _tile(self, request: web.Request) -> web.Response:
        place = [int(request.match_info[name]) for name in ("zoom", "x", "y")]
        try:
            tile = await asyncio.to_thread(self._background.tile, *place) if self._background else None
        except (OSError, OverflyError) as error:
            raise web.HTTPInternalServerError(text=str(error)) from None
        return web.Response(body=tile[0], content_type=tile[1]) if tile else web.Response(status=204)

    async def _export(self, request: web.Request) -> web.Response:
        suffix = "." + request.match_info["suffix"]

        def encode(moment: Moment) -> web.Response:
            flight, when = (
                moment.flight,
                f"{datetime.fromtimestamp(moment.utc or moment.clock, UTC):%Y-%m-%d %H:%M:%S} UTC",
            )
            body = export.encode(
                ZoneMap.of(moment.map), suffix, title=f"{flight}, {when}", colours=colours_of(moment)
            )
            name = re.sub(r"[^\w.-]+", "_", f"{flight} {when.replace(':', '')}") + suffix
            return web.Response(
                body=body, headers={"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}
            )

        return await self._with_moment(request, encode)

    async def _with_moment(self, request: web.Request, use: Callable[[Moment], T]) -> T:
        """What `use` makes of the moment that the request names. A failure is a refusal that says why."""
        try:
            ask = msgspec.convert(dict(request.query), Ask, strict=False)
            return await asyncio.to_thread(lambda: use(self._flight.at(ask.time)))
        except (OSError, OverflyError, msgspec.ValidationError) as error:
            raise web.HTTPBadRequest(text=str(error).encode(errors="replace").decode()) from None


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
