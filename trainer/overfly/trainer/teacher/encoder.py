"""DINOv2's forward pass, as a graph for ONNX Runtime with 8-bit matrix products."""

import hashlib
import math
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import safetensors.numpy

from overfly.shared.errors import OverflyError
from overfly.shared.pixels import Bytes
from overfly.trainer.teacher.weights import FILE, MODEL

PATCH = 14  # pixels a token, each way
_HEAD = 64  # values an attention head
_MEAN, _SPREAD = np.array([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)], np.float32)  # ImageNet's RGB
_LEVELS = 63  # not 127: x86 without VNNI adds pairs of products in 16 bits, which would overflow
_EXTRAS = "com.microsoft"  # the domain of the runtime's own fused operators


class Encoder:
    """A DINOv2 read from its safetensors file. Safe to share among threads; each call uses one core."""

    def __init__(self, file: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or the runtime reports to its maker, from its import on
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        data = file.read_bytes()
        self.digest = hashlib.sha256(data).digest()
        try:
            weights = {name: w.astype(np.float32) for name, w in safetensors.numpy.load(data).items()}
            graph, positions = _Graph(weights), weights["embeddings.position_embeddings"][0, 1:]
            side = math.isqrt(len(positions))
            planes = positions.T.reshape(-1, side, side)
        except (safetensors.SafetensorError, KeyError, ValueError, TypeError) as error:
            raise OverflyError(
                f"{file} is damaged, or is not the {FILE} of {MODEL}. Delete it and fetch it again."
            ) from error
        self._positions = cache(
            lambda size: np.dstack([cv2.resize(p, size, interpolation=cv2.INTER_CUBIC) for p in planes])
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(graph.model, options, ["CPUExecutionProvider"])

    def __call__(self, picture: Bytes) -> np.ndarray:
        """Rows × columns × values: a token for each PATCH of a BGR picture, which has a whole number."""
        rows, columns = picture.shape[0] // PATCH, picture.shape[1] // PATCH
        rgb = (picture[..., ::-1] / np.float32(255) - _MEAN) / _SPREAD
        patches = rgb.reshape(rows, PATCH, columns, PATCH, 3).transpose(0, 2, 4, 1, 3)
        inputs = {"patches": patches, "positions": self._positions((columns, rows))}
        flat = {name: values.reshape(1, rows * columns, -1) for name, values in inputs.items()}
        return self._session.run(None, flat)[0][0, 1:].reshape(rows, columns, -1)


class _Graph:
    """Lays out the network; `model` is its serialised form."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self._weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        bias = weights["embeddings.patch_embeddings.projection.bias"]
        projection = weights["embeddings.patch_embeddings.projection.weight"].reshape(len(bias), 3 * PATCH**2)
        x = self._op("Add", self._op("Add", self._op("MatMul", "patches", projection.T), bias), "positions")
        first = weights["embeddings.cls_token"] + weights["embeddings.position_embeddings"][:, :1]
        x = self._op("Concat", first, x, axis=1)
        for layer in range(sum(name.endswith("norm1.bias") for name in weights)):
            x = self._block(x, f"encoder.layer.{layer}", len(bias) // _HEAD)
        *inputs, output = (
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, None, None])
            for name in ("patches", "positions", self._norm(x, "layernorm"))
        )
        graph = onnx.helper.make_graph(self._nodes, "dinov2", inputs, [output], self._constants)
        opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid(_EXTRAS, 1)]
        self.model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()

    def _block(self, x: str, name: str, heads: int) -> str:
        normed = self._norm(x, f"{name}.norm1")
        parts = [self._linear(normed, f"{name}.attention.attention.{p}") for p in ("query", "key", "value")]
        attended = self._op("MultiHeadAttention", *parts, num_heads=heads, domain=_EXTRAS)
        x = self._op(
            "Add", x, self._linear(attended, f"{name}.attention.output.dense", f"{name}.layer_scale1")
        )
        hidden = self._op(
            "Gelu", self._linear(self._norm(x, f"{name}.norm2"), f"{name}.mlp.fc1"), domain=_EXTRAS
        )
        return self._op("Add", x, self._linear(hidden, f"{name}.mlp.fc2", f"{name}.layer_scale2"))

    def _norm(self, x: str, name: str) -> str:
        gain, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return self._op("LayerNormalization", x, gain, bias, epsilon=1e-6)

    def _linear(self, x: str, name: str, layer_scale: str | None = None) -> str:
        gain = self._weights[f"{layer_scale}.lambda1"] if layer_scale else 1
        matrix, bias = self._weights[f"{name}.weight"].T * gain, self._weights[f"{name}.bias"] * gain
        steps = np.abs(matrix).max(axis=0) / _LEVELS + 1e-20
        levels = np.rint(matrix / steps).astype(np.int8)
        return self._op("DynamicQuantizeMatMul", x, levels, steps, "", bias, domain=_EXTRAS)

    def _op(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Adds a node, and returns the name of its result."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._nodes.append(onnx.helper.make_node(kind, names, [f"node{len(self._nodes)}"], **attributes))
        return self._nodes[-1].output[0]

    def _constant(self, values: np.ndarray) -> str:
        self._constants.append(onnx.numpy_helper.from_array(values, f"constant{len(self._constants)}"))
        return self._constants[-1].name
