"""Decodes no more of a picture than a model looks at, alike for `train`, `classify` and `evaluate`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from overfly.shared.imaging.images import ImageHeader, read_image, reduction_for
from overfly.shared.model.grid import TileGrid
from overfly.shared.pixels import Bytes


@dataclass(frozen=True, slots=True)
class PictureFile:
    """A picture on disk. Calling it decodes and returns the pixels."""

    path: Path
    header: ImageHeader

    def __call__(self, reduce: int = 1) -> Bytes:
        return read_image(self.path, reduce, self.header)


def read_reduced(read: Callable[[], Bytes], scale: float) -> tuple[Bytes, int]:
    """The pixels of a picture to be classified at `scale`, and by how much their sides were divided."""
    if isinstance(read, PictureFile) and read.header.is_jpeg:
        reduce = reduction_for(scale)
        return read(reduce), reduce
    return read(), 1


def at_full_size(grid: TileGrid, reduce: int, size: tuple[int, int]) -> TileGrid:
    """The grid of a picture that was decoded `reduce` times smaller, restated for its full `size`."""
    return replace(grid, tile=grid.tile * reduce, size=size) if reduce > 1 else grid
