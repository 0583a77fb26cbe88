"""Write the synthetic fixtures of a new format version: python -m tests.formats.make tests/formats/vN

Files that exist are kept: later releases must read them as they are. Copy and edit the config. Delete those
whose own format has not changed, such as models that are still written in an older version.
"""

import json
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from tests.formats.frames import HEIGHT, WIDTH, answers, picture
from tests.support.daemons import flying
from tests.support.learned import random_model

from overfly.onboard.recorder import Recording
from overfly.shared import Recognizer
from overfly.shared.model import model_file
from overfly.trainer.data.dataset import Dataset, Example
from overfly.trainer.keypoints.options import SceneOptions
from overfly.trainer.training import train

CLASSES = ("a", "b", "c")


def paper_model():
    bands = np.tile((np.arange(WIDTH) * 3 // WIDTH).astype(np.uint8), (HEIGHT, 1))
    example = Example("bands", (WIDTH, HEIGHT), np.bincount(bands.ravel()), lambda: picture(1), lambda: bands)
    return train(Dataset(CLASSES, (example,)), method="paper", tile=24).model


def scene_model(variant):
    def example(label, shift):
        bgr = np.roll(picture(label), shift, axis=(0, 1))
        areas = np.eye(3, dtype=int)[label] * WIDTH * HEIGHT
        return Example(f"{label}-{shift}", (WIDTH, HEIGHT), areas, lambda: bgr, None)

    examples = tuple(example(label, shift) for label in range(3) for shift in (3, 11))
    return train(Dataset(CLASSES, examples), method="keypoints", scenes=SceneOptions(variant, 100)).model


# Random weights lean on every feature, as trained ones need not.
MODELS = {
    "learned": lambda: random_model(
        32, familiar=True, image_size=(WIDTH, HEIGHT), ground_resolution=0.25, colours={"b": "#336699"}
    ),
    "learned-chips": lambda: random_model(20, surroundings=False, seed=1, familiar=True, deep=True),
    "learned-refined": lambda: random_model(16, seed=2, familiar=True, refined=True),
    "paper": paper_model,
    "keypoints-places": lambda: scene_model("places"),
    "keypoints-kinds": lambda: scene_model("kinds"),
    "keypoints-classic": lambda: scene_model("c"),
}


def write_model(path):
    model_file.save(MODELS[path.stem](), path)
    np.savez_compressed(path.with_suffix(".npz"), **answers(Recognizer.load(path)))


def write_recording(path):
    with tempfile.TemporaryDirectory() as folder:
        with flying(folder, {"scenes.model": str(path.with_name("keypoints-places.ofm"))}, rate=4):
            time.sleep(4)
        shutil.copytree(Path(folder, "card", "flight-0001"), path)
    recording = Recording(path)
    facts = {
        "records": Counter(record.topic for record in recording.records()),
        "zones": [zone.properties() for zone in recording.map_at().zones.values()],
    }
    path.with_suffix(".json").write_text(json.dumps(facts, indent=2) + "\n")


if __name__ == "__main__":
    version = Path(sys.argv[1])
    version.mkdir(exist_ok=True)
    for name in MODELS:
        if not (version / f"{name}.ofm").exists():
            write_model(version / f"{name}.ofm")
    if not (version / "flight-0001").exists():
        write_recording(version / "flight-0001")
