"""Serves pages from a thread of its own."""

import asyncio
import errno
import os
import socket
import threading
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from overfly.shared.closing import Closing
from overfly.station.web.errors import PageError
from overfly.station.web.guard import Guard

DEFAULT_PORT = 8555
# Spelled out, since Windows' registry may call a script plain text, which a browser will not run.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_SOCKETS = web.AppKey("sockets", set[web.WebSocketResponse])


class WebServer(Closing):
    """Answers `routes`, whose paths begin with `guard.root`, at `url` until it is closed.

    With no `port`, the default one, or any other if that is taken.
    """

    def __init__(self, guard: Guard, routes: Iterable[web.RouteDef], port: int | None = None) -> None:
        listener = _listen(guard, port)
        self.url = f"http://{guard.host}:{listener.getsockname()[1]}{guard.root}"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="page", daemon=True)
        self._thread.start()
        application = _application(guard, routes)
        self._runner = asyncio.run_coroutine_threadsafe(_start(application, listener), self._loop).result()

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def file_routes(prefix: str, folder: Path) -> list[web.RouteDef]:
    """Routes for a page's own files at `prefix`, and for those that all pages share at `prefix`shared/."""

    def route(address: str, path: Path) -> web.RouteDef:
        async def send(_: web.Request) -> web.Response:
            return web.Response(body=path.read_bytes(), content_type=_TYPES[path.suffix], charset="utf-8")

        return web.get(address, send)

    folders = {prefix: folder, prefix + "shared/": Path(__file__).with_name("shared")}
    return [route(prefix, folder / "index.html")] + [
        route(start + path.name, path)
        for start, each in folders.items()
        for path in each.iterdir()
        if path.suffix in _TYPES
    ]


@asynccontextmanager
async def accept_socket(request: web.Request, longest: int) -> AsyncIterator[web.WebSocketResponse]:
    """The request's WebSocket, which takes messages of up to `longest` bytes and closes with the server."""
    opened = web.WebSocketResponse(timeout=1, compress=False, max_msg_size=longest)
    await opened.prepare(request)
    request.app[_SOCKETS].add(opened)
    try:
        yield opened
    finally:
        request.app[_SOCKETS].discard(opened)
        await opened.close()


def _application(guard: Guard, routes: Iterable[web.RouteDef]) -> web.Application:
    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not guard.knows(request.get_extra_info("socket")):
            raise web.HTTPForbidden(text="This page is only for the user who started it.")
        if not guard.admits(request.path, request.headers):
            raise web.HTTPForbidden(text="Type or paste the address that `overfly` printed.")
        if request.method not in ("GET", "HEAD") and not guard.may_write(request.headers):
            raise web.HTTPForbidden(text="Only the page itself may change anything.")
        return await handler(request)

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        for name, value in guard.headers.items():
            response.headers.setdefault(name, value)

    async def token(_: web.Request) -> web.Response:
        return web.Response(text=guard.token)

    async def close_sockets(_: web.Application) -> None:
        await asyncio.gather(*(each.close() for each in list(application[_SOCKETS])))

    application = web.Application(middlewares=[admit])
    application[_SOCKETS] = set()
    application.add_routes([web.get(guard.root + r"{page:(\w+/)?}shared/token", token), *routes])
    application.on_response_prepare.append(add_headers)
    application.on_shutdown.append(close_sockets)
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
