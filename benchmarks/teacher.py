"""What the teacher adds: mIoU on test images with and without it, and the CPU time of training.

    python -m benchmarks.teacher DATA [seneca caliterra dubai] [--draws 5]

The test images are kept from training altogether, even as unlabelled photos. The token cache is empty for
each set's first draw.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from huggingface_hub.constants import HF_HOME

from overfly.shared import Recognizer
from overfly.station.solved_photos import with_solved_photos
from overfly.trainer.data.dataset import UNLABELLED, Dataset, Example
from overfly.trainer.readers import read_datasets
from overfly.trainer.readers.photos import count_areas
from overfly.trainer.readers.unlabelled import with_unlabelled
from overfly.trainer.scoring.evaluation import evaluate_ways
from overfly.trainer.training import train

DOCS = Path(__file__).parents[1] / "docs"
PATCHES, SIDE = 5, 80  # a class, and pixels


def flight(folder: Path, scratch: Path) -> tuple[Dataset, Dataset]:
    """A flight's given labels with its other photos, and the test labels."""
    tests = shutil.copytree(DOCS / folder.name / "test", scratch / folder.name)
    for labels in list(tests.iterdir()):
        shutil.copy(folder / json.loads(labels.read_bytes())["imagePath"], tests)
    training = with_unlabelled(read_datasets([folder]), [folder])
    others = tuple(e for e in training.unlabelled if not (tests / Path(e.name).name).exists())
    return with_solved_photos(replace(training, unlabelled=others)), with_solved_photos(
        read_datasets([tests])
    )


def dubai(data: Path) -> tuple[Dataset, Dataset]:
    """The training parts and the test parts, with their whole masks."""
    whole = read_datasets([data / "dubai"])
    training, test = (
        replace(whole, examples=tuple(e for e in whole.examples if (Path(e.name).stem[-1] in "28") == held))
        for held in (False, True)
    )
    return training, test


def patches(dataset: Dataset, draw: int) -> Dataset:
    """The labels only in squares round a few random pixels of each class. Other images become unlabelled."""
    rng, examples = np.random.default_rng(draw), dataset.examples
    areas = np.array([example.areas for example in examples])
    masks = [np.full(example.size[::-1], UNLABELLED, np.uint8) for example in examples]
    for label, column in enumerate(areas.T):
        for index in rng.choice(len(examples), PATCHES, p=column / column.sum()):
            whole = examples[index].read_mask()
            top, left = np.maximum(rng.choice(np.argwhere(whole == label)) - SIDE // 2, 0)
            square = np.s_[top : top + SIDE, left : left + SIDE]
            masks[index][square] = whole[square]

    def relabelled(example: Example, mask: np.ndarray) -> Example:
        left = count_areas(mask, len(dataset.classes))
        return replace(example, areas=left, read_mask=(lambda: mask) if left.any() else None)

    sparse = list(map(relabelled, examples, masks))
    return replace(
        dataset,
        examples=tuple(e for e in sparse if e.read_mask),
        unlabelled=tuple(e for e in sparse if not e.read_mask),
    )


def measure(training: Dataset, test: Dataset, teacher: bool, seed: int = 0) -> np.ndarray:
    """mIoU, the same with best guess, the unknown share, and the CPU seconds of training."""
    started = time.process_time()
    result = train(training, teacher=teacher, seed=seed)
    seconds = time.process_time() - started
    if teacher and not any(note.startswith("The teacher gave") for note in result.notes):
        raise SystemExit(f"The teacher did not run: {' '.join(result.notes)}")
    scores, guessed = evaluate_ways(Recognizer(result.model), test, (False, True))
    return np.array([scores.miou, guessed.miou, scores.unknown, seconds])


def command_seconds(folder: Path) -> float:
    """The CPU time of `overfly train` on a whole flight, aligning included, with no tokens cached."""
    with TemporaryDirectory() as scratch:
        command = [Path(sys.executable).with_name("overfly"), "train", folder, "-o", Path(scratch, "m.ofm")]
        before = os.times()
        subprocess.run(command, env=os.environ | {"XDG_CACHE_HOME": scratch}, check=True, capture_output=True)
        return sum(os.times()[2:4]) - sum(before[2:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=["seneca", "caliterra", "dubai"])
    parser.add_argument("--draws", type=int, default=5, help="of Dubai's patches, and of the flights' seeds")
    options = parser.parse_args()
    os.environ.setdefault("HF_HOME", HF_HOME)  # so that the weights stay when the cache is moved
    print(f"{'':16}{'labels alone':32}taught\n{'':16}" + "mIoU    guess   unknown CPU s   " * 2)
    for name in options.sets:
        with TemporaryDirectory() as scratch:
            os.environ["XDG_CACHE_HOME"] = scratch
            is_dubai, rows = name == "dubai", []
            training, test = (
                dubai(options.data) if is_dubai else flight(options.data / "flights" / name, Path(scratch))
            )
            for draw in range(options.draws):
                labels = patches(training, draw) if is_dubai else training
                alone = measure(labels, test, False, draw)
                rows.append(np.append(alone, measure(labels, test, True, draw)))
                print(f"{name:11}{draw:<5}" + "".join(f"{v:<8.3f}" for v in rows[-1]), flush=True)
            print(f"{name:11}mean " + "".join(f"{v:<8.3f}" for v in np.mean(rows, axis=0)))
        if not is_dubai:
            print(f"{name:11}overfly train: {command_seconds(options.data / 'flights' / name):.0f} CPU s")


if __name__ == "__main__":
    main()
