"""Attention layers in plain PyTorch. Shapes: B games of N agents, or R agents in all; K rows; H heads."""

import math

import torch
from torch import Tensor, nn

from models.layers.basic import linear

KEY_WIDTH = 16


def masked_softmax(scores: Tensor, visible: Tensor) -> Tensor:
    """Weights over the last axis, zero for the hidden, and all zero where nobody is visible."""
    return scores.masked_fill(~visible, torch.finfo(scores.dtype).min).softmax(-1) * visible


def itself(agents: int, device: torch.device) -> Tensor:
    """bool [N, N], true on the diagonal. ONNX Runtime has no `eye` of bools."""
    slots = torch.arange(agents, device=device)
    return slots[:, None] == slots


class RowAttention(nn.Module):
    """An agent's attention over rows that it sees. A row's key is its value too."""

    def __init__(self, width: int, heads: int, row_size: int, generator: torch.Generator | None) -> None:
        super().__init__()
        self.query = linear(width, heads * KEY_WIDTH, generator, gain=0.5)
        self.key = linear(row_size, heads * KEY_WIDTH, generator)

    def forward(self, own: Tensor, rows: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        """[R, width], [R, K, row size] and bool [R, K] -> a summary of the rows [R, H · 16], and weights [R, H, K]"""
        keys = self.key(rows).relu()
        heads = keys.shape[-1] // KEY_WIDTH  # which ONNX could not work out from no rows
        keys = keys.unflatten(-1, (heads, KEY_WIDTH)).transpose(1, 2)  # [R, H, K, 16]
        queries = self.query(own).unflatten(-1, (-1, 1, KEY_WIDTH))
        weights = masked_softmax((keys * queries).sum(-1), visible[:, None])
        return (weights[..., None] * keys).sum(2).flatten(1), weights

    def point(self, outputs: Tensor, rows: Tensor, visible: Tensor) -> Tensor:
        """Replace the query that ends `outputs` [R, logits + H · 16] by a logit for each row, which is 0 for nobody."""
        logits, query = outputs[:, : -self.key.out_features], outputs[:, None, -self.key.out_features :]
        return torch.cat([logits, (self.key(rows).relu() * query).sum(-1) * visible], dim=-1)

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
        weights = masked_softmax(queries @ keys.transpose(-1, -2) * self._sharpness, visible[:, None])
        messages = (weights @ values).transpose(1, 2).flatten(2)
        return self.update(torch.cat([hidden, messages], dim=-1)).relu(), weights

    def make_uniform(self) -> None:
        self._sharpness = 0.0
