"""Serves the page from a thread of its own."""

import asyncio
import errno
import os
import socket
import threading
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from overfly.shared.closing import Closing
from overfly.station.page.guard import Guard
from overfly.station.page.moment import PageError, ShownFlight
from overfly.station.page.routes import Routes
from overfly.station.page.tiles import OnlineTiles

DEFAULT_PORT = 8555


class Page(Closing):
    """Serves a flight's page at `url` until it is closed.

    With no `port`, the default one, or any other if that is taken.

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
    ) -> None:
        guard = Guard(host, tiles.origin if tiles else None)
        backdrop = None
        if background:
            from overfly.station.page.background import Background  # GDAL is slow to load

            backdrop = Background(background)
        listener = _listen(guard, port)
        self.url = f"http://{guard.host}:{listener.getsockname()[1]}{guard.root}"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="page", daemon=True)
        self._thread.start()
        application = _application(guard, Routes(flight, backdrop, tiles))
        self._runner = asyncio.run_coroutine_threadsafe(_start(application, listener), self._loop).result()

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def _application(guard: Guard, routes: Routes) -> web.Application:
    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not guard.knows(request.get_extra_info("socket")):
            raise web.HTTPForbidden(text="This page is only for the user who runs `overfly station`.")
        if not guard.admits(request.path, request.headers):
            raise web.HTTPForbidden(text="Type or paste the address that `overfly station` printed.")
        return await handler(request)

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(guard.headers)

    application = web.Application(middlewares=[admit])
    application.add_routes(routes.under(guard.root))
    application.on_response_prepare.append(add_headers)
    application.on_shutdown.append(routes.close_sockets)
    return application


async def _start(application: web.Application, listener: socket.socket) -> web.AppRunner:
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    return runner


def _listen(guard: Guard, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in guard.address else socket.AF_INET
    try:
        return socket.create_server((guard.address, DEFAULT_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listen(guard, 0)
        remedy = (
            "this computer's own address as --host"
            if error.errno == errno.EADDRNOTAVAIL
            else "another --port"
        )
        reason = os.strerror(error.errno or 0)
        raise PageError(
            f"Cannot serve on {guard.host}:{port or DEFAULT_PORT}: {reason}. Give {remedy}."
        ) from None
