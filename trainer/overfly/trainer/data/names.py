"""Names of classes and files, compared and listed."""

import unicodedata

from overfly.shared.text import counted, listed

__all__ = ["counted", "fold", "listed"]


def fold(name: str) -> str:
    """A name without the differences that typing, Windows and macOS make."""
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()
