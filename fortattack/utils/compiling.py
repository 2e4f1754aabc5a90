"""Numba's `njit`, with its cache wherever there is room for one."""

import warnings
from collections.abc import Callable
from typing import Any

from numba import njit


def cached_njit(**options: Any) -> Any:
    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # neither the install nor the home folder can be written to, as in a cluster's container
            warnings.warn("kernels compile at each start: set NUMBA_CACHE_DIR to a folder to keep them", stacklevel=1)
            return njit(**options)(function)

    return compiled
