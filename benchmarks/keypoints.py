"""The keypoint method on the Leeds butterflies: python -m benchmarks.keypoints LEEDS

Every third picture of each species, by name, is for testing. Times are CPU time on one thread.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, get_args

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from overfly.shared.model import model_file
from overfly.shared.model.scenes import orb
from overfly.shared.model.scenes.classic import Letter
from overfly.shared.model.scenes.description import Keypoints
from overfly.shared.model.scenes.found import Found
from overfly.shared.model.scenes.kinds import framed
from overfly.trainer.data.dataset import Dataset, Example
from overfly.trainer.keypoints import classic
from overfly.trainer.readers import read_datasets
from overfly.trainer.training import train

PAPER = {  # training error, by variant, keypoints and epochs; it gives ranges over the other settings
    ("a", 400, 100): "0.65", ("a", 400, 200): "0.65",
    ("b", 100, 100): "0.29-0.46", ("b", 100, 200): "0.29-0.46",
    ("b", 400, 100): "0.28-0.33", ("b", 400, 200): "0.23-0.31",
    ("c", 100, 100): "0.20-0.34", ("c", 100, 200): "0.20",
    ("c", 400, 100): "0.20-0.34", ("c", 400, 200): "0.20",
    ("d", 100, 200): "0.34", ("d", 400, 100): "0.20", ("d", 400, 200): "0.06",
}  # fmt: skip
# Pictures a species. The paper states two for b; one mistake gave d an error of 0.06, which suggests four.
REFERENCES = {"a": 2, "b": 2, "c": 4, "d": 4}
_AGREEMENT = 0.05
_DRAWS = 10
SIGMAS = {  # readings of the paper's formula, whose signs are lost in our copy; t counts s elements
    "exp(−t²)": classic.Schedule().sigma,
    "exp(−t⁻²)": lambda t: np.exp(-(t**-2)),
    "exp(−(t/s)²)": lambda t: np.exp(-((t / len(t)) ** 2)),
}


def split(dataset: Dataset, species: int) -> tuple[list[Example], list[Example]]:
    groups = [
        sorted((e for e in dataset.examples if e.label == c), key=lambda e: e.name) for c in range(species)
    ]
    return [e for g in groups for n, e in enumerate(g) if n % 3 != 2], [e for g in groups for e in g[2::3]]


def labels_of(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.label for example in examples])


def grid(dataset: Dataset) -> None:
    training, test = split(dataset, 4)
    labels, truth = labels_of(training), labels_of(test)
    found = {
        count: [orb.strongest(framed(e.read_image()), count, colour=False) for e in (*training, *test)]
        for count in (100, 400)
    }

    def run(letter: Letter, count: int, schedule: classic.Schedule, most: int | None) -> np.ndarray:
        """Training error and held-out accuracy, with `most` pictures a species to train on."""
        results, unseen = [], found[count][len(training) :]
        for rng in map(np.random.default_rng, range(_DRAWS)):
            kept = np.concatenate([rng.permutation(np.flatnonzero(labels == c))[:most] for c in range(4)])
            pictures = [found[count][i].descriptors for i in kept]
            fit = classic.fit(pictures, labels[kept], letter, schedule, count, rng)
            assert isinstance(fit.description, Keypoints) and fit.votes is not None
            answers = [fit.description.decide([each], fit.containers, True).label for each in unseen]
            results.append((classic.error_of(fit.votes), np.mean(answers == truth)))
        return np.mean(results, axis=0)

    print(f"Four species, {len(test)} to test: training error / held-out accuracy, mean of {_DRAWS} draws\n")
    print("| Variant | Keypoints | Epochs | Untrained | Winner | Three | All |", end=" ")
    print("Paper | Our best | Every picture |")
    print("|---" * 10 + "|")
    form = "{:.2f} / {:.0%}".format
    for letter, count, epochs in product(get_args(Letter), (100, 400), (100, 200)):
        schedules = [classic.Schedule(update, epochs) for update in get_args(classic.Update)]
        results = [run(letter, count, schedule, REFERENCES[letter]) for schedule in schedules]
        stated = PAPER.get((letter, count, epochs), "")
        verdict = _verdict(min(error for error, _ in results), stated)
        every = form(*run(letter, count, schedules[0], None)) if letter in "cd" else ""
        untrained = form(*run(letter, count, classic.Schedule(epochs=1, rate=0), REFERENCES[letter]))
        cells = (
            letter,
            count,
            epochs,
            untrained,
            *(form(*result) for result in results),
            stated,
            verdict,
            every,
        )
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    print("\nOther rates and other readings of σ, with 400 keypoints and 200 epochs\n")
    print("| Variant | Rate | Winner |", *(f"All, {name} |" for name in SIGMAS))
    print("|---" * (3 + len(SIGMAS)) + "|")
    for letter, rate in product(("b", "d"), (0.1, 0.01, 0.001, 0.00001)):
        schedules = [classic.Schedule("winner", 200, rate)]
        schedules += [classic.Schedule("all", 200, rate, sigma) for sigma in SIGMAS.values()]
        row = (form(*run(letter, 400, schedule, REFERENCES[letter])) for schedule in schedules)
        print(f"| {letter} | {rate:g} |", " | ".join(row), "|", flush=True)


def _verdict(error: float, stated: str) -> str:
    if not stated:
        return ""
    bounds = [float(bound) for bound in stated.split("-")]
    return (
        "worse"
        if error > bounds[-1] + _AGREEMENT
        else "better"
        if error < bounds[0] - _AGREEMENT
        else "agrees"
    )


def bag_of_words(pictures: list[np.ndarray], labels: np.ndarray) -> Callable[[np.ndarray], int]:
    """The peer: 500 k-means words of ORB's bits, the roots of their shares, and an RBF SVM."""
    from sklearn.cluster import MiniBatchKMeans
    from sklearn.svm import SVC

    def bits(descriptors: np.ndarray) -> np.ndarray:
        return np.unpackbits(descriptors, axis=1).astype(np.float32)

    words = MiniBatchKMeans(500, n_init=1, batch_size=4096, random_state=0).fit(bits(np.vstack(pictures)))

    def histogram(descriptors: np.ndarray) -> np.ndarray:
        return np.sqrt(np.bincount(words.predict(bits(descriptors)), minlength=500) / len(descriptors))

    machine = SVC(C=10).fit([histogram(each) for each in pictures], labels)
    return lambda descriptors: int(machine.predict(histogram(descriptors)[None])[0])


