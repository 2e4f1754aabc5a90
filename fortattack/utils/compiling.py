"""Numba's `njit`, with its cache wherever there is room for one, and a word to whoever waits for it."""

import sys
import warnings
from collections.abc import Callable
from typing import Any

from numba import njit
from numba.core import event


def cached_njit(**options: Any) -> Any:
    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # neither the install nor the home folder can be written to, as in a cluster's container
            warnings.warn("kernels compile at each start: set NUMBA_CACHE_DIR to a folder to keep them", stacklevel=1)
            return njit(**options)(function)

    return compiled


class _Announcer(event.Listener):
    """In a terminal or a notebook, names each of our kernels as it begins to compile, but not those that it calls."""

    depth = 0

    def on_start(self, event: Any) -> None:
        function, self.depth = event.data["dispatcher"].py_func, self.depth + 1
        is_ours = str(function.__module__).startswith(("fortattack.", "models.fused."))
        if self.depth == 1 and is_ours and _is_watched(sys.stderr):
            print(f"Compiling the kernel {function.__name__}, once for this machine...", file=sys.stderr, flush=True)

    def on_end(self, event: Any) -> None:
        self.depth -= 1


def _is_watched(stream: Any) -> bool:
    """A script may have put None in its place, or a logger that can only `write` and `flush`."""
    return stream is not None and ("ipykernel" in sys.modules or getattr(stream, "isatty", lambda: False)())


event.register("numba:compile", _Announcer())
