import numpy as np
import pytest

from overfly.shared.memory import copies_apart, zeros_apart


def test_zeros_can_be_written():
    zeros = zeros_apart((3, 5), np.float32)
    zeros[1] = 2
    assert zeros.dtype == np.float32 and zeros.tolist() == [[0] * 5, [2] * 5, [0] * 5]


@pytest.mark.parametrize("rows", [0, 1, 7])
def test_copies_are_equal_aligned_and_their_own(rows):
    arrays = [np.arange(rows) % 2 == 0, np.arange(4 * rows, dtype=np.uint64).reshape(rows, 4)]
    for copy, array in zip(copies_apart(arrays), arrays, strict=True):
        np.testing.assert_array_equal(copy, array, strict=True)
        assert copy.flags.aligned and not np.shares_memory(copy, array)
