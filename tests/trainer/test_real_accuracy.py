"""Default options on public imagery, scored on images that training never saw."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from benchmarks.peers import sets
from benchmarks.peers.unknowns import left_out
from benchmarks.teacher import dubai, flight, measure

from overfly.shared import Recognizer
from overfly.shared.model import model_file
from overfly.shared.model.grid import UNKNOWN
from overfly.trainer.fit import silent
from overfly.trainer.readers import read_datasets
from overfly.trainer.scoring.evaluation import evaluate
from overfly.trainer.training import train

pytestmark = pytest.mark.slow


def checked(training, test):
    """A recogniser for the data, once it has passed what every model must."""
    model = train(training).model
    recognizer = Recognizer(model)
    assert len(model_file.encode(model)) <= 128_000
    assert evaluate(recognizer, test).unknown <= 0.03
    noise = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8)
    for frame in (noise, noise * 0, noise | 255):
        assert (recognizer.classify(frame).labels == UNKNOWN).all()
    return recognizer


# The floors leave room for another CPU's rounding, which trains another model from the same seed.
def test_eurosat(data):
    training, test = (read_datasets([data / "eurosat" / part], silent) for part in ("train", "val"))
    assert evaluate(checked(training, test), test, best_guess=True).accuracy >= 0.968


def test_a_class_left_out_of_training_has_low_memberships(data):
    split = sets.eurosat(data)
    assert left_out(split, split.trainings[0].classes.index("HerbaceousVegetation")) >= 0.865


def test_dubai(data):
    training, test = dubai(data)
    assert evaluate(checked(training, test), test, best_guess=True).miou >= 0.704


def test_the_teacher_gains_on_farms_that_no_label_shows(data, teacher, tmp_path):
    training, test = flight(data / "flights" / "seneca", tmp_path)
    alone, taught = (measure(training, test, with_teacher)[0] for with_teacher in (False, True))
    assert taught >= alone + 0.04


def test_brighton(data, teacher, tmp_path):
    training, test = flight(data / "brighton", tmp_path)
    recognizer = checked(training, test)
    for gain in (1, 0.5, 2):
        relit = [
            replace(e, read_image=lambda e=e, gain=gain: cv2.convertScaleAbs(e.read_image(), alpha=gain))
            for e in test.examples
        ]
        assert evaluate(recognizer, replace(test, examples=tuple(relit)), best_guess=True).mean_recall >= 0.96
