"""The latest frame as the page shows it, and the colours that it shares with the map."""

from collections.abc import Sequence

import cv2
import numpy as np

from overfly.onboard.link.previews import shrink
from overfly.shared.errors import FrameError
from overfly.shared.imaging.images import decode_image, read_header, reduction_for
from overfly.shared.imaging.overlay import Rgb, class_colours, draw_mask
from overfly.shared.messages import Preview, Zones
from overfly.shared.model.grid import UNKNOWN
from overfly.shared.pixels import Bytes
from overfly.station.page.moment import Moment, ShownPicture

WIDTH = 960


def colours_of(moment: Moment) -> dict[str, Rgb]:
    """The classes of the map, the model and the picture, each in the colour that it keeps all flight."""
    model, picture = moment.status.model if moment.status else None, moment.picture
    names = [*(moment.map.classes or ()), *((*model.interest, *model.classes) if model else ())]
    if isinstance(picture, Preview):
        names += picture.classes
    elif picture and picture.zones:
        names += [zone.name for zone in picture.zones.zones]
    order = list(dict.fromkeys([*moment.classes, *names]))
    colours = class_colours(order, model.colours if model else None)
    return {name: colour for name, colour in zip(order, colours, strict=True) if name in names}


def small_picture(jpeg: bytes) -> Bytes | None:
    """A JPEG decoded at the page's width; None if it is damaged."""
    try:
        header = read_header(jpeg, "frame")
        picture = decode_image(jpeg, "frame", reduction_for(WIDTH / max(header.size)), header)
    except FrameError:
        return None
    return shrink(picture, WIDTH)


def render(picture: Preview | ShownPicture, colours: dict[str, Rgb], overlay: bool) -> bytes | None:
    """The frame as a JPEG, with its classes tinted if `overlay`; None if the frame is damaged."""
    if (bgr := small_picture(picture.jpeg)) is None:
        return None
    if overlay:
        names = list(colours)[:UNKNOWN]
        if isinstance(picture, Preview):
            mask = _tiles(picture, names, bgr.shape[:2])
        else:
            mask = _outlines(picture.zones, names, bgr.shape[:2])
        bgr = draw_mask(bgr, mask, names, legend=False, colours=[colours[name] for name in names])
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def _tiles(preview: Preview, names: list[str], shape: Sequence[int]) -> Bytes:
    if not (preview.labels and 0.01 < preview.tile < 1e6):
        return np.full(shape, UNKNOWN, np.uint8)
    table = bytes(names.index(name) if name in names else UNKNOWN for name in preview.classes[:UNKNOWN])
    labels = np.frombuffer(preview.labels.translate(table.ljust(256, bytes([UNKNOWN]))), np.uint8)
    rows, columns = (
        np.minimum((np.arange(side) + 0.5) * full / side / preview.tile, count - 1).astype(int)
        for side, full, count in zip(shape, preview.size[::-1], preview.shape, strict=True)
    )
    return labels.reshape(preview.shape)[rows][:, columns]


def _outlines(zones: Zones | None, names: list[str], shape: Sequence[int]) -> Bytes:
    mask = np.full(shape, UNKNOWN, np.uint8)
    for zone in zones.zones if zones and all(zones.size) else ():
        if zones and zone.name in names:
            scale = np.divide(shape[::-1], zones.size)
            rings = [np.rint(ring * scale).astype(np.int32) for ring in (zone.outline, *zone.holes)]
            cv2.fillPoly(mask, rings, [names.index(zone.name)])
    return mask
