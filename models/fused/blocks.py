"""The kernels chained into the two halves of `TeamNetwork`, for autograd.

`Look` goes from geometry to hidden states, and `Decide` from those to outputs. Each takes its layers' weights and
biases in order. Gradients of ReLU outputs may be zeroed where the output is zero, as nothing flows on from there.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from models.fused.attention import attend, attend_backward
from models.fused.dense import ROW_STEP, dense, input_gradient, weight_gradients
from models.fused.features import gather, list_agents, list_pairs, scatter, survey
from models.fused.simd import LANES
from models.network import Inputs


@dataclass
class Pairs:
    others: int  # the size of the other's team
    features: np.ndarray  # [P, 16]
    owners: np.ndarray  # [P]: the agent's row
    targets: np.ndarray  # [P]: the other's slot
    weights: np.ndarray = field(init=False)  # [H, P], once `Look` has run


class Living:
    """The living, in the slots `only` (bool [N]) if given, as R rows with their pairs: opponents, then teammates."""

    def __init__(self, inputs: Inputs, only: Tensor | None = None) -> None:
        alive, own, opponents, time_left = _checked(inputs)
        self.shape = inputs["alive"].shape
        self.index = np.flatnonzero(alive if only is None else alive & only.numpy().reshape(self.shape[1]))
        self._games, self._slots = who = np.divmod(self.index, self.shape[1])
        team, rivals = survey(own), survey(opponents)
        self.features = list_agents(*who, team, rivals, time_left)
        self.pairs = [Pairs(side[0].shape[1], *list_pairs(*who, team, side, side is team)) for side in (rivals, team)]

    def attention(self, pairs: Pairs) -> Tensor:
        """[B, H, N, others]"""
        grid = np.zeros((self.shape[0], len(pairs.weights), self.shape[1], pairs.others), np.float32)
        grid[self._games[pairs.owners], :, self._slots[pairs.owners], pairs.targets] = pairs.weights.T
        return torch.from_numpy(grid)

    def unpack(self, rows: Tensor) -> Tensor:
        """[R, C] -> [B, N, C]"""
        grid = rows.new_zeros(self.shape.numel(), rows.shape[1])
        return grid.index_copy(0, torch.from_numpy(self.index), rows[: len(self.index)]).unflatten(0, self.shape)

    def pack(self, grid: Tensor) -> Tensor:
        """[B, N, C] -> [R, C]"""
        rows = grid.flatten(0, 1)[torch.from_numpy(self.index)]
        return torch.nn.functional.pad(rows, (0, 0, 0, -len(rows) % ROW_STEP))


class Look(torch.autograd.Function):
    """Layers: the encoder; query and key for opponents; the same for teammates; the mixing layer."""

    @staticmethod
    def forward(ctx: Any, living: Living, *parameters: Tensor) -> Tensor:
        encoder, *attending, mix = _layers(parameters)
        own = dense(living.features, *encoder, True)
        joined = np.zeros((len(own), mix[0].shape[1]), np.float32)
        joined[:, : own.shape[1]] = own
        ctx.attended, first = [], own.shape[1]
        for pairs, query, key in zip(living.pairs, attending[::2], attending[1::2], strict=True):
            call = dense(own, *query, False), dense(pairs.features, *key, True), pairs.owners, joined, first
            pairs.weights = attend(*call)
            ctx.attended.append((pairs, query[0], call))
            first += len(key[0])
        hidden = dense(joined, *mix, True)
        ctx.saved = living.features, own, joined, mix[0], hidden
        return torch.from_numpy(hidden)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        features, own, joined, mix_weight, hidden = ctx.saved
        d_hidden = _array(d_outputs[0]) * (hidden > 0)
        d_joined = input_gradient(joined, mix_weight, d_hidden)
        d_own, d_attending = d_joined[:, : own.shape[1]].copy(), []
        for pairs, query_weight, call in ctx.attended:
            d_queries, d_keys = attend_backward(*call, pairs.weights, d_joined)
            d_attending += [*weight_gradients(own, d_queries), *weight_gradients(pairs.features, d_keys)]
            d_own += input_gradient(own, query_weight, d_queries)
        gradients = *weight_gradients(features, d_own), *d_attending, *weight_gradients(joined, d_hidden)
        return None, *map(torch.from_numpy, gradients)


class Decide(torch.autograd.Function):
    """Layers: the last hidden one, and the head. Gives [outputs, B, N], with zeros for the dead."""

    @staticmethod
    def forward(ctx: Any, living: Living, hidden: Tensor, *parameters: Tensor) -> Tensor:
        last, head = _layers(parameters)
        ctx.outputs = len(head[1])
        head_weight, head_bias = (_padded(array, LANES) for array in head)
        inputs = _array(hidden)
        top = dense(inputs, *last, True)
        ctx.saved = living.index, inputs, last[0], top, head_weight
        grid = np.zeros((ctx.outputs, *living.shape), np.float32)
        scatter(dense(top, head_weight, head_bias, False), living.index, grid.reshape(ctx.outputs, -1))
        return torch.from_numpy(grid)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        index, inputs, last_weight, top, head_weight = ctx.saved
        d_rows = np.zeros((len(top), len(head_weight)), np.float32)
        gather(d_rows, index, _array(d_outputs[0]).reshape(ctx.outputs, -1))
        d_top = input_gradient(top, head_weight, d_rows)
        d_head = (gradient[: ctx.outputs] for gradient in weight_gradients(top, d_rows))
        gradients = input_gradient(inputs, last_weight, d_top), *weight_gradients(inputs, d_top), *d_head
        return None, *map(torch.from_numpy, gradients)


def _checked(inputs: Inputs) -> tuple[np.ndarray, ...]:
    """The kernels check no bounds, so inputs that do not fit together must stop here."""
    alive = inputs["alive"].numpy()
    own, opponents, time_left = (_array(inputs[key]) for key in ("own", "opponents", "time_left"))
    if any(rows.shape[2:] != (6,) or time_left.shape != rows.shape[:1] for rows in (own, opponents)):
        shapes = f"{own.shape}, {opponents.shape} and {time_left.shape}"
        raise ValueError(f"own, opponents and time_left must have shapes [B, N, 6], [B, M, 6] and [B], not {shapes}")
    if not np.array_equal(alive, own[..., 0] != 0):
        raise ValueError("alive must be [B, N], and true exactly where the first column of own is not zero")
    return alive, own, opponents, time_left


def _array(tensor: Tensor) -> np.ndarray:
    """As the kernels read it: contiguous float32."""
    return np.asarray(tensor.numpy(force=True), np.float32, order="C")


def _layers(parameters: tuple[Tensor, ...]) -> list[tuple[np.ndarray, np.ndarray]]:
    arrays = [_array(parameter) for parameter in parameters]
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def _padded(array: np.ndarray, step: int) -> np.ndarray:
    return np.concatenate([array, np.zeros((-len(array) % step, *array.shape[1:]), array.dtype)])
