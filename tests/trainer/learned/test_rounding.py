"""Layers rounded to whole numbers, against the float ones that they came from."""

import numpy as np
import pytest

from overfly.trainer.learned.rounding import Scale, rectified, rounded


def case(seed):
    """Inputs that vary together, and weights that find the little in which they differ."""
    rng = np.random.default_rng(seed)
    sample = (128 + 35 * rng.normal(size=(2000, 1)) + 6 * rng.normal(size=(2000, 48))).clip(0, 255)
    layer = rng.normal(size=(49, 32))
    layer[:-1] -= layer[:-1].mean(axis=0)
    scale = Scale(np.full(48, 0.02), rng.integers(120, 136, 48))
    sample = sample.astype(np.uint8)
    return layer, sample, scale, scale.values(sample) @ layer[:-1] + layer[-1]


@pytest.mark.parametrize("seed", range(3))
def test_a_rectified_layer_is_close_on_inputs_that_it_was_not_fitted_to(seed):
    layer, sample, scale, outputs = case(seed)
    whole, after = rectified(layer, sample[:1000], scale)
    whole.validate("it", 48)
    errors = after.values(whole(sample[1000:])) - outputs[1000:].clip(0)
    assert np.sqrt((errors**2).mean()) < 0.025 * outputs.std(axis=0).mean()


def test_an_exact_layer_ends_at_its_reach():
    layer, sample, scale, outputs = case(0)
    whole, after = rounded(layer, sample, scale, np.ones(32), 128, exact=True)
    np.testing.assert_allclose(after.step, 1 / 127)
    assert np.abs(after.values(whole(sample)) - outputs.clip(-1, 1)).mean() < 0.01
