"""Numba's `njit`, with a cache that machines can share, and a message while a kernel compiles."""

import hashlib
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numba
from numba.core import caching, event


def cached_njit(**options: Any) -> Any:
    """Like `njit(cache=True)`, but each kind of processor has its own cache files."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            kernel: Any = numba.njit(cache=True, **options)(function)
        except RuntimeError:  # neither the install nor the home folder can be written to, as in a cluster's container
            warnings.warn("kernels compile at each start: set NUMBA_CACHE_DIR to a folder to keep them", stacklevel=1)
            return numba.njit(**options)(function)
        if kernel is not function:  # it is, under NUMBA_DISABLE_JIT
            cache = kernel._cache
            name = f"{cache._impl.filename_base}.{_target_digest(kernel)}"
            cache._cache_file = _CheckedCacheFile(cache.cache_path, name, cache._cache_file._source_stamp)
        return kernel

    return decorate


def _target_digest(kernel: Any) -> str:
    """A short name for the system, the processor and its features, and the compiler."""
    target = *kernel.targetctx.codegen().magic_tuple(), numba.__version__
    return hashlib.sha256(repr(target).encode()).hexdigest()[:10]


class _CheckedCacheFile(caching.IndexDataCacheFile):
    """Stores with the code what it was compiled for, and loads it only for that.

    Numba's index maps a signature and a processor to a numbered file, and takes the first free number with no lock.
    So of two processes that compile at once, one may write the index and the other the file that it points to.
    """

    def save(self, key: Any, data: Any) -> None:
        super().save(key, ((self._source_stamp, key), data))

    def load(self, key: Any) -> Any:
        compiled_for, data = super().load(key) or (None, None)
        return data if compiled_for == (self._source_stamp, key) else None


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
