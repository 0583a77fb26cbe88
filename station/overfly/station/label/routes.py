"""The editor's page and what it asks for, under any prefix of a guarded server."""

import asyncio
import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from overfly.shared.errors import OverflyError
from overfly.station import export
from overfly.station.label.editor import Editor
from overfly.station.label.sheet import Sheet
from overfly.station.label.strokes import Stroke
from overfly.station.web.server import file_routes

_REPORT_POLICY = (
    "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
)


class _Edit(msgspec.Struct):
    draw: Stroke | None = None
    undo: str | None = None


class _ClassChange(msgspec.Struct):
    old: str | None = None  # none to add a class
    new: str | None = None  # none to remove it


class _Go(msgspec.Struct):
    accepted: str | None = None


class EditorRoutes:
    """The handlers of one editor. With `back`, the page links to that address, relative to its own."""

    def __init__(self, editor: Editor, back: str | None = None) -> None:
        self._editor, self._back = editor, back

    def under(self, prefix: str) -> list[web.RouteDef]:
        """`prefix` is the guard's root, or that and one word, such as "/label/"."""
        picture = prefix + r"pictures/{key:\w+}/"
        return [
            web.get(prefix + "state", threaded(self._state)),
            web.get(picture + "photo", threaded(self._photo)),
            web.get(picture + "thumbnail", threaded(self._thumbnail)),
            web.get(picture + "{by:guess|model}", threaded(self._overlay)),
            web.get(picture + "labels", threaded(self._labels)),
            web.post(picture + "labels", threaded(self._edit)),
            web.post(prefix + "classes", threaded(self._classes)),
            web.post(prefix + "train", threaded(self._train)),
            web.post(prefix + "stop", threaded(self._stop)),
            web.get(prefix + "report", threaded(self._report)),
            web.get(prefix + r"map.{suffix:\w+}", threaded(self._map)),
            *file_routes(prefix, Path(__file__).with_name("web")),
        ]

    def _state(self, request: web.Request, _: bytes) -> web.Response:
        """The listing is left out if the page has it. `stamp` says when the open picture's labels change."""
        state = self._editor.status() | {"back": self._back}
        if sheet := self._editor.store.sheet(request.query.get("picture", "")):
            with suppress(OverflyError, OSError):  # the page is told when it asks for the labels
                state["stamp"] = sheet.drawing().stamp
        listing = self._editor.listing()
        state["listed"] = hashlib.sha256(json.dumps(listing).encode()).hexdigest()[:16]
        return web.json_response(state if state["listed"] == request.query.get("listed") else state | listing)

    def _photo(self, request: web.Request, _: bytes) -> web.Response:
        return web.Response(body=self._sheet(request).picture.jpeg(), content_type="image/jpeg")

    def _thumbnail(self, request: web.Request, _: bytes) -> web.Response:
        return web.Response(body=self._editor.thumbnail(self._sheet(request)), content_type="image/jpeg")

    def _overlay(self, request: web.Request, _: bytes) -> web.Response:
        make = self._editor.guess if request.match_info["by"] == "guess" else self._editor.answer
        png = make(self._sheet(request))
        return web.Response(body=png, content_type="image/png") if png else web.Response(status=204)

    def _labels(self, request: web.Request, _: bytes) -> web.Response:
        return web.json_response(self._editor.drawing(self._sheet(request)))

    def _edit(self, request: web.Request, body: bytes) -> web.Response:
        edit, sheet = msgspec.json.decode(body, type=_Edit), self._sheet(request)
        if edit.draw:
            self._editor.store.draw(sheet, edit.draw)
        if edit.undo:
            self._editor.store.undo(sheet, edit.undo)
        return web.Response(status=204)

    def _classes(self, _: web.Request, body: bytes) -> web.Response:
        change, store = msgspec.json.decode(body, type=_ClassChange), self._editor.store
        if change.old is None:
            return web.json_response(store.add_class(change.new or ""))
        if change.new is not None:
            return web.json_response(store.rename_class(change.old, change.new))
        store.remove_class(change.old)
        return web.json_response(None)

    def _train(self, _: web.Request, body: bytes) -> web.Response:
        return web.json_response(self._editor.train(msgspec.json.decode(body, type=_Go).accepted))

    def _stop(self, *_: Any) -> web.Response:
        self._editor.training.stop()
        return web.json_response(None)

    def _report(self, *_: Any) -> web.Response:
        if (report := self._editor.training.outcome.report) is None:
            raise web.HTTPNotFound
        body, policy = report.encode(errors="backslashreplace"), {"Content-Security-Policy": _REPORT_POLICY}
        return web.Response(body=body, content_type="text/html", headers=policy)

    def _map(self, request: web.Request, _: bytes) -> web.Response:
        if (finished := self._editor.training.outcome.map) is None:
            raise web.HTTPNotFound
        suffix, title = request.match_info["suffix"], f"Mapped by {self._editor.training.destination.name}"
        painted = replace(finished, colours=self._editor.colours(finished.classes), title=title)
        kind = "image/png" if suffix == "png" else "application/octet-stream"
        return web.Response(body=export.encode(painted, f".{suffix}"), content_type=kind)

    def _sheet(self, request: web.Request) -> Sheet:
        if not (sheet := self._editor.store.sheet(request.match_info["key"])):
            raise web.HTTPNotFound(text="This flight has no such picture.")
        return sheet


def threaded(work: Callable[[web.Request, bytes], web.Response]) -> Handler:
    """A handler that gives `work` the request and its body, on another thread.

    400 is for a request that will never do, and 409 for one that may once the user has seen to it.
    """

    async def handle(request: web.Request) -> web.Response:
        try:
            return await asyncio.to_thread(work, request, await request.read())
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            return web.Response(status=400, text=str(error))
        except (OverflyError, OSError) as error:
            named = isinstance(error, OSError) and error.filename
            text = (
                f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and named else str(error)
            )
            return web.Response(status=409, text=text.encode(errors="replace").decode())

    return handle
