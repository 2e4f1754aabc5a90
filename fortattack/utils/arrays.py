"""Checks on the arrays that users' code returns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fortattack.utils.plugins import PluginError

_KINDS = {"b": ("b", "bool"), "i": ("iu", "whole numbers"), "f": ("biuf", "numbers")}


def checked(value: Any, shape: Sequence[int], kind: str, what: str) -> np.ndarray:
    """`value` as a finite array of this shape and of a `kind` "b", "i" or "f". `what` names it and who gave it."""
    kinds, words = _KINDS[kind]
    array = np.asarray(value if hasattr(value, "__array__") else None)
    if array.shape != tuple(shape) or array.dtype.kind not in kinds:
        found = f"{array.dtype} {list(array.shape)}" if hasattr(value, "__array__") else f"a {type(value).__name__}"
        raise PluginError(f"{what} is {found}: expected an array of {words} with shape {list(shape)}")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise PluginError(f"{what} holds NaN or infinity: expected finite numbers")
    return array
