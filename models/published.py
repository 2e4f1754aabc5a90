"""The network of Deka and Sycara (2020). Its parameters keep their published names, so their checkpoints load."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fortattack.game.features import FEATURES
from models.architecture import NUM_ACTIONS, Architecture
from models.fused import published as fused
from models.fused.simd import LANES
from models.layers.attention import itself, masked_softmax
from models.layers.basic import linear, seeded
from models.network import Inputs, Network, Output, is_traced
from models.route import allow_kernels, can_use_kernels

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
        return self.W_query.squeeze(0) @ self.W_key.squeeze(0).T / math.sqrt(self.W_key.shape[-1])

    def value_matrix(self) -> Tensor:
        return self.W_val.squeeze(0) @ self.W_out.squeeze(0)


class PublishedNetwork(Network):
    """It reads raw rows, does not mask the dead and has no critic for the team's score, which it gives as zero.

    With `seed=None` the weights start at zero, ready to be loaded.
    """

    def __init__(self, seed: int | None = 0) -> None:
        super().__init__()
        self.architecture = Architecture(published=True, features=FEATURES.name)
        generator = seeded(seed)

        def layer(inputs: int, outputs: int) -> nn.Linear:
            return linear(inputs, outputs, generator, gain=1)

        self.encoder: Any = nn.Sequential(layer(6, _WIDTH // 2), nn.ReLU(inplace=True))
        self.oppEncoder: Any = nn.Sequential(layer(6, _WIDTH // 2), nn.ReLU(inplace=True))
        self.oppAttn = _Matrices(_WIDTH // 2, generator)
        self.oppUpdate = nn.Sequential(layer(_WIDTH, _WIDTH // 2)).requires_grad_(False)  # stored, never used
        self.messages = _Matrices(_WIDTH, generator)
        self.update: Any = nn.ModuleList([layer(2 * _WIDTH, _WIDTH)])
        self.value_head: Any = nn.Sequential(layer(_WIDTH, _WIDTH), nn.ReLU(inplace=True), layer(_WIDTH, 1))
        self.policy_head: Any = nn.Sequential(layer(_WIDTH, _WIDTH), nn.ReLU(inplace=True))
        self.dist: Any = nn.ModuleDict({"linear": layer(_WIDTH, NUM_ACTIONS)})
        self._cache: tuple[object, tuple] = (None, ())  # the kernel's layers, which last until a weight changes
        allow_kernels(self, PublishedNetwork)

    def forward(self, inputs: Inputs, attention: bool = False) -> Output:
        weight, sees_team, sees_rivals = self.update[0].weight, inputs.get("sees_team"), inputs.get("sees_opponents")
        only_acts = not (torch.is_grad_enabled() or attention)
        if is_traced():  # a mask serves a team of any size, and a lone agent too
            sees_team = torch.ones((), dtype=torch.bool, device=weight.device) if sees_team is None else sees_team
        elif only_acts and sees_team is sees_rivals is None and can_use_kernels(self, inputs):
            return self._fused(inputs)

        opponent_scores, opponent_values, team_scores, keep, absorb = self._products()
        hidden, opponents = self.encoder(inputs["own"]), self.oppEncoder(inputs["opponents"])
        scores = hidden @ opponent_scores @ opponents.transpose(-1, -2)
        on_opponents = _softmax(scores) if sees_rivals is None else masked_softmax(scores, sees_rivals)
        hidden = torch.cat([hidden, on_opponents @ opponents @ opponent_values], dim=-1)

        agents = hidden.shape[1]
        myself = itself(agents, hidden.device)
        on_team = []
        for _ in range(_ROUNDS):
            scores = hidden @ team_scores @ hidden.transpose(-1, -2)
            if sees_team is None and agents > 1:
                weights = _softmax(scores.masked_fill(myself, -math.inf))
            else:
                weights = masked_softmax(scores, ~myself if sees_team is None else ~myself & sees_team)
            hidden = (weights @ hidden @ absorb).add_(functional.linear(hidden, keep, self.update[0].bias)).relu_()
            on_team.append(weights)

        logits, values = self.dist["linear"](self.policy_head(hidden)), functional.pad(self.value_head(hidden), (0, 1))
        if not attention:
            return Output(logits, values, hidden=hidden)
        return Output(
            logits, values, torch.stack(on_team, dim=1)[:, :, None], on_opponents[:, None, None], hidden=hidden
        )

    @torch.no_grad()
    def make_uniform(self, side: str) -> None:
        (self.messages if side == "teammates" else self.oppAttn).W_query.zero_()

    def _products(self) -> tuple[Tensor, ...]:
        """Adjacent matrices multiplied out, which halves the work."""
        keep, absorb = self.update[0].weight.chunk(2, dim=1)
        return (
            self.oppAttn.score_matrix().T,  # this layer's key and query are named the wrong way round
            self.oppAttn.value_matrix(),
            self.messages.score_matrix(),
            keep,
            self.messages.value_matrix() @ absorb.T,
        )

    def _fused(self, inputs: Inputs) -> Output:
        own, opponents = (inputs[side].float().contiguous().numpy() for side in ("own", "opponents"))
        if len(own) != len(opponents) or any(rows.shape[2] != 6 or not rows.shape[1] for rows in (own, opponents)):
            raise ValueError(f"rows must have shapes [B, N, 6] and [B, M, 6], not {own.shape} and {opponents.shape}")
        # Torch counts no change that is made through `.data` or a flat vector, so the numbers themselves are compared.
        version = [weight.numpy(force=True).tobytes() for weight in self._built.parameters]
        known, layers = self._cache
        if known != version:
            layers = self._layers()
            self._cache = version, layers
        outputs = fused.act(own, opponents, layers, _ROUNDS).reshape(LANES, *own.shape[:2]).transpose(1, 2, 0)
        return Output(*map(torch.from_numpy, (outputs[..., :NUM_ACTIONS], outputs[..., NUM_ACTIONS : NUM_ACTIONS + 2])))

    def _layers(self) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
        """The kernel's matrices and biases. The two heads run as one layer, whose spare outputs are zero."""
        opponent_scores, opponent_values, team_scores, keep, absorb = self._products()
        heads, ends = (self.policy_head[0], self.value_head[0]), (self.dist["linear"], self.value_head[2])
        spare = 0, LANES - NUM_ACTIONS - 1
        layers = [
            *((encoder[0].weight.T, encoder[0].bias) for encoder in (self.encoder, self.oppEncoder)),
            *((matrix, torch.zeros(len(matrix))) for matrix in (opponent_scores, opponent_values, team_scores)),
            (torch.cat([keep.T, absorb]), self.update[0].bias),
            (torch.cat([head.weight for head in heads]).T, torch.cat([head.bias for head in heads])),
            (
                functional.pad(torch.block_diag(*(end.weight for end in ends)).T, spare),
                functional.pad(torch.cat([end.bias for end in ends]), spare),
            ),
        ]
        return tuple((matrix.detach().numpy().copy(), bias.detach().numpy().copy()) for matrix, bias in layers)


def _softmax(scores: Tensor) -> Tensor:
    """Over the last axis, moved first because torch is slow along a short one."""
    return scores.movedim(-1, 0).softmax(0).movedim(0, -1).contiguous()
