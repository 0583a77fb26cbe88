"""The colours that a user chooses for a model's classes."""

import re
from collections.abc import Sequence

from overfly.shared.errors import ModelError
from overfly.shared.text import listed

CODE = re.compile("#[0-9a-f]{6}")
DEFAULT = "default"


def read_colours(wishes: Sequence[str], classes: Sequence[str]) -> dict[str, str | None]:
    """Codes by class, from wishes such as "water=#0066cc" and "road=grey". Raises ModelError.

    A class whose colour is given as "default" has None.
    """
    from PIL.ImageColor import getcolor

    spelling = {name.casefold(): name for name in classes} | {name: name for name in classes}
    colours: dict[str, str | None] = {}
    for wish in wishes:
        name, _, colour = (part.strip() for part in wish.rpartition("="))
        if not (known := spelling.get(name) or spelling.get(name.casefold())):
            raise ModelError(f"{wish!r} names no class. Give CLASS=COLOUR, for one of {listed(classes, 20)}.")
        colour = re.sub("^(?=[0-9a-f]{6}$)", "#", colour.lower())
        try:
            colours[known] = None if colour == DEFAULT else f"#{bytes(getcolor(colour, 'RGB')).hex()}"
        except ValueError as error:
            raise ModelError(
                f"{colour!r} is no colour. Give a code such as #0066cc, or a name such as navy."
            ) from error
    return colours
