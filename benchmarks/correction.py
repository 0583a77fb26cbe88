"""Suggested photos against random ones on Brighton: python -m benchmarks.correction PHOTOS"""

import argparse
import random
import tempfile
from pathlib import Path

from tests.support.correction import Brighton

from overfly.station.suggest import suggest

STARTS = ("DJI_0019.JPG", "DJI_0025.JPG", "DJI_0021.JPG")  # none shows water or beach
ADDED = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--draws", type=int, default=3, help="random picks from each start")
    arguments = parser.parse_args()
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        brighton = Brighton(arguments.photos, folder)

        def show(how, names, recognizer):
            scores = brighton.score(recognizer)
            recall = scores.by_name(scores.recall)
            print(
                f"{how:<10} mean recall {scores.mean_recall:.3f}  water {recall['water']:.3f}  "
                f"beach {recall['beach']:.3f}  {' '.join(names)}",
                flush=True,
            )

        for start in STARTS:
            labels = folder / Path(start).stem
            first = brighton.start(labels, start)
            show("start", [start], first)
            written = suggest(first, brighton.flight, labels, ADDED).written
            show("suggested", [each.frame for each in written], brighton.label_and_train(labels))
            others = sorted(photo.name for photo in brighton.flight.iterdir() if photo.name != start)
            for draw in range(arguments.draws):
                names = rng.sample(others, ADDED)
                show("random", names, brighton.start(folder / f"{labels.name}-{draw}", start, *names))


if __name__ == "__main__":
    main()
