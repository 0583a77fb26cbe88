"""What an installation does ahead of time, so that power-on compiles nothing whatever the model."""

import importlib
import pkgutil

import msgspec
import numpy as np

import overfly.onboard
from overfly.onboard.daemon.warmup import ready_recognizer
from overfly.shared.kernels.bits import words_for
from overfly.shared.kernels.cells import FEATURES
from overfly.shared.kernels.learned.refinement import CHANNELS, GATHERED, NEIGHBOURS
from overfly.shared.model import model_file
from overfly.shared.model.containers import Containers
from overfly.shared.model.familiarity import Familiarity
from overfly.shared.model.layer import Layer
from overfly.shared.model.learned.floats import FloatLearned
from overfly.shared.model.learned.integers import IntegerLearned
from overfly.shared.model.model import Description, Model
from overfly.shared.model.refiner import Refiner, input_bytes
from overfly.shared.model.rings import Rings, feature_count
from overfly.shared.model.scenes.classic import Classic
from overfly.shared.model.scenes.description import Keypoints
from overfly.shared.model.scenes.found import COLOURED_BITS, ORB_BITS
from overfly.shared.model.scenes.kinds import Kinds
from overfly.shared.model.scenes.places import Places, ReferenceView

_TILE, _WIDTH = 32, 64
_IMPORTED_LATE = ("av", "serial", "PIL.JpegImagePlugin", "pymavlink.mavextra", "overfly.shared.outlines")
_GROUND_ONLY = {"overfly.onboard.pose.logs.ulog"}


def blank_models() -> list[Model]:
    """One of each method. Kernels depend on the types of a model's arrays, not on their sizes or values."""
    square = np.zeros((_WIDTH + 1, _WIDTH), np.float16)
    cell_layer = np.zeros((FEATURES + 1, _WIDTH), np.float32)
    output, axes = np.zeros((_WIDTH + 1, 4), np.float16), np.zeros((FEATURES, _WIDTH), np.float16)
    zeros = np.zeros(_WIDTH, np.float32)
    familiarity = Familiarity(cell_layer, output, axes, zeros, zeros[:3], zeros[:3] + 1)
    words, octets = np.zeros(_WIDTH, np.int32), np.zeros(_WIDTH, np.uint8)
    wide, around = (_layer(n * _WIDTH, _WIDTH) for n in (1, 3))
    views = tuple(ReferenceView(owner, np.zeros(2, np.int16), np.zeros((2, 4), np.uint8)) for owner in (0, 1))
    learned = IntegerLearned(
        zeros[:FEATURES], words[:FEATURES], (wide,), (around,), wide, octets, familiarity=familiarity
    )
    first, middle, last = (_layer(inputs, CHANNELS) for inputs in (input_bytes(2), GATHERED, CHANNELS))
    descriptions: list[Description] = [
        learned,
        msgspec.structs.replace(learned, refiner=Refiner(first, (middle,) * len(NEIGHBOURS), last)),
        FloatLearned(cell_layer, square, square, zeros, familiarity=familiarity),
        Rings(np.zeros(feature_count(_TILE), np.int32), delta=1),
        Keypoints(20, Places(1.0, views)),
        Keypoints(20, Kinds(np.zeros((2, 2 + COLOURED_BITS + 1), np.int16), 0)),
        Keypoints(20, Classic("c", np.zeros((2, ORB_BITS), np.int16))),
    ]
    return [_model_of(description) for description in descriptions]


def _layer(inputs: int, outputs: int) -> Layer:
    return Layer(
        np.zeros((inputs, outputs), np.int8), np.zeros(outputs, np.int32), np.zeros(outputs, np.uint8)
    )


def _model_of(description: Description) -> Model:
    centres = np.zeros((2, words_for(description.bits)), np.uint64)
    containers = Containers(centres, np.arange(2, dtype=np.uint8), np.full(2, _WIDTH // 2, np.int32))
    names = ("one", "other")
    model = Model(classes=names, interest=names, tile=_TILE, description=description, containers=containers)
    return model_file.decode(model_file.encode(model))  # arrays as a file gives them


def ready_for_teaching() -> None:
    """Load the kernels of a model that is yet to be taught, so that none compiles in the air."""
    ready_recognizer(blank_models()[0], threads=1)


def prepare() -> None:
    """Fill the kernel cache, and leave bytecode for all that flies: the service cannot write any."""
    for model in blank_models():
        ready_recognizer(model, threads=1)
    import_what_flies()


def import_what_flies() -> None:
    """Import every module that the daemon may need, so that Python writes its bytecode."""
    modules = pkgutil.walk_packages(overfly.onboard.__path__, "overfly.onboard.")
    for name in sorted({module.name for module in modules}.union(_IMPORTED_LATE) - _GROUND_ONLY):
        importlib.import_module(name)
