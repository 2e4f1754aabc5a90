"""The global random generators, of which each copy of a game gets its own."""

import ctypes
import random
import sys
from typing import Any

import numpy as np
from numpy.random.mtrand import set_bit_generator

_TWISTER = ctypes.c_uint32 * 625  # a Mersenne Twister's position and its 624 words


class GlobalGenerators:
    """Many games draw from `random`, `np.random` or torch. Within this context those are one copy's alone, so that
    nothing depends on which other copies share its worker.
    """

    def __init__(self, seed: list[int]) -> None:
        self._numpy = np.random.MT19937(seed)
        self._seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
        fresh = random.Random(self._seed)
        self._python: tuple[bytes, float | None] = bytes(_twister_of(fresh)), None
        self._torch: Any = None

    def __enter__(self) -> None:
        set_bit_generator(self._numpy)
        _PYTHON_TWISTER[:], _PYTHON.gauss_next = self._python
        if generator := _torch_generator():
            generator.manual_seed(self._seed) if self._torch is None else generator.set_state(self._torch)

    def __exit__(self, *error: object) -> None:
        self._python = bytes(_PYTHON_TWISTER), _PYTHON.gauss_next
        if generator := _torch_generator():
            self._torch = generator.get_state()


def _torch_generator() -> Any:
    """None, unless the game has imported torch."""
    return getattr(sys.modules.get("torch"), "default_generator", None)


def _twister_of(generator: random.Random) -> memoryview:
    """Its state, in place: CPython keeps that straight after the object's header. Valid while `generator` lives.

    `getstate` and `setstate` go through 625 Python integers, which adds an eighth to each step of a small game.
    """
    twister, (*words, position) = _TWISTER.from_address(id(generator) + object.__basicsize__), generator.getstate()[1]
    if twister[:] != [position, *words]:
        raise RuntimeError("this Python keeps the state of `random` elsewhere than CPython 3.11 does: use CPython")
    return memoryview(twister).cast("B")


_PYTHON: Any = random._inst  # the generator behind the module's functions
_PYTHON_TWISTER = _twister_of(_PYTHON)
