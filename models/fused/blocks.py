"""The kernels of `TeamNetwork`, dressed for autograd."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from models.fused import passes
from models.fused.dense import ROW_STEP
from models.fused.features import list_living
from models.network import Inputs


class Living:
    """The living, in the slots `only` (bool [N]) if given, as R rows with their pairs: opponents, then teammates."""

    def __init__(self, inputs: Inputs, only: Tensor | None = None) -> None:
        alive, own, opponents, time_left = _checked(inputs)
        self.shape, self._others = inputs["alive"].shape, (opponents.shape[1], own.shape[1])
        wanted = np.ones(self.shape[1], bool) if only is None else only.numpy().reshape(self.shape[1])
        sight = _sight(inputs, "sees_opponents", opponents.shape[1]), _sight(inputs, "sees_team", own.shape[1])
        self.index, self.features, self.pairs = list_living(own, opponents, time_left, alive, wanted, sight)
        self.weights: list[np.ndarray] = []  # [H, P] for each list of pairs, once `Look` has run

    def attention(self) -> list[Tensor]:
        """[B, H, N, others] on opponents, and on teammates."""
        grids = []
        for (_, owners, targets), weights, others in zip(self.pairs, self.weights, self._others, strict=True):
            games, slots = np.divmod(self.index[owners], self.shape[1])
            grids.append(np.zeros((self.shape[0], len(weights), self.shape[1], others), np.float32))
            grids[-1][games, :, slots, targets] = weights.T
        return list(map(torch.from_numpy, grids))

    def unpack(self, rows: Tensor) -> Tensor:
        """[R, C] -> [B, N, C]"""
        grid = rows.new_zeros(self.shape.numel(), rows.shape[1])
        return grid.index_copy(0, torch.from_numpy(self.index), rows[: len(self.index)]).unflatten(0, self.shape)

    def pack(self, grid: Tensor) -> Tensor:
        """[B, N, C] -> [R, C]"""
        rows = grid.flatten(0, 1)[torch.from_numpy(self.index)]
        return torch.nn.functional.pad(rows, (0, 0, 0, -len(rows) % ROW_STEP))


class Look(torch.autograd.Function):
    """`passes.look`, given each layer's weight and bias in turn."""

    @staticmethod
    def forward(ctx: Any, living: Living, *parameters: Tensor) -> Tensor:
        ctx.inputs = living.features, living.pairs, _layers(parameters)
        hidden, ctx.saved = passes.look(*ctx.inputs)
        living.weights = [weights for weights, *_ in ctx.saved[-1]]
        return torch.from_numpy(hidden)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        gradients = passes.look_backward(*ctx.inputs, ctx.saved, _array(d_outputs[0]))
        return None, *(torch.from_numpy(gradient) for layer in gradients for gradient in layer)


class Decide(torch.autograd.Function):
    """`passes.decide`, given each layer's weight and bias in turn. Gives [outputs, B, N], with zeros for the dead."""

    @staticmethod
    def forward(ctx: Any, living: Living, hidden: Tensor, *parameters: Tensor) -> Tensor:
        grid, ctx.saved = passes.decide(_array(hidden), _layers(parameters), living.index, living.shape.numel())
        return torch.from_numpy(grid.reshape(len(grid), *living.shape))

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        d_grid = _array(d_outputs[0])
        d_hidden, d_last, d_head = passes.decide_backward(ctx.saved, d_grid.reshape(len(d_grid), -1))
        return None, *map(torch.from_numpy, (d_hidden, *d_last, *(gradient[: len(d_grid)] for gradient in d_head)))


def _checked(inputs: Inputs) -> tuple[np.ndarray, ...]:
    """The kernels check no bounds, so inputs that do not fit together must stop here."""
    alive = np.ascontiguousarray(inputs["alive"].numpy())
    own, opponents, time_left = (_array(inputs[key]) for key in ("own", "opponents", "time_left"))
    if any(rows.shape[2:] != (6,) or time_left.shape != rows.shape[:1] for rows in (own, opponents)):
        shapes = f"{own.shape}, {opponents.shape} and {time_left.shape}"
        raise ValueError(f"own, opponents and time_left must have shapes [B, N, 6], [B, M, 6] and [B], not {shapes}")
    if alive.shape != own.shape[:2]:
        raise ValueError(f"alive must have shape [B, N], not {alive.shape}")
    return alive, own, opponents, time_left


def _sight(inputs: Inputs, key: str, others: int) -> np.ndarray:
    """The mask [B, N, others] under `key`, or an empty one."""
    if key not in inputs:
        return np.ones((0, 0, 0), bool)
    if inputs[key].shape != (*inputs["alive"].shape, others):
        raise ValueError(f"{key} must have shape [B, N, {others}], not {tuple(inputs[key].shape)}")
    return np.array(inputs[key].numpy(), bool, order="C")


def _array(tensor: Tensor) -> np.ndarray:
    """As the kernels read it: contiguous float32."""
    return np.asarray(tensor.numpy(force=True), np.float32, order="C")


def _layers(parameters: tuple[Tensor, ...]) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    arrays = [_array(parameter) for parameter in parameters]
    return tuple(zip(arrays[::2], arrays[1::2], strict=True))
