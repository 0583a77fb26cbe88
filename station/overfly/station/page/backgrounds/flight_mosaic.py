"""A mosaic of the flight's own pictures under the map: painted once for playback, and anew while live."""

import asyncio
import logging
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from aiohttp import web

from overfly.shared.closing import Closing
from overfly.shared.errors import OverflyError
from overfly.shared.geo.earth import offsets_between
from overfly.shared.messages import Preview
from overfly.shared.pixels import Bytes
from overfly.station.page.frames import WIDTH, small_picture
from overfly.station.page.moment import ShownFlight
from overfly.station.page.recorded import RecordedFlight

if TYPE_CHECKING:
    from overfly.station.page.backgrounds.geotiff import Background
    from overfly.station.page.backgrounds.pictures import FlightPictures

_PAUSE, _REST = 2.0, 9  # between paintings: the least seconds, and times the CPU time that the last took
_LIVE_PIXELS, _RECORDED_PIXELS = 4e6, 30e6
_PREVIEW_WIDTH = 640  # pixels
log = logging.getLogger(__name__)


class FlightMosaic(Closing):
    """Paints on a thread of its own from when a page first asks, and serves the latest painting's tiles.

    Without a `flight`, it tells the page that there is none to come.
    """

    def __init__(self, flight: ShownFlight | None) -> None:
        self._shown: tuple[int, Background | None] = 0, None  # with a number that changes when it does
        self._asked, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, args=(flight,), name="mosaic", daemon=True)
        self._coming = flight is not None
        if flight:
            self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._asked.set()
        if self._thread.ident:
            self._thread.join()

    def under(self, root: str) -> list[web.RouteDef]:
        return [
            web.get(root + "mosaic", self._state),
            web.get(root + r"mosaic/{zoom:\d{1,2}}/{x:\d{1,9}}/{y:\d{1,9}}", self._tile),
        ]

    async def _state(self, _: web.Request) -> web.Response:
        self._asked.set()
        coming, (number, shown) = self._coming, self._shown
        return web.json_response({"number": number, "finest": shown and shown.finest, "coming": coming})

    async def _tile(self, request: web.Request) -> web.Response:
        place, shown = [int(request.match_info[name]) for name in ("zoom", "x", "y")], self._shown[1]
        try:
            tile = await asyncio.to_thread(shown.tile, *place) if shown else None
        except (OSError, OverflyError):  # a newer painting has replaced it
            tile = None
        return web.Response(body=tile[0], content_type=tile[1]) if tile else web.Response(status=204)

    def _run(self, flight: ShownFlight) -> None:
        self._asked.wait()
        if self._closed.is_set():
            return
        from overfly.station.page.backgrounds import pictures  # GDAL is slow to load

        with tempfile.TemporaryDirectory(prefix="overfly-") as folder:
            if isinstance(flight, RecordedFlight):
                find = partial(pictures.of_recording, flight.recording, self._closed.is_set)
                self._paint(find, Path(folder), WIDTH, _RECORDED_PIXELS)
                self._coming = False
                self._closed.wait()
            painted: dict[int, Preview] = {}
            while not self._closed.is_set():
                start, previews = time.thread_time(), flight.at(0).photos.previews.copy()
                if painted != (painted := previews):
                    self._paint(
                        partial(pictures.of_previews, previews), Path(folder), _PREVIEW_WIDTH, _LIVE_PIXELS
                    )
                self._closed.wait(max(_PAUSE, _REST * (time.thread_time() - start)))

    def _paint(self, find: Callable[[], "FlightPictures"], folder: Path, width: int, most: float) -> None:
        from overfly.station.mosaic.cog import write_cog
        from overfly.station.mosaic.layout import MosaicLayout
        from overfly.station.page.backgrounds.geotiff import Background

        def decoded(jpegs: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, Bytes]]:
            for number, jpeg in jpegs:
                if self._closed.is_set():
                    raise OverflyError("The station has stopped.")
                if (picture := small_picture(jpeg)) is not None:
                    yield number, picture

        number, shown = self._shown[0] + 1, None
        try:
            placed, jpegs = find()
            if placed:
                spans = (np.ptp(offsets_between(p.beneath, p.outline), axis=0).max() for p in placed.values())
                layout = MosaicLayout(placed, statistics.median(spans) / width, fit=most)
                write_cog(layout, decoded(jpegs(layout.layers)), folder / f"{number}.tif")
                shown = Background(folder / f"{number}.tif")
        except Exception:  # the map is whole without it
            log.debug("The mosaic could not be painted.", exc_info=True)
            return
        self._shown = number, shown
        with suppress(OSError):
            (folder / f"{number - 2}.tif").unlink()  # a tile of the last may still be being cut
