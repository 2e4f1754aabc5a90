"""Gives each copy of a game its own state of the global random generators."""

import random
import sys
from typing import Any

import numpy as np
from numpy.random.mtrand import set_bit_generator


class GlobalGenerators:
    """Many games draw from `random`, `np.random` or torch. Within this context those are one copy's alone, so that
    nothing depends on which other copies share its worker.
    """

    def __init__(self, seed: list[int]) -> None:
        self._seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
        self._numpy = np.random.MT19937(seed)
        self._python = random.Random(self._seed).getstate()
        self._torch: Any = None  # until the game imports torch

    def __enter__(self) -> None:
        set_bit_generator(self._numpy)
        random.setstate(self._python)
        if generator := _torch_generator():
            if self._torch is None:
                generator.manual_seed(self._seed)
            else:
                generator.set_state(self._torch)

    def __exit__(self, *error: object) -> None:
        self._python = random.getstate()
        if generator := _torch_generator():
            self._torch = generator.get_state()


def _torch_generator() -> Any:
    """None, unless the game has imported torch."""
    return getattr(sys.modules.get("torch"), "default_generator", None)
