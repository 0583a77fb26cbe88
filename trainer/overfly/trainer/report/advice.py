"""What to do next, in plain words, the most pressing first."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from overfly.shared.model.model import Model
from overfly.shared.text import counted
from overfly.shared.verdict import unrecognised_advice
from overfly.trainer.report.facts import ClassFacts, short_name
from overfly.trainer.report.markup import percent
from overfly.trainer.scoring.scores import Scores
from overfly.trainer.training import Training, Trial

WEAK = 0.8  # recall below which a class is worth a remark
_MOST_WEAK, _MOST_NAMED = 5, 4
_MUTUAL = 0.15  # the share of each of two classes that is taken for the other
_FEW_PHOTOS, _FEW_CHIPS, _FEW_TILES = 3, 30, 100
_SUGGEST = " The command overfly suggest picks the frames of a flight that are most worth labelling."


class Advice(NamedTuple):
    """One thing for the user to do, and why."""

    action: str
    reason: str


def advise(training: Training, facts: Sequence[ClassFacts]) -> list[Advice]:
    """What would improve this model, the most pressing first."""
    whole = not any(example.read_mask for example in training.dataset.examples)
    lost = [each for each, radius in zip(facts, training.model.containers.radii, strict=True) if not radius]
    advice = list(_of_the_method(training, lost))
    if training.trial:
        advice += _weak_classes(training.trial.scores, facts, lost)
    advice += _lone_classes([each for each in facts if each.name in training.on_one_object])
    advice += _scarce_classes(facts, whole, training.model)
    suggest = "" if training.model.is_scene else _SUGGEST
    if trial := training.trial:
        advice += _of_the_trial(trial, whole, facts)
    else:
        advice.append(
            Advice(
                "Label more images before you trust this model.",
                f"None could be held out, so nothing here says how well it does.{suggest}",
            )
        )
    return advice or [
        Advice(
            "Try it on another flight.",
            f"Every class has a recall of {WEAK:.0%} or more, but on images much like those it learned "
            f"from. Other light, or another site, may show gaps.{suggest}",
        )
    ]


def advise_on_test(trial: Trial, facts: Sequence[ClassFacts]) -> list[Advice]:
    """What would improve a model that was scored on other labels, the most pressing first."""
    missing = [each for each in facts if each.name in trial.scores.missing]
    advice = []
    if verdict := unrecognised_advice(trial.scores.unrecognised):
        advice.append(
            Advice(f"{percent(trial.scores.unrecognised)} of these images is unrecognised.", verdict)
        )
    if missing:
        reason = "The model has no such class, so all of it counts as wrong."
        advice.append(Advice(f"Train with {_names(missing)}.", reason))
    advice += _weak_classes(trial.scores, facts, missing, trained_on=False)
    advice += _of_the_trial(trial, trial.scores.unit == "images", facts)
    return advice or [
        Advice("Nothing stands out.", f"Every class has a recall of {WEAK:.0%} or more on these images.")
    ]


def _lone_classes(lone: Sequence[ClassFacts]) -> Iterator[Advice]:
    if lone:
        yield Advice(
            f"Label {_names(lone)} somewhere else.",
            "The labels rest on one object or patch of ground, however many images show it. The model may "
            "not know another, and no score can tell.",
        )


def _of_the_method(training: Training, lost: Sequence[ClassFacts]) -> Iterator[Advice]:
    """`lost` are the classes that have no container."""
    never = (
        f"The saved model will never recognise {_names(lost)}: no radius has a working area. " if lost else ""
    )
    if training.model.method == "paper" and (
        lost or (training.trial and training.trial.scores.mean_recall < WEAK)
    ):
        yield Advice(
            "Train again without --method paper.",
            f"{never}The default method learns its description from your images, and usually scores higher.",
        )
    elif lost:
        yield Advice(
            f"Label more of {_names(lost)}.", f"{never}If that fails, merge classes that look alike."
        )


def _weak_classes(
    scores: Scores, facts: Sequence[ClassFacts], lost: Sequence[ClassFacts], trained_on: bool = True
) -> Iterator[Advice]:
    weak = [c for c in facts if c.recall is not None and c.recall < WEAK and c not in lost]
    weak.sort(key=lambda c: c.recall or 0)
    paired: set[int] = set()
    for each in weak[:_MOST_WEAK]:
        if each.index in paired:
            continue
        rival = None if each.rival is None else facts[each.rival]
        found = f"The model finds {percent(each.recall or 0)} of it"
        where = _where(scores, each.name, rival.name if rival else None)
        if rival is None:
            yield Advice(
                f"Label more kinds of “{each.name}”.",
                f"{found} and calls {percent(each.lost)} unknown, as unlike anything it learned. "
                f"Add examples in other light and other places.{where}",
            )
        elif rival.rival == each.index and min(rival.lost, each.lost) >= _MUTUAL:
            paired.add(rival.index)
            yield Advice(
                f"Add clear examples of both “{each.name}” and “{rival.name}”.",
                f"Each is taken for the other: {percent(each.lost)} of the first and {percent(rival.lost)} "
                "of the second. Check that they are labelled by one rule; if you need not tell them "
                f"apart, merge them.{where}",
            )
        else:
            ratio = rival.pixels / each.pixels if trained_on else 1
            outweighed = f", which has {ratio:.0f} times as much labelled ground" if ratio >= 3 else ""
            yield Advice(
                f"Label more “{each.name}”, most of all where it looks like “{rival.name}”.",
                f"{found} and takes {percent(each.lost)} for “{rival.name}”{outweighed}.{where}",
            )
    if rest := [each for each in weak[_MOST_WEAK:] if each.index not in paired]:
        yield Advice(f"Then label more of {_names(rest)}.", f"Recall is under {WEAK:.0%} there too.")


def _where(scores: Scores, truth: str, answer: str | None) -> str:
    worst = (i for i in scores.worst(len(scores.images)) if (i.truth, i.answer) == (truth, answer))
    return next((f" See {short_name(image.example)}." for image in worst), "")


def _scarce_classes(facts: Sequence[ClassFacts], whole: bool, model: Model) -> Iterator[Advice]:
    places = model.kind.facts().get("variant") == "places"  # a few views teach a place
    enough, tile = _FEW_CHIPS if whole and not places else _FEW_PHOTOS, model.tile
    if rare := sorted((c for c in facts if c.images < enough), key=lambda c: c.images):
        counts = ", ".join(f"“{c.name}” is in {counted(c.images, 'image')}" for c in rare[:_MOST_NAMED])
        yield Advice(
            f"Label {_names(rare)} in more images.",
            f"{counts}. Aim for at least {enough} a class, in different light, so that the model learns "
            "more than one exposure of it.",
        )
    if small := [c for c in facts if not whole and c.pixels < _FEW_TILES * tile**2]:
        counts = ", ".join(
            f"“{c.name}” covers {counted(round(c.pixels / tile**2), 'tile')}" for c in small[:_MOST_NAMED]
        )
        yield Advice(
            f"Label larger areas of {_names(small)}.",
            f"{counts} of {tile} px. Aim for at least {_FEW_TILES} a class. For ground that is narrower than "
            "a tile, fly lower or give a smaller --tile.",
        )


def _of_the_trial(trial: Trial, whole: bool, facts: Sequence[ClassFacts]) -> Iterator[Advice]:
    scores, images = trial.scores, trial.scores.images
    if not whole and len(images) >= 3:
        usual, worst = median(i.error for i in images), max(images, key=lambda i: i.error)
        stands_out = worst.error > max(0.3, 2.5 * usual)
        if stands_out and worst.answer is None:  # wrong labels cannot make ground unknown
            yield Advice(
                f"Label more images like {short_name(worst.example)}.",
                f"The model misses {percent(worst.error)} of it, against {percent(usual)} of the median "
                "image. Its commonest mistake there is to call the ground unknown.",
            )
        elif stands_out:
            yield Advice(
                f"Look at the labels of {short_name(worst.example)}.",
                f"The model gets {percent(worst.error)} of it wrong, against {percent(usual)} of the median "
                "image. Its labels may be wrong; if they are right, label more images like it.",
            )
    if trial.best_guess.accuracy - scores.accuracy >= 0.05:
        yield Advice(
            "Label more varied ground, to leave less of it unknown.",
            f"{percent(scores.unknown)} of labelled ground is called unknown. With --best-guess, accuracy "
            f"rises from {percent(scores.accuracy)} to {percent(trial.best_guess.accuracy)}, but ground "
            "of no class at all then gets one too.",
        )
    unscored = [c for c in facts if not c.held]
    if unscored or len(images) < (10 * len(facts) if whole else 3):
        yield Advice(
            "Take the scores as rough.",
            f"They rest on {counted(len(images), 'image')}"
            + (f" and leave out {_names(unscored)}" if unscored else "")
            + ". For firmer ones, label images of another flight and run overfly evaluate on them.",
        )


def _names(facts: Sequence[ClassFacts]) -> str:
    names = [f"“{each.name}”" for each in facts]
    if len(names) > _MOST_NAMED + 1:
        names[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED} other classes"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
