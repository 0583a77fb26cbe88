"""Names of classes and files, as they are compared."""

import unicodedata


def fold(name: str) -> str:
    """A name in a form for comparing, ignoring letter case, spacing and Unicode form."""
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()
