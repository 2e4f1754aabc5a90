"""Turns a state into what `torch.load(weights_only=True)` reads, and back.

One value that torch refuses, in a plug-in's state, would make the whole checkpoint unreadable. So a value that torch
cannot read is stored as {"encoded": KIND, "value": ...}, and one that we cannot store is refused on saving.
"""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from fortattack.utils.plugins import PluginError

_ARRAY, _KIND = "numpy", "encoded"
_AS_THEY_ARE = type(None), bool, float, complex, str, torch.device, torch.dtype
_LONGEST_INT = 2000  # bits: pickle writes a longer one with an instruction that torch does not read

_DECODERS: dict[str, Callable[[Any], Any]] = {
    "int": lambda text: int(text, 16),
    "bytes": lambda text: text.encode("latin-1"),
    "bytearray": lambda text: bytearray(text, "latin-1"),
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
    "array": lambda content: np.load(io.BytesIO(content), allow_pickle=False),
}


def encode(state: Any) -> Any:
    """A tensor that appears twice is copied once, and so stored once."""
    return _encode(state, {})


def decode(value: Any) -> Any:
    if isinstance(value, dict):
        if isinstance(value.get(_ARRAY), torch.Tensor):
            return value[_ARRAY].numpy()
        if value.keys() == {_KIND, "value"}:
            return _DECODERS[value[_KIND]](decode(value["value"]))
        return {key: decode(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(decode, value))
    return value


def _encode(value: Any, copies: dict[int, torch.Tensor]) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    kind = type(value)
    if kind in _AS_THEY_ARE:
        return value
    if kind is int:
        return value if value.bit_length() <= _LONGEST_INT else {_KIND: "int", "value": hex(value)}
    if kind in (bytes, bytearray):
        return {_KIND: kind.__name__, "value": value.decode("latin-1")}
    if kind in (set, frozenset):
        return {_KIND: kind.__name__, "value": [_encode(item, copies) for item in value]}
    if isinstance(value, list):
        return [_encode(item, copies) for item in value]
    if isinstance(value, tuple):
        return tuple(_encode(item, copies) for item in value)
    if isinstance(value, dict):
        return _encode_dict(value, copies)
    if isinstance(value, torch.Tensor):
        return copies.setdefault(id(value), value.detach().to("cpu", copy=True))
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return _encode_array(value)
    cure = "a state_dict may hold only numbers, text, bytes, lists, sets, dicts, arrays and tensors"
    raise PluginError(f"a checkpoint cannot keep a {kind.__name__}, such as {value!r:.60}: {cure}")


def _encode_dict(value: dict[Any, Any], copies: dict[int, torch.Tensor]) -> dict[Any, Any]:
    """As a list of pairs, if a key is not simple or could be taken for one of our marks."""
    pairs = [(_encode(key, copies), _encode(item, copies)) for key, item in value.items()]
    if all(isinstance(key, str | int) and key not in (_ARRAY, _KIND) for key, _ in pairs):
        return dict(pairs)
    return {_KIND: "dict", "value": pairs}


def _encode_array(array: np.ndarray) -> dict[str, Any]:
    try:
        return {_ARRAY: torch.from_numpy(array.copy())}
    except (TypeError, ValueError):  # text, records, dates or another byte order
        np.save(content := io.BytesIO(), array, allow_pickle=False)
        return {_KIND: "array", "value": encode(content.getvalue())}
