"""Overfly and its peers on the same splits: accuracy, time a 1080p frame and training time, on one thread.

DATA holds eurosat/, dubai/ and brighton/. Each model and its scores go to SET/CONTENDER/SEED.* in the --keep
folder, so parts, contenders and seeds can be trained singly or side by side, and timed later on a quiet
machine. The tables show all that is there.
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
from benchmarks.peers.contenders import ENTRIES, METHODS

from overfly.shared.errors import OverflyError
from overfly.shared.files import write_atomically
from overfly.shared.model.cells import Cells
from overfly.trainer.scoring.evaluation import evaluate_ways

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

    def score(self, name: str) -> None:
        split = self.splits[name](self.options.data, self.options.fold)
        for seed in range(len(split.trainings)):
            for entry in self.options.contenders if seed in (self.options.seeds or [seed]) else ():
                stem = self.keep / name / entry / str(seed)
                stem.parent.mkdir(parents=True, exist_ok=True)
                _note(stem.with_suffix(".json"), self._draw(split, seed, entry, stem))

    def _draw(self, split: sets.Split, seed: int, entry: str, stem: Path) -> dict:
        seconds = contenders.train(entry, split.trainings[seed], seed, self.options.effort, stem)
        contender = contenders.load(entry, stem)
        scores = {case: evaluate_ways(contender, test, (True, False)) for case, test in split.tests.items()}
        draw = {"training_s": round(seconds, 2), "tile": contender.tile, "fold": self.options.fold}
        draw["best_guess"] = {case: getattr(guess, split.metric) for case, (guess, _) in scores.items()}
        if entry in METHODS:
            draw["with_unknown"] = {case: getattr(told, split.metric) for case, (_, told) in scores.items()}
            draw["unknown"] = {case: told.unknown for case, (_, told) in scores.items()}
            draw["zones_on_nothing"] = unknowns.zones_on_nothing(contender)
        return draw

    def auroc(self) -> None:
        split = sets.eurosat(self.options.data, self.options.fold)
        classes = split.trainings[0].classes
        _note(self.keep / "auroc.json", {name: unknowns.left_out(split, c) for c, name in enumerate(classes)})

    def time(self) -> None:
        """Each kept contender, whoever was asked for: ratios hold only between times taken side by side."""
        print(f"CPU time on one thread of {timing.machine()}: medians of {self.options.rounds} turns.\n")
        for name in report.SETS:
            files = {entry: drawn[0] for entry, drawn in report.draws_in(self.keep / name).items()}
            cases = {(entry, "float"): contenders.load(entry, file) for entry, file in files.items()}
            for entry, file in files.items():
                if ENTRIES[entry].kind == "cnn":
                    cases[entry, "int8"] = contenders.load(entry, file, self.frame)
            work = {case: timing.timed(partial(each.classify, self.frame)) for case, each in cases.items()}
            times = timing.interleave(work, self.options.rounds)
            for entry, file in files.items():
                ms = [ms for (timed, _), ms in times.items() if timed == entry]
                _note(file, json.loads(file.read_text()) | {"ms": ms})


def _note(path: Path, figures: dict) -> None:
    write_atomically(path, json.dumps(figures).encode())
    print(path, json.dumps(figures, ensure_ascii=False), file=sys.stderr, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default: all")
    parser.add_argument("--contenders", nargs="+", choices=ENTRIES, default=list(ENTRIES))
    parser.add_argument("--seeds", nargs="+", type=int, help="counted from 0; default: all that a set has")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="for results and models; they are pickles"
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw accuracy against time: .svg or .png")
    parser.add_argument("--rounds", type=int, default=9, help="of timing")
    parser.add_argument("--fold", action="store_true", help="score on a fold of the training images")
    parser.add_argument("--effort", type=float, default=1.0, help="multiplies the peers' steps or views")
    options = parser.parse_args()
    if strangers := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(strangers)}")
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory(prefix="overfly-peers-") as scratch:
        run = Run(options, Path(scratch))
        for part in options.parts or PARTS:
            if part in report.SETS:
                run.score(part)
            elif part != "tables":
                getattr(run, part)()
        print(report.tables(run.keep))
        if options.plot:
            from benchmarks.peers.plot import plot

            plot(run.keep, options.plot)


if __name__ == "__main__":
    try:
        main()
    except OverflyError as error:
        sys.exit(str(error))
