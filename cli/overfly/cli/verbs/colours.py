from pathlib import Path
from typing import Annotated

from typer import Argument

from overfly.shared.text import printable


def colours(
    model: Annotated[Path, Argument(help="A model file from `overfly label` or `overfly train`.")],
    wishes: Annotated[
        list[str] | None,
        Argument(metavar="[CLASS=COLOUR]...", help="Such as water=#0066cc, road=grey or trees=default."),
    ] = None,
) -> None:
    """Show or change the colours of a model's classes."""
    from msgspec.structs import replace

    from overfly.shared.imaging.overlay import model_colours
    from overfly.shared.model import model_file
    from overfly.shared.model.colours import read_colours

    loaded = model_file.load(model)
    if wishes:
        chosen = {**loaded.colours, **read_colours(wishes, loaded.classes)}
        loaded = replace(loaded, colours={name: code for name, code in chosen.items() if code})
        model_file.save(loaded, model)
    for name, colour in model_colours(loaded).items():
        print(
            f"#{bytes(colour).hex()} {'chosen ' if name in loaded.colours else 'default'} {printable(name)}"
        )
