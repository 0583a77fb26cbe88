"""Whether a model knows what it does not know: at other sites, at home, and for a class left out.

    python -m benchmarks.familiarity DATA [--no-teacher] [--seed N] [--keep FOLDER]

Each site's model is trained on its given labels and scored on the test labels under docs/, whose photos it
never sees. The exit status is 1 if a target is missed.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from benchmarks.peers.sets import CHANGES, without_class
from benchmarks.teacher import flight
from benchmarks.timing import table, verdict

from overfly.shared import Recognizer
from overfly.shared.model import model_file
from overfly.trainer.data.dataset import Dataset
from overfly.trainer.scoring.evaluation import evaluate
from overfly.trainer.training import train

SITES = {"brighton": "brighton", "seneca": "flights/seneca", "caliterra": "flights/caliterra"}
LIGHTS = ("as taken", "light ×2", "light ×½", "values ×2", "values ×½", "warm", "cool")
MOST_WRONG, MOST_UNKNOWN, LEAST_CAUGHT = 0.08, 0.05, 0.5
_SAME = {"forest": "trees", "beach": "bare"}


def site(data: Path, name: str, scratch: Path) -> tuple[Dataset, Dataset]:
    """The given labels with the flight's other photos, and the test labels, under the sites' common names."""
    training, test = (
        replace(each, classes=tuple(_SAME.get(cover, cover) for cover in each.classes))
        for each in flight(data / SITES[name], scratch)
    )
    return training, test


def wrongly_known(recognizer: Recognizer, test: Dataset) -> float:
    """The share of the labelled ground that gets a class, and not its own."""
    confusion = evaluate(recognizer, test).confusion
    return float((confusion[:, :-1].sum() - confusion.trace()) / confusion.sum())


def unknown_under(recognizer: Recognizer, test: Dataset, change: str) -> float:
    """The share of the labelled ground that is unknown, after one of CHANGES."""
    return evaluate(recognizer, CHANGES[change](test)).unknown


def caught(recognizer: Recognizer, test: Dataset, name: str) -> float:
    """The share of this class's ground that is unknown."""
    scores = evaluate(recognizer, test)
    row = scores.confusion[scores.classes.index(name)]
    return float(row[-1] / row.sum())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--no-teacher", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the models; those already there are used")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        sites = {name: site(options.data, name, Path(scratch)) for name in SITES}
        (folder := options.keep or Path(scratch)).mkdir(exist_ok=True)

        def trained(name: str, labels: Dataset) -> Recognizer:
            if not (path := folder / f"{name}.ofm").exists():
                model_file.save(train(labels, teacher=not options.no_teacher, seed=options.seed).model, path)
            return Recognizer.load(path)

        models = {name: trained(name, labels) for name, (labels, _) in sites.items()}
        away = {
            f"{home} → {other}": [wrongly_known(models[home], each) for each in sites[other]]
            for home in sites
            for other in sites
            if other != home
        }
        _show("Wrongly known", ["Given labels", "Test labels"], away)
        home = {name: [unknown_under(models[name], sites[name][1], c) for c in CHANGES] for name in sites}
        _show("Unknown at home", list(CHANGES), home)
        left_out = {
            name: {
                cover: caught(trained(f"{name}-{cover}", without_class(labels, label)), test, cover)
                for label, cover in enumerate(labels.classes)
                if cover in test.classes
            }
            for name, (labels, test) in sites.items()
        }
    for name, shares in left_out.items():
        _show("Unknown when left out", list(shares), {name: list(shares.values())})
    worst = max(map(max, away.values()))
    unknown = max(
        share for row in home.values() for c, share in zip(CHANGES, row, strict=True) if c in LIGHTS
    )
    mean = np.mean([np.mean(list(shares.values())) for shares in left_out.values()])
    met = worst <= MOST_WRONG, unknown <= MOST_UNKNOWN, mean >= LEAST_CAUGHT
    print(f"Wrongly known at another site, at worst: {worst:.1%}; ≤ {MOST_WRONG:.0%}: {verdict(met[0])}")
    print(f"Unknown at home in any light, at worst: {unknown:.1%}; ≤ {MOST_UNKNOWN:.0%}: {verdict(met[1])}")
    print(f"Unknown when left out, on average: {mean:.1%}; ≥ {LEAST_CAUGHT:.0%}: {verdict(met[2])}")
    return int(not all(met))


def _show(title: str, header: list[str], rows: dict[str, list[float]]) -> None:
    lines = ([name, *(f"{share:.1%}" for share in shares)] for name, shares in rows.items())
    print(table([title, *header], lines), flush=True)


if __name__ == "__main__":
    sys.exit(main())
