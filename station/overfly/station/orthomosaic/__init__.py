"""Turns an orthomosaic into the cells of a map, one window at a time."""

from pathlib import Path


def is_orthomosaic(path: Path) -> bool:
    """Whether `overfly replay` takes this for an orthomosaic, and not a flight."""
    return path.suffix.lower() in (".tif", ".tiff", ".vrt") and not path.is_dir()
