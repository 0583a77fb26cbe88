"""The method of Dovbysh, Naumenko, Myronenko and Savchenko, as published (docs/internals/papers.md)."""

import numpy as np

from overfly.shared.errors import DataError
from overfly.trainer.data.dataset import Dataset
from overfly.trainer.fit import Curve, Fit, Progress, silent
from overfly.trainer.paper.samples import collect
from overfly.trainer.paper.search import best_tolerance, containers_for

SIZES = range(1, 72)
OF_EQUALS = 8  # the size nearest this wins a tie: a fine map, without a tile for every pixel
ENOUGH = 20  # a size competes only if every class has this many tiles of it, or all that it ever has


def fit(dataset: Dataset, tile: int | None = None, seed: int = 0, progress: Progress = silent) -> Fit:
    """Maximise the class mean of E over tile size (unless given), base class, δ and the radii."""
    samples = _samples(dataset, tile, np.random.default_rng(seed), progress)
    tried = {}
    for done, (size, classes) in enumerate(samples.items(), 1):
        tried[size] = best_tolerance(classes)
        progress("Searching base class, δ and radii", done, len(samples))
    tile = max(tried, key=lambda size: (tried[size].merit, -abs(size - OF_EQUALS)))
    best = tried[tile]
    containers, by_radius, neighbours = containers_for(best.description, samples[tile])
    by_tile = Curve(
        np.array(list(tried)),
        np.array([tolerance.criterion for tolerance in tried.values()]),
        np.array([tolerance.working == len(dataset.classes) for tolerance in tried.values()]),
        tile,
    )
    notes = [
        f"Class '{name}' has no working area: no radius tells it from '{dataset.classes[neighbour]}', so it "
        "will never be recognised. Use --method learned, or merge the two classes."
        for name, radius, neighbour in zip(dataset.classes, containers.radii, neighbours, strict=True)
        if not radius
    ]
    return Fit(tile, best.description, containers, by_tile, best.by_delta, tuple(by_radius), notes=notes)


def _samples(
    dataset: Dataset, tile: int | None, rng: np.random.Generator, progress: Progress
) -> dict[int, list[np.ndarray]]:
    """The tiles of each size that every class can show."""
    usual_side = np.median([min(example.size) for example in dataset.examples])
    sizes = [tile] if tile else [size for size in SIZES if size <= usual_side]
    samples = collect(dataset, sizes, rng, progress)
    counts = {size: np.array([len(tiles) for tiles in samples[size]]) for size in sizes}
    needed = counts[sizes[0]].clip(1, ENOUGH)
    if usable := {size: samples[size] for size in sizes if (counts[size] >= needed).all()}:
        return usable
    lacking = ", ".join(f"'{dataset.classes[c]}'" for c in np.flatnonzero(counts[sizes[0]] == 0))
    raise DataError(
        f"No tile of {sizes[0]} px fits inside the labels of {lacking}; every class needs some. "
        + ("Label larger areas, or give a smaller --tile." if tile else "Label some of it.")
    )
