"""Attention layers in plain PyTorch. Shapes: B games, N agents, M others, H heads."""

import math

import torch
from torch import Tensor, nn

from models.geometry import FEATURES, pair_features, stacked
from models.network import Inputs, linear

KEY_WIDTH = 16


def masked_softmax(scores: Tensor, visible: Tensor) -> Tensor:
    """Weights over the last axis, zero for the hidden, and all zero where nobody is visible."""
    return scores.masked_fill(~visible, torch.finfo(scores.dtype).min).softmax(-1) * visible


def visible_teammates(inputs: Inputs) -> Tensor:
    """bool [B, N, N]: the living see the living, but not themselves."""
    alive = inputs["alive"]
    others = ~torch.eye(alive.shape[1], dtype=torch.bool, device=alive.device)
    return alive[:, :, None] & alive[:, None] & others & inputs.get("sees_team", True)


def visible_opponents(inputs: Inputs) -> Tensor:
    """bool [B, N, M], in FortAttack."""
    return inputs["alive"][:, :, None] & (inputs["opponents"][:, None, :, 0] != 0) & inputs.get("sees_opponents", True)


class PairAttention(nn.Module):
    """Attention whose keys, which are its values too, come from pairs of agents: it sees who can shoot whom."""

    def __init__(self, width: int, heads: int, generator: torch.Generator | None, features: int = FEATURES) -> None:
        super().__init__()
        self.query = linear(width, heads * KEY_WIDTH, generator, gain=0.5)
        self.key = linear(features, heads * KEY_WIDTH, generator)

    def forward(self, own: Tensor, poses: Tensor, others: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        """[B, N, width], poses [B, N, 7] and [B, M, 7], bool [B, N, M] -> [B, N, H · 16] and weights [B, H, N, M]"""
        pairs = stacked(pair_features(poses[:, :, None].unbind(-1), others[:, None].unbind(-1)))
        return self.over(own, pairs, visible)

    def over(self, own: Tensor, pairs: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        """The same, given the pairs' features [B, N, M, features]."""
        keys = self.key(pairs).relu().unflatten(-1, (-1, KEY_WIDTH)).transpose(2, 3)  # [B, N, H, M, 16]
        queries = self.query(own).unflatten(-1, (-1, 1, KEY_WIDTH))
        weights = masked_softmax((keys * queries).sum(-1), visible[:, :, None])
        return (weights[..., None] * keys).sum(3).flatten(2), weights.transpose(1, 2)

    def make_uniform(self) -> None:
        """With every query zero, every score is."""
        for parameter in self.query.requires_grad_(False).parameters():
            parameter.zero_()


class MessageRound(nn.Module):
    """Teammates attend to one another's hidden states, which tell what each has seen."""

    def __init__(self, width: int, heads: int, generator: torch.Generator | None) -> None:
        super().__init__()
        self.project = linear(width, 3 * heads * KEY_WIDTH, generator, gain=1)
        self.update = linear(width + heads * KEY_WIDTH, width, generator)
        self._sharpness = 1 / math.sqrt(KEY_WIDTH)

    def forward(self, hidden: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        """[B, N, width] and bool [B, N, N] -> [B, N, width] and weights [B, H, N, N]"""
        queries, keys, values = self.project(hidden).unflatten(-1, (3, -1, KEY_WIDTH)).permute(2, 0, 3, 1, 4)
        weights = masked_softmax(queries @ keys.mT * self._sharpness, visible[:, None])
        messages = (weights @ values).transpose(1, 2).flatten(2)
        return self.update(torch.cat([hidden, messages], dim=-1)).relu(), weights

    def make_uniform(self) -> None:
        self._sharpness = 0.0
