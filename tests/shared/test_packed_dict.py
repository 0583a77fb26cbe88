"""Against a plain dict."""

import copy
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from overfly.shared import packed_dict
from overfly.shared.packed_dict import PackedDict

ACTS = st.sampled_from(["set", "set", "set", "delete", "read", "copy"])
STEPS = st.tuples(ACTS, st.integers(0, 3), st.integers(-6, 9), st.tuples(st.text(max_size=3)))


@given(st.lists(STEPS, min_size=30, max_size=80))
def test_it_and_its_copies_behave_as_dicts_do(steps):
    pairs = [(PackedDict(dict[int, tuple[str]], lambda key: key // 2), {})]
    with patch.object(packed_dict, "_OPEN", 2):
        for act, which, key, value in steps:
            packed, plain = pairs[which % len(pairs)]
            if act == "set":
                packed[key] = plain[key] = value
            elif act == "copy":
                pairs.append((copy.copy(packed), plain.copy()))
            elif act == "read":
                assert (packed.get(key, 7), key in packed) == (plain.get(key, 7), key in plain)
            elif key in plain:
                del packed[key], plain[key]
            else:
                with pytest.raises(KeyError):
                    del packed[key]
        for packed, plain in pairs:
            assert (len(packed), sorted(packed.values())) == (len(plain), sorted(plain.values()))
            assert packed == plain
