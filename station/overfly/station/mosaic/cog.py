"""A painted canvas as a cloud-optimised GeoTIFF."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.windows import Window

from overfly.shared.pixels import Bytes
from overfly.shared.seals import ResultKind
from overfly.station.mosaic.canvas import Canvas
from overfly.station.mosaic.layout import BLOCK, MosaicError, MosaicLayout

CAVEAT = "A quick look, not a true orthophoto: trees and buildings lean, and seams may show."
_CACHE = 64 << 20  # bytes; GDAL would take a twentieth of the computer's memory
_QUALITY = 85


def write_cog(
    layout: MosaicLayout,
    pictures: Iterable[tuple[int, Bytes]],
    path: Path,
    progress: Callable[[str, int, int], None] = lambda task, done, total: None,
) -> int:
    """Paint BGR pictures, each with its index in the layout, and return how many there were.

    Working files go beside `path`, which is overwritten. Raises MosaicError if there was no picture.
    """
    with tempfile.TemporaryDirectory(prefix=".mosaic", dir=path.parent) as folder:
        plain = Path(folder, "plain.tif")
        try:
            with rasterio.Env(GDAL_CACHEMAX=_CACHE, COG_TMP_COMPRESSION="NONE"):
                with tempfile.TemporaryFile(dir=folder) as spool:
                    canvas = Canvas(layout, spool)
                    for index, picture in pictures:
                        canvas.add(index, picture)
                        progress("Painting the mosaic", len(canvas.colours), len(layout.layers))
                    if not canvas.colours:
                        raise MosaicError("No picture could be read again, so there is no mosaic.")
                    _write_plain(layout, canvas, plain)
                rasterio.shutil.copy(
                    plain, path, driver="COG", compress="JPEG", quality=_QUALITY, blocksize=BLOCK,
                    overview_resampling="AVERAGE", bigtiff="IF_SAFER",
                )  # fmt: skip
        except (RasterioError, CPLE_BaseError) as error:
            raise MosaicError(f"Cannot write the mosaic; is the disk full? {error}") from error
    return len(canvas.colours)


def _write_plain(layout: MosaicLayout, canvas: Canvas, path: Path) -> None:
    """GDAL makes a COG only by copying."""
    with rasterio.open(
        path, "w", driver="GTiff", width=layout.width, height=layout.height, count=4, dtype="uint8",
        crs=layout.crs, transform=layout.transform, photometric="RGB", alpha="YES", interleave="band",
        tiled=True, blockxsize=BLOCK, blockysize=BLOCK, sparse_ok=True,
    ) as file:  # fmt: skip
        file.update_tags(GENERATOR=ResultKind.MOSAIC.seal, TIFFTAG_IMAGEDESCRIPTION=CAVEAT)
        for left, top, block in canvas.blocks():
            file.write(block.transpose(2, 0, 1), window=Window(left, top, *block.shape[1::-1]))
