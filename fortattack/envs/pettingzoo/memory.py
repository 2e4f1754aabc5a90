"""Arrays that several processes share. The memory has no name on any disk, so it goes when they do."""

import math
import mmap
import os
import sys
import tempfile
import uuid
from typing import Any

import numpy as np

from fortattack.envs.pettingzoo.layout import Fields

Arrays = dict[Any, np.ndarray]
Handle = int | str  # a file descriptor for workers to inherit, or on Windows a tag
_CACHE_LINE = 64


def new_handle() -> Handle:
    """Memory with no size yet: only the workers can tell how much the game needs."""
    if sys.platform == "win32":
        return f"fortattack-{uuid.uuid4().hex}"
    if hasattr(os, "memfd_create"):  # unlike /dev/shm, this is not capped at 64 MB in a container
        return os.memfd_create("fortattack")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def attach(handle: Handle, fields: Fields) -> Arrays:
    """The same `fields` give every process the same arrays, which start as zeros and outlast the handle."""
    offsets, size = {}, 0
    for name, (shape, dtype) in fields.items():
        offsets[name] = size
        size += math.ceil(math.prod(shape) * np.dtype(dtype).itemsize / _CACHE_LINE) * _CACHE_LINE
    if sys.platform == "win32":
        block = mmap.mmap(-1, size, tagname=str(handle))
    else:
        if os.fstat(int(handle)).st_size < size:
            os.ftruncate(int(handle), size)
        block = mmap.mmap(int(handle), size)
    return {name: np.ndarray(shape, dtype, block, offsets[name]) for name, (shape, dtype) in fields.items()}


def release(handle: Handle) -> None:
    if isinstance(handle, int):
        os.close(handle)
