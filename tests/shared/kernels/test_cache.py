"""A kernel's cache, empty, damaged, stale or impossible."""

import importlib.util
import os
import sys

import pytest
from numba import config

from overfly.shared.kernels.jit import kernel
from overfly.shared.kernels.jit.cache import on_first_miss

SOURCE = """
from overfly.shared.kernels.jit import kernel
@kernel
def times(x):
    return x * FACTOR
FACTOR = 2
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Imports the module anew and calls its kernel: gives the answer, and whether it had to be compiled."""
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    (tmp_path / "sums.py").write_text(SOURCE)

    def run():
        spec = importlib.util.spec_from_file_location("sums", tmp_path / "sums.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "sums", module)
        spec.loader.exec_module(module)
        return module.times(21), bool(module.times.stats.cache_misses)

    return run


@pytest.mark.parametrize(
    "spoil",
    [lambda data: b"", lambda data: data[:-40], lambda data: data[:900] + bytes(200) + data[1100:]],
    ids=["empty", "cut", "zeroed"],
)
def test_a_spoilt_file_is_compiled_again_and_mended(start, tmp_path, spoil):
    assert [start(), start()] == [(42, True), (42, False)]
    (stored,) = tmp_path.glob("__pycache__/*.nbc")
    stored.write_bytes(spoil(stored.read_bytes()))
    assert [start(), start()] == [(42, True), (42, False)]


def test_a_change_anywhere_in_the_file_is_noticed(start, tmp_path):
    start()
    (tmp_path / "sums.py").write_text(SOURCE.replace("= 2", "= 3"))
    assert start() == (63, True)


OTHER = """
from overfly.shared.kernels.jit import intrinsic, kernel
FACTOR = 2
@kernel
def double(x):
    return x * 2
@intrinsic
def shifted(_, x):
    return x(x), lambda context, builder, _, args: builder.shl(args[0], args[0].type(1))
"""


@pytest.mark.parametrize(
    ("answer", "old", "new"),
    [
        ("x * FACTOR", "= 2", "= 4"),
        ("x * other.FACTOR", "= 2", "= 4"),
        ("double(x)", "* 2", "* 4"),
        ("other.shifted(x)", "type(1)", "type(2)"),
    ],
)
def test_a_change_in_another_file_is_noticed(start, tmp_path, monkeypatch, answer, old, new):
    monkeypatch.syspath_prepend(tmp_path)
    source = SOURCE.replace("x * FACTOR\nFACTOR = 2", answer)
    (tmp_path / "sums.py").write_text("import other\nfrom other import FACTOR, double" + source)
    results = []
    for text in (OTHER, OTHER, OTHER.replace(old, new)):
        (tmp_path / "other.py").write_text(text)
        results.append(start())
        del sys.modules["other"]
    assert results == [(42, True), (42, False), (84, True)]


def test_a_kernel_that_came_from_the_cache_can_be_called_by_another(start):
    assert [start(), start()] == [(42, True), (42, False)]
    times = sys.modules["sums"].times
    assert kernel(lambda x: times(x) + 1)(21) == 43


def test_it_falls_back_to_the_home_and_then_to_no_cache(start, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # unlike a mode, this stops root too
    assert [start(), start()] == [(42, True), (42, False)]
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    with on_first_miss(lambda: pytest.fail("nothing could be kept")):
        assert [start(), start()] == [(42, True), (42, True)]


def test_another_may_fill_the_cache_first(start):
    with on_first_miss(start):
        assert start() == (42, False)
