import io
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numba import config, njit
from numba.core.codegen import JITCPUCodegen
from numba.core.errors import TypingError

from fortattack.utils.compiling import cached_njit

ANNOUNCED = "Compiling the kernel outer, once for this machine...\n"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def no_notebook(monkeypatch):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)


def new_kernel(module="fortattack.game.kernel"):
    """One that is yet to compile, and that calls another."""

    def inner(x):
        return x + 1

    def outer(x):
        return called(x)

    inner.__module__ = outer.__module__ = module
    called = njit(inner)
    return njit(outer)


def test_a_terminal_is_told_once_of_each_outermost_kernel_even_after_a_failure(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    kernel = new_kernel()
    with pytest.raises(TypingError):
        kernel(None)
    assert (kernel(1), kernel(2), terminal.getvalue()) == (2, 3, 2 * ANNOUNCED)


@pytest.mark.parametrize(("place", "expected"), [("notebook", ANNOUNCED), ("log", "")])
def test_a_notebook_is_told_and_a_log_is_not(place, expected, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", SimpleNamespace())
    assert (new_kernel()(1), stream.getvalue()) == (2, expected)


def test_a_users_own_kernels_compile_in_silence(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    assert (new_kernel("mine")(1), terminal.getvalue()) == (2, "")


@pytest.mark.parametrize("stream", [None, SimpleNamespace(write=len, flush=lambda: None)], ids=["none", "logger"])
def test_kernels_compile_whatever_stands_in_for_standard_error(stream, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream)
    assert new_kernel()(1) == 2


def first_item(array):
    return array[0]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def loads_from_cache(array):
    """Whether a kernel that is new to this process finds its code on disk. Either way it must be right."""
    kernel = cached_njit()(first_item)
    assert kernel(array) == array[0]
    return bool(kernel.stats.cache_hits)


def test_each_kind_of_processor_has_its_own_cache_files(cache, monkeypatch):
    for features in ("+avx512f", "+avx2"):
        monkeypatch.setattr(JITCPUCodegen, "magic_tuple", lambda _, features=features: ("x86_64", "any", features))
        assert [loads_from_cache(np.ones(2)), loads_from_cache(np.ones(2))] == [False, True]
    assert len(list(cache.rglob("*.nbi"))) == len(list(cache.rglob("*.1.nbc"))) == 2


def test_code_that_a_racing_process_left_under_our_index_is_not_loaded(cache):
    assert not loads_from_cache(np.full(2, 1.5))
    (index,) = cache.rglob("*.nbi")
    ours = index.read_bytes()
    index.unlink()  # the other process saw no index either, and so takes the same number
    assert not loads_from_cache(np.full(2, 7))
    index.write_bytes(ours)
    assert [loads_from_cache(np.full(2, 1.5)), loads_from_cache(np.full(2, 1.5))] == [False, True]
