"""Fine-tunes every layer of the CNN on Overfly's views: AdamW, one cycle."""

from functools import partial
from itertools import islice

import numpy as np
import torch
from benchmarks.peers.cnn import Network
from benchmarks.peers.runtime import GREY
from benchmarks.peers.views import has_areas, views
from torch import nn
from torch.nn import functional

from overfly.trainer.data.dataset import UNLABELLED, Dataset

CHIPS, EPOCHS, FEWEST_CHIP_STEPS = 64, 30, 300
MOSAICS, CROP, PASSES, FEWEST_DENSE_STEPS = 4, 160, 36, 900


def finetune(dataset: Dataset, seed: int, effort: float) -> Network:
    """`effort` multiplies the number of steps."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    dense, pictures = has_areas(dataset), views(dataset, CROP, np.random.default_rng(seed))
    if dense:
        labelled = sum(example.areas.sum() for example in dataset.examples)
        steps = max(PASSES * labelled / (MOSAICS * 4 * CROP**2), FEWEST_DENSE_STEPS)
    else:
        steps = max(EPOCHS * len(dataset.examples) / CHIPS, FEWEST_CHIP_STEPS)
    steps = max(round(steps * effort), 10)
    network = Network(len(dataset.classes), dense).train().to(memory_format=torch.channels_last)
    wide = [layer for layer in network.modules() if getattr(layer, "kernel_size", None) == (5, 5)]
    for layer in wide:
        layer.forward = partial(_within_reach, layer)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    cycle = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 2e-3 if steps > 500 else 1e-3, steps, pct_start=0.15
    )
    for _ in range(steps):
        batch = zip(*islice(pictures, 4 * MOSAICS if dense else CHIPS), strict=True)
        images, labels = (torch.from_numpy((_mosaics if dense else np.stack)(each)) for each in batch)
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
    for layer in wide:
        del layer.forward
    torch.set_flush_denormal(False)  # it would carry over to the other contenders
    return network


def _within_reach(layer: nn.Conv2d, planes: torch.Tensor) -> torch.Tensor:
    """On planes of 2 × 2 a kernel's rim meets only padding, and leaving it out saves a quarter of a step."""
    rim = int(max(planes.shape[2:]) <= 2)
    weight = layer.weight[..., rim : 5 - rim, rim : 5 - rim]
    return functional.conv2d(planes, weight, layer.bias, layer.stride, 2 - rim, groups=layer.groups)


def _mosaics(crops: tuple[np.ndarray, ...]) -> np.ndarray:
    """Four crops make one picture. The network's squeeze-and-excite layers average over all that they are
    given, so from single crops they would learn a hint that a whole frame does not give."""
    rows = [np.hstack(crops[i : i + 2]) for i in range(0, len(crops), 2)]
    return np.stack([np.vstack(rows[i : i + 2]) for i in range(0, len(rows), 2)])
