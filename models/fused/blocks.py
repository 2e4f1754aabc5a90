"""The kernels of `EntityNetwork` as functions that autograd can differentiate, and the flat lists that they read."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from models.fused import passes
from models.fused.dense import ROW_STEP
from models.fused.simd import LANES

# The P rows that agents see on one side: their features [P, size], whose each one is [P], and which of its rows [P].
Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]


class Look(torch.autograd.Function):
    """`passes.look`, given each layer's weight and bias in turn. It adds each side's weights [H, P] to `attention`."""

    @staticmethod
    def forward(ctx: Any, features: np.ndarray, pairs: tuple[Pairs, ...], attention: list, *layers: Tensor) -> Tensor:
        ctx.inputs = features, pairs, _layers(layers)
        hidden, ctx.saved = passes.look(*ctx.inputs)
        attention += [weights for weights, *_ in ctx.saved[-1]]
        return torch.from_numpy(hidden)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        gradients = passes.look_backward(*ctx.inputs, ctx.saved, as_array(d_outputs[0]))
        return None, None, None, *(torch.from_numpy(gradient) for layer in gradients for gradient in layer)


class Decide(torch.autograd.Function):
    """`passes.decide`, given each layer's weight and bias in turn. Gives [outputs, *shape], zero outside `index`."""

    @staticmethod
    def forward(ctx: Any, index: np.ndarray, shape: torch.Size, hidden: Tensor, *layers: Tensor) -> Tensor:
        grid, ctx.saved = passes.decide(as_array(hidden), _layers(layers), index, shape.numel())
        return torch.from_numpy(grid.reshape(len(grid), *shape))

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        d_grid = as_array(d_outputs[0].flatten(1))
        d_hidden, d_last, d_head = passes.decide_backward(ctx.saved, d_grid)
        return None, None, *map(torch.from_numpy, (d_hidden, *d_last, *(each[: len(d_grid)] for each in d_head)))


def listed(rows: Tensor | None = None, visible: Tensor | None = None) -> Pairs:
    """Those of R agents' rows [R, K, size] that are `visible` [R, K]. With no rows, an empty list."""
    if rows is None or visible is None:
        return np.zeros((0, LANES), np.float32), np.zeros(0, np.uint32), np.zeros(0, np.uint32)
    places = np.flatnonzero(visible.numpy())
    owners, targets = np.divmod(places.astype(np.uint32), np.uint32(max(visible.shape[1], 1)))
    return padded(rows.flatten(0, 1).index_select(0, torch.from_numpy(places))), owners, targets


def padded(rows: Tensor) -> np.ndarray:
    """[R, size], with zeros up to the whole tiles that the kernels take."""
    return as_array(torch.nn.functional.pad(rows, (0, -rows.shape[1] % LANES, 0, -len(rows) % ROW_STEP)))


def as_array(tensor: Tensor) -> np.ndarray:
    """As the kernels read it: contiguous float32."""
    return np.asarray(tensor.numpy(force=True), np.float32, order="C")


def _layers(parameters: tuple[Tensor, ...]) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    arrays = [as_array(parameter) for parameter in parameters]
    return tuple(zip(arrays[::2], arrays[1::2], strict=True))