def timed(work: Callable[[Any], Any], items: Sequence[Any], rounds: int) -> tuple[list[Any], float]:
    """The results, and the milliseconds for each in the best round."""
    work(items[0])
    best = np.inf
    for _ in range(rounds):
        start = time.process_time()
        results = [work(item) for item in items]
        best = min(best, time.process_time() - start)
    return results, 1000 * best / len(items)


def default(dataset: Dataset, seed: int) -> None:
    training, test = split(dataset, len(dataset.classes))
    pictures, truth = [example.read_image() for example in test], labels_of(test)
    start = time.process_time()
    model = train(replace(dataset, examples=tuple(training)), method="keypoints", seed=seed).model
    seconds, scenes = time.process_time() - start, model.require_scenes()
    looks: list[list[Found]]
    looks, finding = timed(scenes.look, pictures, 2)
    answers, deciding = timed(lambda found: scenes.decide(found, model.containers).label, looks, 5)
    guesses = [scenes.decide(found, model.containers, True).label for found in looks]

    detector = cv2.ORB.create(400)

    def describe(bgr: np.ndarray) -> np.ndarray:
        return detector.detectAndCompute(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), None)[1]

    peer = bag_of_words([describe(example.read_image()) for example in training], labels_of(training))
    descriptors, peer_finding = timed(describe, pictures, 2)
    peer_answers, peer_deciding = timed(peer, descriptors, 5)

    print(f"\nAll species: {len(training)} pictures to train on, {len(test)} to test\n")
    print("| | Accuracy | ORB, ms | Descriptors to label, ms |\n|---|---|---|---|")
    print(f"| Overfly | {np.mean(answers == truth):.1%} | {finding:.2f} | {deciding:.3f} |")
    print(f"| Peer | {np.mean(peer_answers == truth):.1%} | {peer_finding:.2f} | {peer_deciding:.3f} |")
    print(
        f"\nFrom descriptors {peer_deciding / deciding:.1f} times as fast; from pixels "
        f"{(peer_finding + peer_deciding) / (finding + deciding):.2f}. {answers.count(None)} called unknown, "
        f"which count as wrong; best guess {np.mean(guesses == truth):.1%}. Variant {scenes.variant}, "
        f"{len(model_file.encode(model)) / 1000:.0f} kB, trained in {seconds:.0f} s."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("leeds", type=Path, help="a folder for each species")
    parser.add_argument("--only", choices=("grid", "default"))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cv2.setNumThreads(0)
    dataset = read_datasets([options.leeds])
    if options.only != "default":
        grid(dataset)
    if options.only != "grid":
        import sklearn.svm  # noqa: F401 (so that the limit reaches its thread pools)

        with threadpool_limits(1):
            default(dataset, options.seed)


if __name__ == "__main__":
    main()
