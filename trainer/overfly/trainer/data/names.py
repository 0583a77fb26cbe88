"""Names of classes and files, compared and listed."""

import unicodedata
from collections.abc import Sequence


def listed(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def fold(name: str) -> str:
    """A name without the differences that typing, Windows and macOS make."""
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
