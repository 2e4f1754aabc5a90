"""`Scene` for the CPU: only the living become rows, and attention runs in one compiled pass."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from models import kernels
from models.network import Inputs
from models.scene import Scene


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, projection: Tensor, pairs: tuple, others: int) -> tuple[Tensor, Tensor]:
        messages, weights = torch.empty(queries.shape), torch.zeros(*queries.shape[:2], others)
        kernels.attend(*pairs, *map(_array, (queries, projection, messages, weights)))
        ctx.pairs = pairs
        ctx.save_for_backward(queries, projection, messages, weights)
        ctx.mark_non_differentiable(weights)
        ctx.set_materialize_grads(False)
        return messages, weights

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, None, None]:
        saved = ctx.saved_tensors
        d_queries, d_projection = torch.zeros(saved[0].shape), torch.zeros(saved[1].shape)
        kernels.attend_backward(*ctx.pairs, *map(_array, (*saved, grads[0], d_queries, d_projection)))
        return d_queries, d_projection, None, None


class FusedScene(Scene):
    def __init__(self, inputs: Inputs, wanted: Tensor) -> None:
        self._wanted = wanted
        self._index = wanted.flatten().nonzero()[:, 0]
        self._who = wanted.nonzero().contiguous().numpy()
        self._team, self._opposing = kernels.survey(_array(inputs["own"])), kernels.survey(_array(inputs["opponents"]))
        self._time_left = inputs["time_left"]

    def own_features(self) -> Tensor:
        return torch.from_numpy(kernels.describe(self._who, self._team, self._opposing, _array(self._time_left)))

    def attend(self, queries: Tensor, projection: Tensor, teammates: bool) -> tuple[Tensor, Tensor]:
        others = self._team if teammates else self._opposing
        return _Attend.apply(queries, projection, (self._who, self._team[0], others, teammates), others[0].shape[1])

    def pack(self, grid: Tensor) -> Tensor:
        return grid.flatten(0, 1).index_select(0, self._index)

    def unpack(self, rows: Tensor) -> Tensor:
        # Channels lie first in memory: torch's softmax is ten times faster along a long stride than along 8 floats.
        channels = rows.shape[1]
        grid = rows.new_zeros(channels, self._wanted.numel()).scatter_(1, self._index.expand(channels, -1), rows.T)
        return grid.T.unflatten(0, self._wanted.shape)
