"""Users' text on its way to a terminal."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """The text with control characters spelled out, so that a name cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def listed(names: Sequence[str], most: int = 5) -> str:
    """The first `most` names joined by commas, then how many more there are."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(number: int, noun: str) -> str:
    """A number with its noun, as in "1 image" and "1,200 images"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
