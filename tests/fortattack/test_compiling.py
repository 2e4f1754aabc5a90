import io
import sys
from types import SimpleNamespace

import pytest
from numba import njit
from numba.core.errors import TypingError

import fortattack.utils.compiling  # noqa: F401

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
