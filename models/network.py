"""What every network takes and gives."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from models.layers.actions import Categorical, Product, distribution

# A team's view of B games, with N agents against M. "alive" is bool [B, N]. FortAttack adds the rows
# "own" [B, N, 6] and "opponents" [B, M, 6], and "time_left" [B], which falls from 1 to 0. Under limited sight,
# "sees_team" [B, N, N] and "sees_opponents" [B, N, M] say who may see whom. A network with memory reads "memory"
# [S, N, width] and takes the games as S sequences, one after another; "remembers" [B, N] is false where one is cut.
Inputs = dict[str, Tensor]

NUM_ACTIONS = 8


class Output(NamedTuple):
    logits: Tensor  # [B, N, outputs], for `Network.choice`
    values: Tensor  # [B, N, 2]: the agent's own return, and its team's score
    team_attention: Tensor | None = None  # [B, rounds, heads, N, N], on request
    opponent_attention: Tensor | None = None  # [B, 1, heads, N, M], on request
    memory: Tensor | None = None  # [S, N, width], after the last step


class Network(nn.Module):
    """An actor and a critic for each agent of a team."""

    # A checkpoint stores this: the kind of network and its constructor's arguments, as plain values.
    architecture: dict[str, Any]
    choices: tuple[int, ...] = (NUM_ACTIONS,)  # the options of each discrete part of an action
    continuous = 0  # how many numbers follow those
    memory_size = 0
    cost = 1  # roughly how long an agent takes on a CPU, where one of FortAttack's default network takes 1

    def forward(self, inputs: Inputs, attention: bool = False) -> Output:
        raise NotImplementedError

    def choice(self, output: Output, inputs: Inputs) -> Categorical | Product:
        return distribution(output.logits, inputs.get("action_mask"), self.choices, self.continuous)

    def make_uniform(self, side: str) -> None:
        """From now on attend to all visible "teammates", or "opponents", alike."""

    def samples(self, inputs: Inputs) -> list[tuple["Normaliser", Tensor]]:
        """Each normaliser in the network, with the rows [samples, size] of `inputs` that it would scale."""
        return []


class Normaliser(nn.Module):
    """Standardises the last axis by the moments of all that it has been shown. They are saved with the weights."""

    mean: Tensor
    variance: Tensor
    count: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.ones(size))
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.mean) * (self.variance + 1e-6).rsqrt()).clamp(-10, 10)

    def update(self, count: Tensor, mean: Tensor, variance: Tensor) -> None:
        self.count += count
        rate, shift = (count / self.count.clamp(min=1)).float(), mean - self.mean
        self.mean += rate * shift
        self.variance.lerp_(variance + (1 - rate) * shift**2, rate)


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
