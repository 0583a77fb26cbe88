import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from overfly.shared.errors import OverflyError
from overfly.shared.text import printable
from overfly.shared.verdict import unrecognised_advice


def classify(
    model: Annotated[Path, Argument(help="A model file from `overfly label` or `overfly train`.")],
    paths: Annotated[
        list[Path], Argument(metavar="PATH...", help="Pictures, or folders to search for them.")
    ],
    masks: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write NAME.png here, with each pixel's class index, or 255 for unknown."),
    ] = None,
    overlays: Annotated[
        Path | None, Option(metavar="DIR", help="Write NAME.jpg here, tinted by class.")
    ] = None,
    best_guess: Annotated[
        bool, Option("--best-guess", help="Give unknown ground its most likely class.")
    ] = False,
    scale: Annotated[
        float | None,
        Option(
            help="Enlargement that brings the pictures to the scale of the training images: 2 if they were "
            "taken from twice as high. By default it comes from their metadata, or is 1."
        ),
    ] = None,
) -> None:
    """Classify pictures, and print a line of JSON for each."""
    if scale is not None and not 0.01 <= scale <= 100:
        raise OverflyError(
            f"--scale is {scale}; expected 0.01 to 100, where 1 is the training images' scale."
        )
    from overfly.shared.recognizer import Recognizer
    from overfly.station.solved_photos import solved_resolutions
    from overfly.trainer.scoring.classifying import classify_files

    failed = total = 0
    shares = []
    for record in classify_files(
        Recognizer.load(model), paths, masks, overlays, best_guess, scale, _tell, solved_resolutions
    ):
        total += 1
        print(json.dumps(record), flush=True)
        if "error" in record:
            failed += 1
            _tell(record["error"])
        elif "unrecognised" in record:
            shares.append(record["unrecognised"])
    if shares and (advice := unrecognised_advice(share := sum(shares) / len(shares), best_guess)):
        _tell(f"{share:.0%} of the ground is unrecognised. {advice}")
    if failed:
        raise OverflyError(f"{failed} of {total} pictures could not be classified; the reasons are above.")


def _tell(note: str) -> None:
    print(printable(note), file=sys.stderr)
