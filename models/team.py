"""The default network: each agent attends to its opponents and teammates by their geometry relative to itself."""

import math

import torch
from torch import Tensor, nn

from models.fused import FusedScene
from models.geometry import OWN_FEATURES, PAIR_FEATURES
from models.network import NUM_ACTIONS, Inputs, Network, Output, linear, seeded
from models.scene import Scene, masked_softmax, visible_teammates
from models.simd import LANES as KEY_WIDTH


class PairAttention(nn.Module):
    """Attention whose keys come from pairs of agents, so that it sees who can shoot whom."""

    def __init__(self, width: int, heads: int, teammates: bool, generator: torch.Generator | None) -> None:
        super().__init__()
        self.teammates = teammates
        self.query = linear(width, heads * KEY_WIDTH, generator, gain=0.5)
        projection = torch.zeros(heads, PAIR_FEATURES + 1, KEY_WIDTH)
        if generator is not None:
            projection[:, :-1].normal_(std=math.sqrt(2 / PAIR_FEATURES), generator=generator)
        self.projection = nn.Parameter(projection)

    def forward(self, own: Tensor, scene: Scene) -> tuple[Tensor, Tensor]:
        """[R, width] -> messages [R, heads · 16] and weights [R, heads, others]"""
        queries = self.query(own).unflatten(1, (-1, KEY_WIDTH))
        messages, weights = scene.attend(queries, self.projection, self.teammates)
        return messages.flatten(1), weights


class MessageRound(nn.Module):
    """Teammates attend to one another's hidden states, which tell what each has seen."""

    def __init__(self, width: int, heads: int, generator: torch.Generator | None) -> None:
        super().__init__()
        self.project = linear(width, 3 * heads * KEY_WIDTH, generator, gain=1)
        self.update = linear(width + heads * KEY_WIDTH, width, generator)

    def forward(self, hidden: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        """[B, N, width] and bool [B, N, N] -> [B, N, width] and weights [B, heads, N, N]"""
        queries, keys, values = self.project(hidden).unflatten(-1, (3, -1, KEY_WIDTH)).permute(2, 0, 3, 1, 4)
        weights = masked_softmax(queries @ keys.mT / math.sqrt(KEY_WIDTH), visible[:, None])
        messages = (weights @ values).transpose(1, 2).flatten(2)
        return self.update(torch.cat([hidden, messages], dim=-1)).relu(), weights


class TeamNetwork(Network):
    """One set of weights for a team of any size. The dead are neither seen nor computed: their outputs are zero.

    The first round looks at geometry. Each further round passes messages between teammates.
    With `seed=None` the weights start at zero, ready to be loaded.
    """

    def __init__(self, width: int = 64, heads: int = 2, rounds: int = 1, seed: int | None = 0) -> None:
        super().__init__()
        self.architecture = {"kind": "team", "width": width, "heads": heads, "rounds": rounds}
        self.fused = True  # False forces the plain path on a CPU too
        generator, own_width = seeded(seed), width // 2
        self.encoder = linear(OWN_FEATURES, own_width, generator)
        self.opponents = PairAttention(own_width, heads, False, generator)
        self.teammates = PairAttention(own_width, heads, True, generator)
        self.mix = linear(own_width + 2 * heads * KEY_WIDTH, width, generator)
        self.rounds = nn.ModuleList(MessageRound(width, heads, generator) for _ in range(rounds - 1))
        self.hidden = linear(width, width, generator)
        self.head = linear(width, NUM_ACTIONS + 2, generator, gain=0.01)

    def forward(self, inputs: Inputs, attention: bool = False, only: Tensor | None = None) -> Output:
        """`only` (bool [N]) says that the other agents' outputs will not be read."""
        alive = inputs["alive"]
        wanted = alive if only is None or self.rounds else alive & only
        can_fuse = alive.device.type == "cpu" and self.head.weight.dtype == torch.float32
        scene = (FusedScene if self.fused and can_fuse else Scene)(inputs, wanted)

        own = self.encoder(scene.own_features()).relu_()
        from_opponents, opponent_weights = self.opponents(own, scene)
        from_teammates, team_weights = self.teammates(own, scene)
        hidden = self.mix(torch.cat([own, from_opponents, from_teammates], dim=1)).relu_()
        later_weights = []
        for message_round in self.rounds:
            grid, weights = message_round(scene.unpack(hidden), visible_teammates(alive))
            hidden = scene.pack(grid)
            later_weights.append(weights)
        hidden = self.hidden(hidden).relu_()

        # Transposed, because BLAS is several times faster with the ten outputs as rows.
        outputs = torch.addmm(self.head.bias[:, None], self.head.weight, hidden.T).T
        logits, values = scene.unpack(outputs[:, :NUM_ACTIONS]), scene.unpack(outputs[:, NUM_ACTIONS:])
        if not attention:
            return Output(logits, values)
        on_team, on_opponents = (
            scene.unpack(weights.flatten(1)).unflatten(2, weights.shape[1:]).transpose(1, 2)
            for weights in (team_weights, opponent_weights)
        )
        return Output(logits, values, torch.stack([on_team, *later_weights], dim=1), on_opponents[:, None])
