"""Kernels answer as numba's own compiler would, for less work. These guard its private names that we use."""

import numba
import numpy as np
import pytest
from numba.core import event

from overfly.shared.kernels.jit.compiler import KernelCompiler

uncached = numba.njit(pipeline_class=KernelCompiler)


def ordinary(small, real):
    counts, blank = np.zeros((2, small), np.int16), np.empty(3, dtype=np.uint8)
    whole = int(real) if real == real else 0
    return (
        counts,
        blank[:0],
        np.zeros(2),
        min(small, -1),
        max(1.5, real, small),
        min(real, 0),
        int(small),
        whole,
    )


def test_common_functions_give_what_numba_gives():
    ours, theirs = uncached(ordinary), numba.njit(ordinary)
    for real in (-2.7, 9.5, np.nan):
        np.testing.assert_equal(ours(np.int8(3), real), theirs(np.int8(3), real))
    assert ours.nopython_signatures == theirs.nopython_signatures
    with pytest.raises(ValueError, match="negative"):
        ours(np.int8(-1), 0.0)


@uncached
def bump(counts, place):
    while place and counts[place - 1] <= counts[place]:
        place -= 1
    counts[place] = min(counts[place] + 1, 9)


def test_a_called_kernel_is_no_program_of_its_own_and_counts_no_references():
    @uncached
    def tally(counts):
        for place in range(len(counts)):
            bump(counts, place)
            bump(counts, 2)

    counts = np.zeros(3, np.int64)
    with event.install_recorder("numba:compile") as compiled:
        tally(counts)
    assert counts.tolist() == [2, 2, 2]
    assert {each.data["dispatcher"] for _, each in compiled.buffer} == {tally}
    assert "call void @NRT_incref" not in tally.inspect_llvm(tally.signatures[0])
