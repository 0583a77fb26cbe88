import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from overfly.cli.verbs.replay import PARTIAL
from overfly.shared.text import printable


def evaluate(
    model: Annotated[Path, Argument(help="A model file from `overfly label` or `overfly train`.")],
    data: Annotated[list[Path], Argument(help="Labelled images that played no part in training.")],
    compare: Annotated[
        Path | None, Option(metavar="MODEL", help="A second model to score on the same labels.")
    ] = None,
    best_guess: Annotated[
        bool, Option("--best-guess", help="Score unknown ground by its most likely class.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Also write an HTML page of scores, mistakes and advice.")
    ] = None,
) -> None:
    """Score a model on labelled images, or compare two."""
    from overfly.cli.progress import progress_bar
    from overfly.shared.recognizer import Recognizer
    from overfly.shared.results import check_outputs
    from overfly.shared.seals import ResultKind
    from overfly.station.solved_photos import with_solved_photos
    from overfly.trainer.readers import read_datasets
    from overfly.trainer.scoring import evaluation, scoreboard

    if report:
        from overfly.trainer.report import write_evaluation  # now, in case its libraries are missing

        check_outputs([(report, ResultKind.REPORT)])
    models = [model, compare] if compare else [model]
    recognizers = [Recognizer.load(path) for path in models]
    with progress_bar() as progress:
        dataset = read_datasets(data, progress, training=False)
        if any(each.model.ground_resolution for each in recognizers):
            dataset = with_solved_photos(dataset, progress)
        scores = [evaluation.evaluate(each, dataset, best_guess, progress) for each in recognizers]
    for note in (dataset.sources_line(), *dataset.notes):
        print(printable(note), file=sys.stderr)
    if as_json:
        result = {"model": str(model), **scores[0].as_dict(), "partial": dataset.partial}
        if compare:
            better, worse = scoreboard.count_changes(*scores)
            result["compare"] = {
                "model": str(compare),
                **scores[1].as_dict(),
                "better": better,
                "worse": worse,
            }
        print(json.dumps(result))
    elif compare:
        scoreboard.print_comparison([str(path) for path in models], *scores)
    else:
        scoreboard.print_scores(scores[0])
    if report:
        with progress_bar() as progress:
            write_evaluation(
                recognizers[0], dataset, report, models, scores[1] if compare else None, progress
            )
        print(f"Wrote {printable(str(report))}.", file=sys.stderr)
    if dataset.partial:
        raise Exit(PARTIAL)
