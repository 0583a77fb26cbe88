"""Names of classes and files, as they are compared."""

import unicodedata


def fold(name: str) -> str:
    """A name without the differences that typing, Windows and macOS make."""
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()
