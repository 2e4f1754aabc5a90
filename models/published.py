"""The network of Deka and Sycara (2020). Its parameters keep their published names, so their checkpoints load."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.network import NUM_ACTIONS, Inputs, Network, Output, linear, seeded

_WIDTH, _ROUNDS = 128, 3


class _Matrices(nn.Module):
    """An attention layer's four square matrices, which multiply from the right."""

    def __init__(self, width: int, generator: torch.Generator | None) -> None:
        super().__init__()

        def matrix() -> nn.Parameter:
            zeros, bound = torch.zeros(1, width, width), 1 / math.sqrt(width)
            return nn.Parameter(zeros if generator is None else zeros.uniform_(-bound, bound, generator=generator))

        self.W_query, self.W_key, self.W_val, self.W_out = matrix(), matrix(), matrix(), matrix()

    def score_matrix(self) -> Tensor:
        return self.W_query[0] @ self.W_key[0].T / math.sqrt(self.W_key.shape[-1])

    def value_matrix(self) -> Tensor:
        return self.W_val[0] @ self.W_out[0]


class PublishedNetwork(Network):
    """It reads raw rows, masks nobody and has no critic for the team's score, which it gives as zero.

    With `seed=None` the weights start at zero, ready to be loaded.
    """

    def __init__(self, seed: int | None = 0) -> None:
        super().__init__()
        self.architecture = {"kind": "published"}
        generator = seeded(seed)

        def layer(inputs: int, outputs: int) -> nn.Linear:
            return linear(inputs, outputs, generator, gain=1)

        self.encoder = nn.Sequential(layer(6, _WIDTH // 2), nn.ReLU(inplace=True))
        self.oppEncoder = nn.Sequential(layer(6, _WIDTH // 2), nn.ReLU(inplace=True))
        self.oppAttn = _Matrices(_WIDTH // 2, generator)
        self.oppUpdate = nn.Sequential(layer(_WIDTH, _WIDTH // 2)).requires_grad_(False)  # stored, never used
        self.messages = _Matrices(_WIDTH, generator)
        self.update: Any = nn.ModuleList([layer(2 * _WIDTH, _WIDTH)])
        self.value_head = nn.Sequential(layer(_WIDTH, _WIDTH), nn.ReLU(inplace=True), layer(_WIDTH, 1))
        self.policy_head = nn.Sequential(layer(_WIDTH, _WIDTH), nn.ReLU(inplace=True))
        self.dist = nn.ModuleDict({"linear": layer(_WIDTH, NUM_ACTIONS)})
        self._cache: tuple[object, tuple[Tensor, ...]] = (None, ())

    def forward(self, inputs: Inputs, attention: bool = False) -> Output:
        opponent_scores, opponent_values, team_scores, keep, absorb = self._products()
        hidden, opponents = self.encoder(inputs["own"]), self.oppEncoder(inputs["opponents"])
        on_opponents = _softmax(hidden @ opponent_scores @ opponents.mT)
        hidden = torch.cat([hidden, on_opponents @ opponents @ opponent_values], dim=-1)

        agents = hidden.shape[1]
        myself = torch.eye(agents, dtype=torch.bool, device=hidden.device)
        on_team = []
        for _ in range(_ROUNDS):
            scores = hidden @ team_scores @ hidden.mT
            weights = _softmax(scores.masked_fill(myself, -math.inf)) if agents > 1 else torch.zeros_like(scores)
            hidden = (weights @ hidden @ absorb).add_(functional.linear(hidden, keep, self.update[0].bias)).relu_()
            on_team.append(weights)

        logits, values = self.dist["linear"](self.policy_head(hidden)), functional.pad(self.value_head(hidden), (0, 1))
        if not attention:
            return Output(logits, values)
        return Output(logits, values, torch.stack(on_team, dim=1)[:, :, None], on_opponents[:, None, None])

    def _products(self) -> tuple[Tensor, ...]:
        """Adjacent matrices multiplied out, which halves the work. While acting, they last until a weight changes."""
        keep, absorb = self.update[0].weight.chunk(2, dim=1)
        sources = (keep, *self.oppAttn.parameters(), *self.messages.parameters())
        version = [(source.data_ptr(), source._version) for source in sources]
        if not torch.is_grad_enabled() and self._cache[0] == version:
            return self._cache[1]
        products = (
            self.oppAttn.score_matrix().T,  # this layer's key and query are named the wrong way round
            self.oppAttn.value_matrix(),
            self.messages.score_matrix(),
            keep.contiguous(),  # a copy: torch cannot deep-copy a cached view once its weight has been loaded anew
            self.messages.value_matrix() @ absorb.T,
        )
        # A pass with gradients heralds an optimiser step, and a step on a flat vector leaves `_version` as it was.
        self._cache = (None, ()) if torch.is_grad_enabled() else (version, products)
        return products


def _softmax(scores: Tensor) -> Tensor:
    """Over the last axis, moved first because torch is slow along a short one."""
    return scores.movedim(-1, 0).softmax(0).movedim(0, -1).contiguous()
