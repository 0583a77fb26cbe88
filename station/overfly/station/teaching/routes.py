"""What the station's page may ask for when it teaches, and who may ask."""

import ipaddress
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from aiohttp import web

from overfly.shared.link.packets import Degrees
from overfly.station.label.routes import EditorRoutes, threaded
from overfly.station.teaching.session import TeachingSession
from overfly.station.web.errors import PageError
from overfly.station.web.guard import Guard


class _Wanted(msgspec.Struct):
    place: tuple[Degrees, Degrees] | None = None


class TeachingRoutes:
    """The editor at `label/` and its fetches, for this computer and for the addresses in `tablets`.

    Whoever has the page's address may watch; only these may write labels or send a model.
    """

    def __init__(self, session: TeachingSession, tablets: Iterable[str] = ()) -> None:
        self._session, self._tablets = session, set(map(_address, tablets))

    def under(self, guard: Guard) -> list[web.RouteDef]:
        allowed = self._tablets | {guard.address, "127.0.0.1", "::1"}

        def guarded(route: web.RouteDef) -> web.RouteDef:
            async def handle(request: web.Request) -> web.StreamResponse:
                if request.remote not in allowed:
                    remedy = f"To let it teach, start the station with --tablet {request.remote}"
                    raise web.HTTPForbidden(text=f"This device may only watch. {remedy}")
                return await route.handler(request)

            return web.route(route.method, route.path, handle)

        routes = [
            web.post(guard.root + "teach/fetch", threaded(self._fetch)),
            web.post(guard.root + "teach/follow", threaded(self._follow)),
            web.post(guard.root + "teach/cancel", threaded(self._cancel)),
            *EditorRoutes(self._session.editor, back="../").under(guard.root + "label/"),
        ]
        return list(map(guarded, routes))

    def _fetch(self, _: web.Request, body: bytes) -> web.Response:
        return web.json_response(self._session.fetch(msgspec.json.decode(body, type=_Wanted).place))

    def _follow(self, _: web.Request, body: bytes) -> web.Response:
        return web.json_response(self._session.follow(msgspec.json.decode(body, type=int)))

    def _cancel(self, _: web.Request, body: bytes) -> web.Response:
        self._session.cancel(msgspec.json.decode(body, type=int))
        return web.json_response(None)


def _address(text: str) -> str:
    with suppress(ValueError):
        if not (address := ipaddress.ip_address(text.strip("[]"))).is_unspecified:
            return str(address)
    raise PageError(f"--tablet is {text!r}; expected one device's address, such as 192.168.1.31.")
