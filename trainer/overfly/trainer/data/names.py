"""Names of classes and files, compared and listed."""

import unicodedata
from collections.abc import Sequence


def listed(names: Sequence[str], most: int = 5) -> str:
    """The first `most` names joined by commas, then how many more there are."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def fold(name: str) -> str:
    """A name without the differences that typing, Windows and macOS make."""
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


def counted(number: int, noun: str) -> str:
    """A number with its noun, as in "1 image" and "1,200 images"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
