"""An exported network in onnxruntime on one thread, in float or int8, fed as cheaply as we know how."""

import logging
import tempfile
import threading
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

INPUT = "planes"
GREY = 114  # ImageNet's mean


@numba.njit
def _to_planes(bgr: np.ndarray, planes: np.ndarray) -> None:
    """One pass that splits, centres and widens. The rest of normalising is folded into the first layer."""
    blue, green, red = planes[0], planes[1], planes[2]
    for i in range(len(blue)):
        blue[i] = np.float32(bgr[3 * i]) - np.float32(GREY)
        green[i] = np.float32(bgr[3 * i + 1]) - np.float32(GREY)
        red[i] = np.float32(bgr[3 * i + 2]) - np.float32(GREY)


class Runtime:
    """Call it with a BGR frame for rows × columns × classes of scores."""

    def __init__(self, model: Path | bytes) -> None:
        self._model = model
        self._prepared = cache(self._prepare)
        self._busy = threading.Lock()  # `evaluate` calls from several threads, and the planes are reused

    def __call__(self, bgr: np.ndarray) -> np.ndarray:
        with self._busy:
            session, planes = self._prepared(*bgr.shape[:2])
            if planes is None:
                feed = {"bgr": bgr[None]}
            else:
                _to_planes(bgr.ravel(), planes.reshape(3, -1))
                feed = {INPUT: planes}
            return np.ascontiguousarray(session.run(None, feed)[0][0].transpose(1, 2, 0))

    def _prepare(self, height: int, width: int) -> tuple[onnxruntime.InferenceSession, np.ndarray | None]:
        """A session for each size, since a graph of known shapes is optimised further."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.add_free_dimension_override_by_name("height", height)
        options.add_free_dimension_override_by_name("width", width)
        session = onnxruntime.InferenceSession(self._model, options, ["CPUExecutionProvider"])
        takes_planes = session.get_inputs()[0].name == INPUT
        return session, np.empty((1, 3, height, width), np.float32) if takes_planes else None


def in_int8(path: Path, sample: np.ndarray) -> bytes:
    """A network of any size, statically quantised. It takes the frame's bytes with no conversion at all."""
    feeds = iter([{INPUT: sample[:256, :256].transpose(2, 0, 1)[None].astype(np.float32) - GREY}])
    exact = {"scale": np.array(1, np.float32), "zero_point": np.array(GREY, np.uint8)}
    logging.getLogger().setLevel(logging.ERROR)  # the quantiser's advice goes to the root logger
    with tempfile.TemporaryDirectory() as folder:
        quantization.quantize_static(
            onnx.load(path),
            quantised := Path(folder, "int8.onnx"),
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"TensorQuantOverrides": {INPUT: [exact]}},
        )
        model = onnx.load(quantised)
    first = next(node for node in model.graph.node if INPUT in node.input)
    first.CopyFrom(onnx.helper.make_node("Transpose", ["bgr"], list(first.output), perm=[0, 3, 1, 2]))
    model.graph.input[0].CopyFrom(
        onnx.helper.make_tensor_value_info("bgr", onnx.TensorProto.UINT8, [1, "height", "width", 3])
    )
    return model.SerializeToString()
