"""Keeping what was worked out from a network for as long as it holds."""

from collections.abc import Callable
from itertools import chain
from typing import Any, Generic, TypeVar

from torch import Tensor, nn

Value = TypeVar("Value")
HOOKS = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"  # a module's tables of them


class Watch(Generic[Value]):
    """A value that is worked out again once a layer is replaced or hooked, or a weight is moved. A copy starts anew.

    Asking takes microseconds, where a walk over the modules would take as long as a small forward pass.
    """

    def __init__(self) -> None:
        self._known: Any = None

    def __reduce__(self) -> tuple:
        return Watch, ()

    def get(self, modules: tuple[nn.Module, ...], work_out: Callable[[], Value]) -> Value:
        if self._known is None or self._known[0] != _state(modules, *self._known[1]):
            every = [each for module in modules for each in module.modules()]
            names = "_modules", "_parameters", "_buffers", *HOOKS
            tables = [vars(each)[name] for each in every for name in names]
            tensors = [tensor for module in modules for tensor in (*module.parameters(), *module.buffers())]
            watched = tables, tensors, [*map(vars, every)]
            # The modules are kept too, so that no other object can take over an id.
            self._known = _state(modules, *watched), watched, work_out(), every
        return self._known[2]


def _state(modules: tuple[nn.Module, ...], tables: list[dict], tensors: list[Tensor], attributes: list[dict]) -> list:
    held = chain(modules, *map(dict.values, filter(None, tables)))
    hooked = [bool(tensor._backward_hooks) for tensor in tensors]
    return [*map(id, held), *map(Tensor.data_ptr, tensors), *map(len, attributes), *hooked]
