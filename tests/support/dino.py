"""A small DINOv2 with random weights, and the network's forward pass written plainly."""

import math

import cv2
import numpy as np
import safetensors.numpy

WIDTH, LAYERS = 128, 2


def random_weights(seed=0):
    rng = np.random.default_rng(seed)
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.position_embeddings": (1, 26, WIDTH),
        "embeddings.patch_embeddings.projection.weight": (WIDTH, 3, 14, 14),
        "embeddings.patch_embeddings.projection.bias": (WIDTH,),
        "layernorm.weight": (WIDTH,),
        "layernorm.bias": (WIDTH,),
    }
    matrices = {f"attention.attention.{part}": (WIDTH, WIDTH) for part in ("query", "key", "value")}
    matrices |= {"attention.output.dense": (WIDTH, WIDTH), "norm1": (WIDTH,), "norm2": (WIDTH,)}
    matrices |= {"mlp.fc1": (2 * WIDTH, WIDTH), "mlp.fc2": (WIDTH, 2 * WIDTH)}
    for layer in (f"encoder.layer.{k}" for k in range(LAYERS)):
        for name, shape in matrices.items():
            shapes |= {f"{layer}.{name}.weight": shape, f"{layer}.{name}.bias": shape[:1]}
        shapes |= {f"{layer}.layer_scale{k}.lambda1": (WIDTH,) for k in (1, 2)}

    def values(name, shape):
        if len(shape) == 1 and not name.endswith("bias"):
            return rng.uniform(0.5, 1.5, shape)
        return rng.normal(0, math.prod(shape[1:]) ** -0.5 if name.endswith("weight") else 0.2, shape)

    return {name: values(name, shape).astype(np.float32) for name, shape in shapes.items()}


def save_weights(folder, seed=0):
    folder.mkdir(exist_ok=True)
    safetensors.numpy.save_file(random_weights(seed), folder / "model.safetensors")
    return folder / "model.safetensors"


def plain_tokens(weights, picture):
    rows, columns = picture.shape[0] // 14, picture.shape[1] // 14
    rgb = (picture[..., ::-1] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    kernel, bias = (weights[f"embeddings.patch_embeddings.projection.{k}"] for k in ("weight", "bias"))
    x = np.einsum("rycxk,wkyx->rcw", rgb.reshape(rows, 14, columns, 14, 3), kernel) + bias
    positions = weights["embeddings.position_embeddings"][0]
    side = math.isqrt(len(positions) - 1)
    for k, plane in enumerate(positions[1:].T):
        x[..., k] += cv2.resize(plane.reshape(side, side), (columns, rows), interpolation=cv2.INTER_CUBIC)
    x = np.vstack([weights["embeddings.cls_token"][0] + positions[:1], x.reshape(rows * columns, -1)])

    def linear(v, name):
        return v @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(v, name):
        standard = (v - v.mean(1, keepdims=True)) / np.sqrt(v.var(1, keepdims=True) + 1e-6)
        return standard * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    for layer in (f"encoder.layer.{k}" for k in range(sum("norm1.bias" in name for name in weights))):
        normed, heads = norm(x, f"{layer}.norm1"), []
        parts = (linear(normed, f"{layer}.attention.attention.{p}") for p in ("query", "key", "value"))
        for query, key, value in zip(*(np.hsplit(part, len(bias) // 64) for part in parts), strict=True):
            odds = np.exp(query @ key.T / 8)
            heads.append(odds / odds.sum(1, keepdims=True) @ value)
        x += (
            linear(np.hstack(heads), f"{layer}.attention.output.dense")
            * weights[f"{layer}.layer_scale1.lambda1"]
        )
        hidden = linear(norm(x, f"{layer}.norm2"), f"{layer}.mlp.fc1")
        hidden *= (1 + np.vectorize(math.erf)(hidden / 2**0.5)) / 2
        x += linear(hidden, f"{layer}.mlp.fc2") * weights[f"{layer}.layer_scale2.lambda1"]
    return norm(x, "layernorm")[1:].reshape(rows, columns, -1)
