"""Overfly and its peers on the same splits: accuracy, time a 1080p frame and training time, on one thread.

DATA holds eurosat/, dubai/ and brighton/. Each result is added to results.json in the --keep folder as it
comes, beside its model, so parts and contenders can be run again singly. The tables show all that is there.
"""

import argparse
import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import cv2
from benchmarks import timing
from benchmarks.peers import contenders, report, sets, unknowns
from benchmarks.peers.contenders import METHODS, NAMES, SIZES

from overfly.shared.errors import OverflyError
from overfly.shared.files import write_atomically
from overfly.shared.model.cells import Cells
from overfly.trainer.scoring.evaluation import evaluate

PARTS = (*report.SETS, "auroc", "time", "tables")


class Run:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.keep = options, options.keep or scratch
        self.keep.mkdir(parents=True, exist_ok=True)
        self.frame = timing.frame_of(options.data)
        Cells(self.frame).features(0, 1)  # loading the kernel is nobody's training time
        self.splits = {
            "eurosat": sets.eurosat,
            "few": sets.few,
            "dubai": sets.dubai,
            "brighton": partial(sets.brighton, scratch=scratch),
        }

    @property
    def results(self) -> dict:
        path = self.keep / "results.json"
        empty = {"quick": self.options.quick, "rows": {}, "auroc": {}, "ms": {}, "timing": {}}
        return json.loads(path.read_text()) if path.exists() else empty

    def note(self, section: str, entries: dict) -> None:
        results = self.results
        results[section] |= entries
        if section == "rows":  # a new model has not been timed
            results["ms"] = {key: ms for key, ms in results["ms"].items() if key.split()[0] not in entries}
        write_atomically(self.keep / "results.json", json.dumps(results, indent=1).encode())
        print(json.dumps(entries, ensure_ascii=False), file=sys.stderr, flush=True)

    def score(self, name: str) -> None:
        split = self.splits[name](self.options.data, self.options.quick)
        for size in self.options.sizes:
            for kind in self.options.contenders:
                key = f"{name}-{kind}-{size}"
                draws = [self._draw(split, seed, kind, size, key) for seed in range(len(split.trainings))]
                self.note("rows", {key: draws})

    def _draw(self, split: sets.Split, seed: int, kind: str, size: str, key: str) -> dict:
        """Each draw's model replaces the one before, so the last is the one that is timed."""
        dataset, effort = sets.rescaled(split.trainings[seed], SIZES[size]), 0.02 if self.options.quick else 1
        seconds = contenders.train(kind, dataset, split.jitter, seed, effort, self.keep / key)
        contender = contenders.load(kind, self.keep / key, SIZES[size])
        guesses = {case: evaluate(contender, test, best_guess=True) for case, test in split.tests.items()}
        row = {"training_s": round(seconds, 2), "tile": contender.tile}
        row["best_guess"] = {case: getattr(scores, split.metric) for case, scores in guesses.items()}
        if kind in METHODS:
            answers = {case: evaluate(contender, test) for case, test in split.tests.items()}
            row["with_unknown"] = {case: getattr(scores, split.metric) for case, scores in answers.items()}
            row["unknown"] = {case: scores.unknown for case, scores in answers.items()}
            row["zones_on_nothing"] = unknowns.zones_on_nothing(contender)
        return row

    def auroc(self) -> None:
        split = sets.eurosat(self.options.data, self.options.quick)
        for label, name in enumerate(split.trainings[0].classes[: 1 if self.options.quick else None]):
            self.note("auroc", {name: unknowns.left_out(split, label)})

    def time(self) -> None:
        """Every kept model, whoever was asked for: ratios hold only between times taken side by side."""
        for name in report.SETS:
            cases = {}
            for key in (key for key in self.results["rows"] if key.startswith(f"{name}-")):
                _, kind, size = key.split("-")
                load = partial(contenders.load, kind, self.keep / key, SIZES[size])
                try:
                    cases[key] = load()
                except OverflyError as error:
                    print(f"Not timed: {error}", file=sys.stderr)
                    self.note("ms", {key: None})
                if kind == "cnn":
                    cases[f"{key} int8"] = load(self.frame)
            work = {k: timing.timed(partial(c.classify, self.frame)) for k, c in cases.items()}
            self.note("ms", timing.interleave(work, self.options.rounds))
        self.note("timing", {"machine": timing.machine(), "rounds": self.options.rounds})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default: all")
    parser.add_argument("--contenders", nargs="+", choices=NAMES, default=list(NAMES))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="for results and models; they are pickles"
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw accuracy against time: .svg or .png")
    parser.add_argument("--rounds", type=int, default=15, help="of timing")
    parser.add_argument(
        "--quick", action="store_true", help="a trial on a few training images: no real scores"
    )
    options = parser.parse_args()
    if strangers := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(strangers)}")
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory(prefix="overfly-peers-") as scratch:
        run = Run(options, Path(scratch))
        if run.results["quick"] != options.quick:
            parser.error("quick and full results do not mix: give --keep another folder")
        for part in options.parts or PARTS:
            if part in report.SETS:
                run.score(part)
            elif part != "tables":
                getattr(run, part)()
        print(report.tables(run.results))
        if options.plot:
            from benchmarks.peers.plot import plot

            plot(run.results, options.plot)


if __name__ == "__main__":
    try:
        main()
    except OverflyError as error:
        sys.exit(str(error))
