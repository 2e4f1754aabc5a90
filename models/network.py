"""What every network takes and gives."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

# A team's view of B games, with N agents against M. "alive" is bool [B, N]. FortAttack adds the rows
# "own" [B, N, 6] and "opponents" [B, M, 6], and "time_left" [B], which falls from 1 to 0.
Inputs = dict[str, Tensor]

NUM_ACTIONS = 8


class Output(NamedTuple):
    logits: Tensor  # [B, N, actions]
    values: Tensor  # [B, N, 2]: the agent's own return, and its team's score
    team_attention: Tensor | None = None  # [B, rounds, heads, N, N], on request
    opponent_attention: Tensor | None = None  # [B, 1, heads, N, M], on request


class Network(nn.Module):
    """An actor and a critic for each agent of a team."""

    # A checkpoint stores this: the kind of network and its constructor's arguments, as plain values.
    architecture: dict[str, Any]

    def forward(self, inputs: Inputs, attention: bool = False) -> Output:
        raise NotImplementedError


def linear(inputs: int, outputs: int, generator: torch.Generator | None, gain: float = math.sqrt(2)) -> nn.Linear:
    """An orthogonal layer with zero bias. It draws from `generator` alone, never from torch's global state."""
    layer = nn.Linear(inputs, outputs, device="meta")
    weight = torch.zeros(outputs, inputs)
    if generator is not None:  # without one, the caller is about to load weights
        nn.init.orthogonal_(weight, gain, generator=generator)
    layer.weight, layer.bias = nn.Parameter(weight), nn.Parameter(torch.zeros(outputs))
    return layer


def seeded(seed: int | None) -> torch.Generator | None:
    return None if seed is None else torch.Generator().manual_seed(seed)
