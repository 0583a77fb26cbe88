"""What every kind of recogniser provides, and the part that all tile methods share."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

import msgspec
import numpy as np

from overfly.shared.errors import FrameError
from overfly.shared.kernels.cells import CELL
from overfly.shared.kernels.learned.familiarity import weigh
from overfly.shared.model.containers import Containers
from overfly.shared.model.familiarity import FrameFamiliarity
from overfly.shared.model.grid import SURE, UNKNOWN, TileGrid
from overfly.shared.pixels import Pixels, is_blank, resized, size_of

if TYPE_CHECKING:
    from overfly.shared.model.model import Model

MAX_PIXELS = 250_000_000  # once the frame is at the model's scale


class RecognizerKind(Protocol):
    """A model's `description`. To add one, implement this and list it in `model.Description`."""

    is_scene: ClassVar[bool]  # whether it names a picture as a whole, and has no tiles

    @property
    def bits(self) -> int:
        """The length of a code, and of the containers' centres."""

    def validate(self, tile: int, containers: Containers) -> None:
        """Raise ModelError unless it is sound, and fits the model's tile and containers."""

    def classify(
        self, model: "Model", frame: Pixels, scale: float, best_guess: bool, threads: int
    ) -> TileGrid:
        """The labels of a checked frame, as `Recognizer.classify` returns them."""

    def unit(self, tile: int, ground_resolution: float | None = None) -> str:
        """What it labels, for people: "tiles of 32 px"."""

    def facts(self) -> dict[str, str | int]:
        """Its own keys for `overfly info --json`."""


class Coded(NamedTuple):
    """What a tile method makes of a frame's tiles, before the containers decide."""

    codes: np.ndarray  # rows × columns × words
    evidence: FrameFamiliarity | None = None  # of how familiar the ground is, where the method can tell
    refine: Callable[[TileGrid], TileGrid] | None = None  # to finer tiles, where the model has a refiner


class TileKind(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True, tag_field="method"):
    """A kind that codes each tile and lets the model's containers decide. A subclass provides `code`."""

    is_scene: ClassVar[bool] = False

    def working_tile(self, tile: int) -> int:
        """The side that a tile must have in the frames given to `code`."""
        return tile

    def surroundings(self, tile: int) -> tuple[int, int]:
        """For working tiles of this side, how many tiles away pixels still sway a label, and a period.

        A crop with that margin, starting at a multiple of the period, is labelled as its whole picture is.
        """
        return 0, 1

    def code(self, pixels: Pixels, tile: int, threads: int = 1) -> Coded:
        """Each tile's bits."""
        raise NotImplementedError

    def classify(
        self, model: "Model", frame: Pixels, scale: float, best_guess: bool, threads: int
    ) -> TileGrid:
        size = size_of(frame)
        tile = self.working_tile(model.tile)
        zoom = scale * tile / model.tile
        if max(size[0] * zoom, 1) * max(size[1] * zoom, 1) > MAX_PIXELS:
            raise FrameError(
                f"A frame of {size[0]} × {size[1]} enlarged {zoom:.3g} times is over the limit of "
                f"{MAX_PIXELS // 10**6} megapixels. Check its scale, or train on images more like it."
            )
        if zoom != 1:
            # Rounding up keeps the last pixel inside the last tile.
            frame = resized(
                frame, (math.ceil(size[0] * zoom - 1e-6) or 1, math.ceil(size[1] * zoom - 1e-6) or 1)
            )
        codes, evidence, refine = self.code(frame, tile, threads)
        rows, columns, words = codes.shape
        labels, memberships = model.containers.decide(codes.reshape(-1, words), best_guess)
        if is_blank(frame):  # labelled ground can be as black, but a whole frame of it shows nothing
            memberships -= 1
            if not best_guess:
                labels[:] = UNKNOWN
        by_tile = memberships.reshape(rows, columns, -1)
        if evidence:
            certainty = weigh(evidence.doubts(by_tile, tile // CELL).ravel(), labels, memberships, best_guess)
        else:
            certainty = np.full(len(labels), SURE, np.uint8)
        grid = TileGrid(
            labels.reshape(rows, columns), by_tile, model.tile / scale, size, certainty.reshape(rows, columns)
        )
        return refine(grid) if refine else grid

    def unit(self, tile: int, ground_resolution: float | None = None) -> str:
        return f"tiles of {tile} px" + (f" ({tile * ground_resolution:.3g} m)" if ground_resolution else "")

    def facts(self) -> dict[str, str | int]:
        return {}
