"""What the page may ask for. Nothing here changes anything, on the ground or on the aircraft."""

import asyncio
import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from aiohttp import WSMsgType, web

from overfly.shared.errors import OverflyError
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.messages import MALFORMED
from overfly.station import export
from overfly.station.page.moment import ShownFlight
from overfly.station.page.tiles import OnlineTiles
from overfly.station.page.updates import Updates
from overfly.station.web.server import accept_socket, file_routes

if TYPE_CHECKING:
    from overfly.station.page.background import Background


class Ask(msgspec.Struct, frozen=True):
    """The browser's request for its next update. It asks for each, so a slow page has no backlog."""

    time: float = math.inf
    overlay: bool = True


class Routes:
    """The HTTP and WebSocket handlers that serve one flight."""

    def __init__(
        self, flight: ShownFlight, background: "Background | None", tiles: OnlineTiles | None
    ) -> None:
        self._flight, self._background, self._tiles = flight, background, tiles

    def under(self, root: str) -> list[web.RouteDef]:
        return [
            web.get(root + "updates", self._updates),
            web.get(root + r"thumbnails/{zone:\d{1,16}}", self._thumbnail),
            web.get(root + r"background/{zoom:\d{1,2}}/{x:\d{1,9}}/{y:\d{1,9}}", self._tile),
            web.get(root + r"export/{suffix:\w+}", self._export),
            *file_routes(root, Path(__file__).with_name("web")),
        ]

    async def _updates(self, request: web.Request) -> web.WebSocketResponse:
        updates = Updates()

        def answer(ask: Ask) -> str:
            try:
                update = updates.to(self._flight.at(ask.time), ask.overlay)
            except (OSError, OverflyError) as error:  # the card was pulled out
                update = {"failure": f"The recording cannot be read: {error}"}
            return _json(update)

        async with accept_socket(request, longest=1024) as socket:
            with suppress(ConnectionError, *MALFORMED):
                await socket.send_str(_json({"setting": self._setting()}))
                async for message in socket:
                    if message.type != WSMsgType.TEXT:
                        break
                    ask = msgspec.json.decode(message.data, type=Ask)
                    await socket.send_str(await asyncio.to_thread(answer, ask))
        return socket

    def _setting(self) -> dict[str, Any]:
        background, tiles = self._background, self._tiles
        return {
            "name": self._flight.name,
            "duration": self._flight.duration,
            "background": background and {"bounds": background.bounds, "finest": background.finest},
            "tiles": tiles and {"url": tiles.url, "credit": tiles.credit},
        }

    async def _thumbnail(self, request: web.Request) -> web.Response:
        if (thumbnail := self._flight.thumbnail(int(request.match_info["zone"]))) is None:
            return web.Response(status=204)
        return web.Response(body=thumbnail.jpeg, content_type="image/jpeg")

    async def _tile(self, request: web.Request) -> web.Response:
        place = [int(request.match_info[name]) for name in ("zoom", "x", "y")]
        try:
            tile = await asyncio.to_thread(self._background.tile, *place) if self._background else None
        except (OSError, OverflyError) as error:
            raise web.HTTPInternalServerError(text=str(error)) from None
        return web.Response(body=tile[0], content_type=tile[1]) if tile else web.Response(status=204)

    async def _export(self, request: web.Request) -> web.Response:
        suffix = "." + request.match_info["suffix"]

        def encode(time: float) -> bytes:
            return export.encode(ZoneMap.of(self._flight.at(time).map), suffix)

        try:
            ask = msgspec.convert(dict(request.query), Ask, strict=False)
            body = await asyncio.to_thread(encode, ask.time)
        except (OSError, OverflyError, msgspec.ValidationError) as error:
            return web.Response(status=400, text=str(error).encode(errors="replace").decode())
        return web.Response(
            body=body, headers={"Content-Disposition": f'attachment; filename="zones{suffix}"'}
        )


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
