"""The agents of a batch of games as one list of rows, and what each row sees. In plain PyTorch: the reference.

Shapes: B games, N agents, M others, R rows, H heads, F pair features, K key width.
"""

import torch
from torch import Tensor

from models.geometry import own_features, pair_features, poses, stacked
from models.network import Inputs


def masked_softmax(scores: Tensor, visible: Tensor) -> Tensor:
    """Weights over the last axis, zero for the hidden, and all zero where nobody is visible."""
    return scores.masked_fill(~visible, torch.finfo(scores.dtype).min).softmax(-1) * visible


def visible_teammates(alive: Tensor) -> Tensor:
    """bool [B, N] -> [B, N, N]: the living see the living, but not themselves."""
    return alive[:, :, None] & alive[:, None] & ~torch.eye(alive.shape[1], dtype=torch.bool, device=alive.device)


class Scene:
    """Every agent is a row, dead or not, so no shape depends on the data and a GPU never has to wait."""

    def __init__(self, inputs: Inputs, wanted: Tensor) -> None:
        self._wanted = wanted
        alive, opposing = inputs["alive"], inputs["opponents"][..., 0] != 0
        self._poses = poses(torch.where(alive[..., None], inputs["own"], 0))
        self._opponent_poses = poses(torch.where(opposing[..., None], inputs["opponents"], 0))
        self._teammates, self._opponents = visible_teammates(alive), alive[:, :, None] & opposing[:, None]
        self._time_left = inputs["time_left"][:, None]

    def own_features(self) -> Tensor:
        """[R, 12]"""
        counts = (visible.sum(-1).to(self._poses.dtype) for visible in (self._teammates, self._opponents))
        return self.pack(stacked(own_features(self._poses.unbind(-1), self._time_left, *counts)))

    def attend(self, queries: Tensor, projection: Tensor, teammates: bool) -> tuple[Tensor, Tensor]:
        """Queries [R, H, K] and a projection [H, F + 1, K] -> messages [R, H, K] and weights [R, H, M].

        A pair's key, which is its value too, is relu(features · projection + bias).
        """
        others, visible = (self._poses, self._teammates) if teammates else (self._opponent_poses, self._opponents)
        pairs = self.pack(stacked(pair_features(self._poses[:, :, None].unbind(-1), others[:, None].unbind(-1))))
        keys = (torch.einsum("rmf,hfk->rhmk", pairs, projection[:, :-1]) + projection[:, -1:]).relu()
        weights = masked_softmax((keys * queries[:, :, None]).sum(-1), self.pack(visible)[:, None])
        return (weights[..., None] * keys).sum(2), weights

    def pack(self, grid: Tensor) -> Tensor:
        """[B, N, ...] -> [R, ...]"""
        return grid.flatten(0, 1)

    def unpack(self, rows: Tensor) -> Tensor:
        """[R, C] -> [B, N, C], zero for the agents that are not wanted."""
        return rows.unflatten(0, self._wanted.shape) * self._wanted[..., None]
