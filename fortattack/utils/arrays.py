"""Checks on the arrays that users' code returns, and quick sums over a team."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fortattack.utils.plugins import PluginError

_KINDS = {"b": ("biu", "bool"), "i": ("iu", "whole numbers"), "f": ("biuf", "numbers")}


def checked(value: Any, shape: Sequence[int], kind: str, what: str) -> np.ndarray:
    """`value` as a finite array of this shape and of a `kind` "b", "i" or "f". `what` names it and who gave it."""
    kinds, words = _KINDS[kind]
    array = np.asarray(value if hasattr(value, "__array__") else None)
    if array.shape != tuple(shape) or array.dtype.kind not in kinds:
        raise PluginError(f"{what} is {described(value)}: expected an array of {words} with shape {list(shape)}")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise PluginError(f"{what} holds NaN or infinity: expected finite numbers")
    return array


def described(value: Any) -> str:
    """Such as "float32 [4, 3]" or "a list"."""
    if hasattr(value, "__array__"):
        return f"{np.asarray(value).dtype} {list(np.shape(value))}"
    return f"a {type(value).__name__}"


def plain_copy(value: Any, what: str) -> Any:
    """A deep copy of a value that a checkpoint can hold. `what` names it and who gave it."""
    if isinstance(value, Mapping):
        return {plain_copy(key, what): plain_copy(item, what) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(plain_copy(item, what) for item in value)
    if type(value) in (set, frozenset):
        return type(value)(plain_copy(item, what) for item in value)
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return value.copy()
    if type(value) is bytearray:
        return value.copy()
    if value is not None and type(value) not in (bool, int, float, complex, str, bytes):
        raise PluginError(f"{what} holds {described(value)}: expected arrays of numbers, numbers, text, lists or dicts")
    return value


def team_sum(array: np.ndarray) -> np.ndarray:
    """Over the last axis, and for bools whether any is true. NumPy's own are five times slower along one so short."""
    return np.einsum("...n->...", array)
