"""The whole-number layer against NumPy, in every form that this machine can run."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from overfly.shared.kernels.learned.dots import HAS_DOT, MOST_WEIGHT, dense, pack
from overfly.shared.kernels.simd import CPU_FEATURES


def check(rows, inputs, outputs, extreme, seed):
    rng = np.random.default_rng(seed)
    values, weights = rng.integers(0, 256, (rows, inputs)), rng.integers(-63, 64, (inputs, outputs))
    if extreme:  # whatever is added in 16 bits is then as large as it can be
        values[:] = rng.choice([0, 255], (rows, 1))
        weights[:] = rng.choice([-MOST_WEIGHT, MOST_WEIGHT], outputs)
    shifts = rng.integers(0, 14, outputs)
    biases = rng.integers(0, 256 << shifts) - (values @ weights)[rng.integers(rows)]
    layer = pack(weights.astype(np.int8), biases.astype(np.int32), shifts.astype(np.uint8))
    for has_dot in {False, HAS_DOT}:
        out = np.full((rows + 1, outputs), 77, np.uint8)
        dense(values.astype(np.uint8), layer, has_dot, out[:-1])
        np.testing.assert_array_equal(out[:-1], ((values @ weights + biases) >> shifts).clip(0, 255))
        assert (out[-1] == 77).all()


@given(st.integers(1, 20), st.integers(1, 6), st.integers(1, 3), st.booleans(), st.integers(0, 2**32 - 1))
def test_a_layer_is_exact(rows, steps, parts, extreme, seed):
    check(rows, 16 * steps, 32 * parts, extreme, seed)


@pytest.mark.skipif(platform.machine() != "x86_64" or "+avx2" not in CPU_FEATURES, reason="needs AVX2")
@pytest.mark.parametrize("features", ["", "+avx2"])
def test_older_laptops_give_the_same_bytes(features):
    code = "from tests.shared.kernels.test_dots import check; [check(9, 48, 64, s % 2, s) for s in range(6)]"
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parents[3], env=os.environ | settings, check=True
    )
