import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from overfly.cli.verbs.replay import PARTIAL
from overfly.shared.text import printable

if TYPE_CHECKING:
    from overfly.station.suggest import Suggestions


def suggest(
    model: Annotated[Path, Argument(help="A model file from `overfly label` or `overfly train`.")],
    flight: Annotated[Path, Argument(help="A folder of photos, a video, or a recording.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="Your labelme folder, or a new one.")
    ],
    count: Annotated[int, Option("--count", "-n", min=1, max=100, help="The most frames to choose.")] = 3,
    labelled: Annotated[
        list[Path] | None,
        Option(metavar="DATA", help="Labels that are kept elsewhere, whose photos should be skipped."),
    ] = None,
    scale: Annotated[
        float | None,
        Option(min=0.05, max=8, metavar="X", help="Enlarge frames by this to reach the model's scale."),
    ] = None,
    field_of_view: Annotated[
        float | None,
        Option(
            min=0.5,
            max=170,
            metavar="DEG",
            help="The lens's angle across a frame, if the frames do not record it.",
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Pick the frames of a flight that are most worth labelling."""
    from overfly.cli.logs import log_to_stderr
    from overfly.cli.progress import progress_bar
    from overfly.shared.geo.lens import Lens
    from overfly.shared.recognizer import Recognizer
    from overfly.station.suggest import suggest as run

    log_to_stderr()
    lens = Lens(field_of_view=field_of_view) if field_of_view else None
    recognizer, elsewhere = Recognizer.load(model), labelled or ()
    with progress_bar() as progress:
        result = run(
            recognizer, flight, output, count, labelled=elsewhere, scale=scale, lens=lens, progress=progress
        )
    if as_json:
        written = [
            {"file": str(s.file), "frame": s.frame, "unknown": s.unknown, "reason": s.reason}
            for s in result.written
        ]
        counts = {"examined": result.examined, "skipped": result.skipped, "waiting": result.waiting}
        notes = [*result.notes, *filter(None, [result.shortfall])]
        print(json.dumps({"written": written, **counts, "partial": bool(result.shortfall), "notes": notes}))
    else:
        print("\n".join(map(printable, _lines(result, output, count))))
    if result.unscaled:
        print(
            f"{result.unscaled:,} frames state no height or no lens, and were taken to be at the "
            "model's scale. If they are not, give --field-of-view or --scale.",
            file=sys.stderr,
        )
    if result.shortfall:
        print(printable(result.shortfall), file=sys.stderr)
        raise Exit(PARTIAL)


def _lines(result: "Suggestions", output: Path, count: int) -> list[str]:
    skipped = ", ".join(f"{number:,} {reason}" for reason, number in result.skipped.items())
    lines = [
        f"Chose {len(result.written)} of {result.examined:,} frames{skipped and f'; passed over {skipped}'}."
    ]
    for each in result.written:
        origin = "" if each.frame == each.file.name else f" ({each.frame})"
        lines.append(f"  {each.file}{origin}: {each.reason}")
    if len(result.written) < min(count, result.examined - result.skipped.total()):
        lines.append(f"The others show nothing that {output} lacks.")
    lines += result.notes
    if result.waiting:
        lines.append(f"Pictures that were in {output} already and have no labels yet: {result.waiting:,}.")
    if result.written:
        command = shlex.join(["labelme", str(output), "--labels", str(result.labels)])
        lines += ["Outline their ground, with a new name for any new kind, then train again:", f"  {command}"]
    return lines
