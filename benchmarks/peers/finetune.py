"""Fine-tunes every layer of the CNN: AdamW, one cycle, augmentation."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch
from benchmarks.peers.augment import relit, turned, zoom
from benchmarks.peers.cnn import Network
from benchmarks.peers.runtime import GREY
from torch.nn import functional

from overfly.trainer.data.dataset import UNLABELLED, Dataset

Batches = Iterator[tuple[np.ndarray, np.ndarray]]
CHIPS, EPOCHS, FEWEST_CHIP_STEPS = 64, 10, 100
MOSAICS, CROP, PASSES, FEWEST_DENSE_STEPS = 4, 160, 12, 300
_LOSS_STRIDE = 4


def finetune(dataset: Dataset, jitter: float, seed: int, effort: float) -> Network:
    """`effort` multiplies the number of steps."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    rng, dense = np.random.default_rng(seed), any(example.read_mask for example in dataset.examples)
    if dense:
        labelled = sum(example.areas.sum() for example in dataset.examples)
        steps = max(PASSES * labelled / (MOSAICS * 4 * CROP**2), FEWEST_DENSE_STEPS)
    else:
        steps = max(EPOCHS * len(dataset.examples) / CHIPS, FEWEST_CHIP_STEPS)
    steps = max(round(steps * effort), 10)
    batches = _mosaics(dataset, jitter, rng) if dense else _chips(dataset, rng)
    network = Network(len(dataset.classes), dense).train().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    cycle = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 2e-3 if steps > 500 else 1e-3, steps, pct_start=0.15
    )
    for _ in range(steps):
        images, labels = map(torch.from_numpy, next(batches))
        scores = network(images.permute(0, 3, 1, 2).float() - GREY)
        if dense:
            scores = functional.interpolate(scores, labels.shape[1:], mode="bilinear")
        else:
            scores = scores.mean((2, 3))
        loss = functional.cross_entropy(scores, labels.long(), ignore_index=UNLABELLED, label_smoothing=0.05)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        cycle.step()
    torch.set_flush_denormal(False)  # it would carry over to the other contenders
    return network


def _chips(dataset: Dataset, rng: np.random.Generator) -> Batches:
    images = [example.read_image() for example in dataset.examples]
    labels = np.array([example.label for example in dataset.examples])
    while True:
        for batch in np.array_split(rng.permutation(len(images)), -(-len(images) // CHIPS)):
            yield np.stack([turned(images[i], rng.integers(8)) for i in batch]), labels[batch]


def _mosaics(dataset: Dataset, jitter: float, rng: np.random.Generator) -> Batches:
    """Four crops make one picture. The network's squeeze-and-excite layers average over all that they are
    given, so from single crops they would learn a hint that a whole frame does not give."""
    pairs = [(example.read_image(), example.read_mask()) for example in dataset.examples]
    places = [
        np.vstack([np.insert(8 * np.argwhere(m[::8, ::8] == c), 0, i, 1) for i, (_, m) in enumerate(pairs)])
        for c in range(len(dataset.classes))
    ]
    shares = np.sqrt([len(of_class) for of_class in places])  # halfway to balanced classes

    def crop() -> tuple[np.ndarray, np.ndarray]:
        of_class = places[rng.choice(len(places), p=shares / shares.sum())]
        index, y, x = of_class[rng.integers(len(of_class))].tolist()
        (image, mask), way = pairs[index], rng.integers(8)
        warp = cv2.getRotationMatrix2D((x, y), 0, zoom(jitter, rng))
        warp[:, 2] += rng.uniform(0.2, 0.8, 2) * CROP - (x, y)
        image, mask = (
            turned(cv2.warpAffine(layer, warp, (CROP, CROP), flags=flags, borderMode=cv2.BORDER_REFLECT), way)
            for layer, flags in ((image, cv2.INTER_LINEAR), (mask, cv2.INTER_NEAREST))
        )
        sampled = slice(_LOSS_STRIDE // 2, None, _LOSS_STRIDE)
        return relit(image, jitter, rng), mask[sampled, sampled]

    def joined(crops: tuple[np.ndarray, ...]) -> np.ndarray:
        rows = [np.hstack(crops[i : i + 2]) for i in range(0, len(crops), 2)]
        return np.stack([np.vstack(rows[i : i + 2]) for i in range(0, len(rows), 2)])

    while True:
        images, masks = zip(*(crop() for _ in range(4 * MOSAICS)), strict=True)
        yield joined(images), joined(masks)
