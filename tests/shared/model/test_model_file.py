import hashlib
import os
from pathlib import Path

import msgpack
import numpy as np
import pytest
from tests.support.learned import random_model

from overfly.shared.errors import ModelError
from overfly.shared.model import model_file
from overfly.shared.model.arrays import store_array

MODEL = random_model(
    floats=True,
    familiar=True,
    classes=("road", "вода", "c"),
    interest=("вода",),
    image_size=(640, 480),
    ground_resolution=0.05,
)
BLOB = model_file.encode(MODEL)
WHOLE = model_file.encode(random_model(familiar=True, deep=True))


def resealed(path, value, blob=BLOB):
    """The blob with one field changed and a checksum to match, as a faulty writer would leave it."""
    envelope = msgpack.unpackb(blob)
    place = body = msgpack.unpackb(envelope["body"])
    *parents, last = path.split(".")
    for parent in parents:
        place = place[int(parent) if parent.isdigit() else parent]
    place[last] = store_array(value) if isinstance(value, np.ndarray) else value
    packed = msgpack.packb(body)
    return msgpack.packb({**envelope, "body": packed, "sha256": hashlib.sha256(packed).digest()})


def test_round_trip(tmp_path):
    model_file.save(MODEL, tmp_path / "model.ofm")
    model = model_file.load(tmp_path / "model.ofm")
    assert (model.classes, model.interest, model.tile) == (("road", "вода", "c"), ("вода",), 32)
    assert (model.image_size, model.ground_resolution, model.method) == ((640, 480), 0.05, "learned")
    np.testing.assert_array_equal(model.description.bit_layer, MODEL.description.bit_layer)
    assert model_file.encode(model) == BLOB


def test_a_model_is_written_in_the_oldest_format_that_holds_it():
    released = (Path(__file__).parents[2] / "formats/v1/learned.ofm").read_bytes()
    assert model_file.encode(model_file.decode(released)) == released
    assert msgpack.unpackb(BLOB)["version"] == 2
    assert msgpack.unpackb(WHOLE)["version"] == 3


def test_truncation_and_alteration_are_noticed():
    for place in [*range(120), *range(120, len(BLOB), 997), len(BLOB) - 1]:
        with pytest.raises(ModelError, match="truncated"):
            model_file.decode(BLOB[:place])
        with pytest.raises(ModelError):
            model_file.decode(BLOB[:place] + bytes([BLOB[place] ^ 4]) + BLOB[place + 1 :])


def test_a_newer_file_asks_for_an_upgrade():
    with pytest.raises(ModelError, match=r"version 4.*Upgrade"):
        model_file.decode(msgpack.packb({**msgpack.unpackb(BLOB), "version": 4}))


@pytest.mark.parametrize(
    "content", [b"\xff\xd8\xff\xe0 a photo", BLOB + bytes(model_file.MAX_BYTES)], ids=["other", "huge"]
)
def test_another_file_is_named(tmp_path, content):
    (tmp_path / "thing.bin").write_bytes(content)
    with pytest.raises(ModelError, match=r"thing\.bin is not an Overfly model"):
        model_file.load(tmp_path / "thing.bin")


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("tile", 0),
        ("tile", 3),
        ("tile", 10**6),
        ("classes", ["a", "a", "вода"]),
        ("classes", ["a", "вода"]),
        ("interest", ["lava"]),
        ("colour_order", "RGB"),
        ("ground_resolution", float("nan")),
        ("surprise", 1),
        ("description.method", "magic"),
        ("description.traits", np.zeros((61, 64), np.float32)),
        ("description.traits", np.zeros((62, 63), np.float32)),
        ("description.traits", np.full((62, 64), np.nan, np.float32)),
        ("description.traits.shape", [62, 128]),
        ("description.traits.dtype", "|O"),
        ("description.blend", np.zeros((129, 32), np.float16)),
        ("description.probe", np.zeros((33, 96), np.float16)),
        ("description.tolerances", np.ones(64, np.float32)),
        ("description.familiarity.hidden", np.zeros((62, 16), np.float32)),
        ("description.familiarity.output", np.zeros((33, 4), np.float16)),
        ("description.familiarity.axes", np.zeros((61, 48), np.float16)),
        ("description.familiarity.offsets", np.zeros(32, np.float32)),
        ("description.familiarity.usual", np.array([0, np.nan, 0], np.float32)),
        ("description.familiarity.limits", MODEL.description.familiarity.usual),
        ("description.familiarity.together", float("nan")),
        ("containers.centres", np.zeros((9, 1), np.uint64)),
        ("containers.owners", np.arange(9, dtype=np.uint8)),
        ("containers.owners", np.zeros(9, np.uint8)),
        ("containers.radii", np.array([1, 2, -1], np.int32)),
    ],
)
def test_every_shape_and_bound_is_checked(path, value):
    with pytest.raises(ModelError, match="not a valid model"):
        model_file.decode(resealed(path, value))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("gains", np.ones(60, np.float32)),
        ("gains", np.full(61, np.inf, np.float32)),
        ("zeros", np.full(61, 1 << 22, np.int32)),
        ("cell_layers", []),
        ("tile_layers", []),
        ("cell_layers.0.weights", np.zeros((61, 64), np.int8)),
        ("cell_layers.1.weights", np.zeros((32, 64), np.int8)),
        ("cell_layers.1.weights", np.full((64, 64), 64, np.int8)),
        ("cell_layers.1.biases", np.zeros(32, np.int32)),
        ("cell_layers.1.biases", np.full(64, 2**31 - 1, np.int32)),
        ("tile_layers.0.weights", np.zeros((128, 32), np.int8)),
        ("tile_layers.0.weights", np.zeros((), np.int8)),
        ("tile_layers.1.shifts", np.full(64, 32, np.uint8)),
        ("bit_layer.weights", np.zeros((32, 128), np.int8)),
        ("tolerances", np.ones(64, np.uint8)),
        ("tolerances", np.full(128, 128, np.uint8)),
    ],
)
def test_every_shape_and_bound_of_whole_numbers_is_checked(path, value):
    assert model_file.encode(model_file.decode(resealed("tile", 32, WHOLE))) == WHOLE
    with pytest.raises(ModelError, match="not a valid model"):
        model_file.decode(resealed(f"description.{path}", value, WHOLE))


def test_a_failed_save_keeps_the_old_model(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model.ofm"
    path.write_bytes(BLOB)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"model\.ofm"):
        model_file.save(random_model(seed=1), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [BLOB]
