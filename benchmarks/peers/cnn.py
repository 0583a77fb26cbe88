"""MobileNetV3-small as a tile classifier: the network, and its export to ONNX.

python -m benchmarks.peers.cnn FILE.onnx writes the reference network, for a whole 1080p frame.
"""

import copy
import sys
import warnings
from pathlib import Path

import numpy as np
import timm
import torch
from benchmarks.peers.runtime import GREY, INPUT
from benchmarks.timing import FULL_HD
from torch import nn

WEIGHTS = "mobilenetv3_small_100.lamb_in1k"
_SPREAD = 57.6  # ImageNet's standard deviation, in grey levels


class Network(nn.Module):
    """BGR planes less GREY in; class scores out, every 32 px or, if `dense`, every 8 px."""

    def __init__(self, classes: int, dense: bool = False) -> None:
        super().__init__()
        body = timm.create_model(WEIGHTS, pretrained=True)
        body.conv_stem.weight.data = body.conv_stem.weight.data.flip(1)
        self.gain = 1 / _SPREAD
        self.to_8 = nn.Sequential(body.conv_stem, body.bn1, *body.blocks[:2])
        self.to_16, self.to_32 = body.blocks[2:4], body.blocks[4:]
        self.heads = nn.ModuleList(nn.Conv2d(width, classes, 1) for width in (576, 48, 24)[: 1 + 2 * dense])
        for head in self.heads:
            nn.init.zeros_(head.bias)
            nn.init.normal_(head.weight, std=0.001)

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        at_8 = self.to_8(planes if self.gain == 1 else planes * self.gain)
        at_16 = self.to_16(at_8)
        scores = self.heads[0](self.to_32(at_16))
        for head, finer in zip(self.heads[1:], (at_16, at_8), strict=False):
            scores = nn.functional.interpolate(scores, scale_factor=2, mode="bilinear")
            scores = scores[..., : finer.shape[2], : finer.shape[3]] + head(finer)
        return scores


def frozen(layer: np.ndarray | None = None) -> Network:
    """The pretrained network under this linear layer, whose last row is the bias. With none, its features."""
    if layer is None:
        network = Network(1)
        network.heads[0] = nn.Identity()
    else:
        network, values = Network(layer.shape[1]), torch.from_numpy(layer)
        network.heads[0].load_state_dict({"weight": values[:-1].T[..., None, None], "bias": values[-1]})
    return network


def export(path: Path, network: Network | None = None, any_size: bool = False) -> Path:
    """By default the reference: pretrained, with an untrained head of ten classes, for 1080p only."""
    network = copy.deepcopy(network or Network(10)).eval().to(memory_format=torch.contiguous_format)
    network.to_8[0].weight.data *= network.gain  # spares a pass over the frame
    network.gain = 1
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (torch.zeros(1, 3, *((64, 64) if any_size else FULL_HD[::-1])) - GREY,),
            path,
            input_names=[INPUT],
            dynamic_axes={INPUT: {2: "height", 3: "width"}} if any_size else None,
            opset_version=17,
            dynamo=False,
        )
    return path


if __name__ == "__main__":
    export(Path(sys.argv[1]))
