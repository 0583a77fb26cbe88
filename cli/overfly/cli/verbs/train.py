import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from overfly.cli.verbs.replay import PARTIAL
from overfly.shared.text import printable

_SPARSE = "With sparse labels"


class Method(StrEnum):
    """The values of `--method`."""

    learned = "learned"
    paper = "paper"
    keypoints = "keypoints"


class Variant(StrEnum):
    """The values of `--variant`."""

    places = "places"
    kinds = "kinds"
    a = "a"
    b = "b"
    c = "c"
    d = "d"


class NeuronUpdate(StrEnum):
    """Which of a Kohonen map's neurons learn from each keypoint."""

    winner = "winner"
    three = "three"
    all = "all"


def _for_scenes(help: str, metavar: str | None = None) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="With --method keypoints")


def _for_teacher(help: str) -> Any:
    return Option(help=help, metavar="FOLDER", rich_help_panel=_SPARSE)


def train(
    data: Annotated[
        list[Path],
        Argument(help="Labels, and their photos if those are elsewhere (docs/reference/label-formats.md)."),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    method: Annotated[
        Method,
        Option(help="`learned` maps land cover, `keypoints` finds landmarks, and `paper` is a baseline."),
    ] = Method.learned,
    tile: Annotated[
        int | None, Option(metavar="N", help="The tile size in pixels. By default, training chooses it.")
    ] = None,
    interest: Annotated[
        list[str] | None,
        Option(metavar="CLASS", help="A class to map as zones. May be repeated. Default: every class."),
    ] = None,
    colour: Annotated[
        list[str] | None,
        Option(metavar="CLASS=COLOUR", help="A class's colour on maps, such as water=#0066cc or road=grey."),
    ] = None,
    seed: Annotated[int, Option(min=0, help="The same data and seed give the same model.")] = 0,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Also write an HTML page of scores, mistakes and advice.")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None, _for_teacher("More photos to learn from, besides those next to the labelled ones.")
    ] = None,
    teacher: Annotated[
        Path | None, _for_teacher("Read the pretrained teacher from this folder instead of downloading it.")
    ] = None,
    no_teacher: Annotated[
        bool,
        Option(
            "--no-teacher",
            help="Learn from the labels alone, without the pretrained teacher.",
            rich_help_panel=_SPARSE,
        ),
    ] = False,
    variant: Annotated[
        Variant | None,
        _for_scenes(
            "Recognise particular places or kinds of thing; a to d are baselines. Default: automatic."
        ),
    ] = None,
    keypoints: Annotated[int, _for_scenes("How many keypoints to take from each picture.", "N")] = 400,
    epochs: Annotated[
        int | None,
        _for_scenes("For variants a to d: the epochs to train. Default: until the neurons settle.", "N"),
    ] = None,
    update: Annotated[
        NeuronUpdate | None, _for_scenes("For variants a to d: which neurons learn. Default: the winner.")
    ] = None,
) -> None:
    """Train a model on labelled images, and score it."""
    from overfly.cli.progress import progress_bar
    from overfly.shared.model import model_file
    from overfly.shared.results import check_outputs
    from overfly.shared.seals import ResultKind
    from overfly.station.solved_photos import with_solved_photos
    from overfly.trainer import training
    from overfly.trainer.keypoints.classic import print_votes
    from overfly.trainer.keypoints.options import SceneOptions
    from overfly.trainer.readers import read_datasets
    from overfly.trainer.readers.unlabelled import with_unlabelled
    from overfly.trainer.scoring.scoreboard import decimal, print_scores

    scenes = SceneOptions(
        variant.value if variant else None, keypoints, epochs, update.value if update else None
    )
    check_outputs([(output, ResultKind.MODEL), *([(report, ResultKind.REPORT)] if report else [])])
    if report:
        from overfly.trainer.report import write_report  # now, in case its libraries are missing
    with progress_bar() as progress:
        dataset = with_unlabelled(read_datasets(data, progress), data, unlabelled or ())
        dataset = with_solved_photos(dataset, progress)
        result = training.train(
            dataset,
            method=method.value,
            tile=tile,
            interest=interest or (),
            colours=colour or (),
            seed=seed,
            scenes=scenes,
            teacher=not no_teacher and (teacher or True),
            progress=progress,
        )
    model_file.save(result.model, output)

    model = result.model
    print(
        f"Wrote {printable(str(output))} ({output.stat().st_size / 1000:.0f} kB): "
        f"{len(model.classes)} classes from {len(dataset.examples):,} images, {model.kind.unit(model.tile)}."
    )
    print(printable(dataset.sources_line()))
    if result.fit.votes is not None:
        print_votes(result.fit.votes, model.classes)
    if trial := result.trial:
        print("\nHeld-out scores. After scoring, the model also learned from the held-out images.")
        print_scores(trial.scores)
        guess = trial.best_guess
        print(
            f"\nWith --best-guess: accuracy {decimal(guess.accuracy)}, "
            f"mean recall {decimal(guess.mean_recall)}, mIoU {decimal(guess.miou)}."
        )
    for note in result.notes:
        print(printable(note), file=sys.stderr)
    if report:
        with progress_bar() as progress:
            write_report(result, report, output, progress)
        print(f"\nWrote {printable(str(report))}.")
    if result.dataset.partial:
        raise Exit(PARTIAL)
