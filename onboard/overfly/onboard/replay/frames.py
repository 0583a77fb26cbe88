"""What a replay remembers of each frame until the whole flight is solved."""

from bisect import bisect_left
from collections.abc import Collection
from statistics import fmean
from typing import NamedTuple

import numpy as np

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.alignment.corrections import FrameView
from overfly.onboard.pipeline.geometry.view import View
from overfly.onboard.pipeline.mapping import Mapping
from overfly.onboard.pipeline.pipeline import Result
from overfly.shared.geo.earth import wrap
from overfly.shared.geo.zones import UnlocatedZones
from overfly.shared.text import printable


class PhotoView(NamedTuple):
    """Where a photo was taken. `view` is of its picture as decoded, which is `reduction` times smaller."""

    view: View
    reduction: int

    @property
    def ground_resolution(self) -> float:
        """Metres a pixel of the photo itself, in its middle."""
        return self.view.ground_resolution / self.reduction

    def locate(self, x: float, y: float) -> tuple[float, float] | None:
        """The longitude and latitude of a pixel of the upright photo; None if it shows no ground."""
        pixel = np.array([[x, y]], float) / self.reduction
        if not ((pixel >= 0) & (pixel <= self.view.optics.size)).all():
            return None
        longitude, latitude = self.view.to_degrees(self.view.offsets(pixel))[0].tolist()
        return (wrap(longitude), latitude) if np.isfinite(longitude) else None


class FrameLog:
    """Takes each frame with its result; afterwards says which were placed, and what the others showed."""

    def __init__(self) -> None:
        self._zones: dict[int, tuple[FrameView | None, list[UnlocatedZones]]] = {}
        self._photos: dict[str, tuple[int, int, View | None]] = {}
        self.unrecognised: dict[int, float] = {}  # by index, the share of each frame's tiles

    def add(self, frame: Frame, result: Result) -> None:
        self.unrecognised[frame.index] = result.grid.unrecognised
        name = printable(frame.name or f"frame {frame.index}")
        if result.unlocated or frame.name or (result.place and result.place.exposure.lacks):
            self._zones[frame.index] = result.place, UnlocatedZones.of(name, result.zones)
        if frame.name:
            self._photos[frame.name] = frame.index, frame.reduction, None if result.unlocated else result.view

    def named(self) -> dict[str, tuple[int, int]]:
        """By name, each photo's frame and reduction."""
        return {name: photo[:2] for name, photo in self._photos.items()}

    def unrecognised_share(self, voted: Collection[int]) -> float:
        """The mean over the frames that `voted`, which leaves out take-off and hovering, or else over all."""
        return fmean([self.unrecognised[index] for index in voted or self.unrecognised] or [0])

    def unlocated_zones(self, mapping: Mapping) -> list[UnlocatedZones]:
        """A frame that was passed over shares the fate of the next that was sampled."""
        sampled, zones = sorted(mapping.placements), []
        for index, (place, found) in self._zones.items():
            if place and sampled:
                view = mapping.placements[sampled[min(bisect_left(sampled, index), len(sampled) - 1)]].view
            else:
                view = place and place.first  # type: ignore[assignment]
            zones += [] if isinstance(view, View) and view.border() is not None else found
        return zones

    def photos(self, mapping: Mapping) -> dict[str, PhotoView]:
        """By name, the photos that are on the map."""
        photos = {}
        for name, (index, reduction, stated) in self._photos.items():
            view = mapping.placements[index].view if index in mapping.placements else stated
            if isinstance(view, View):
                photos[name] = PhotoView(view, reduction)
        return photos
