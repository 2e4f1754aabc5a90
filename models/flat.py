"""The baseline for FortAttack that has no attention."""

import torch
from torch import nn

from models.geometry import FEATURES, own_features, pair_features, poses, stacked
from models.layers.attention import visible_opponents, visible_teammates
from models.layers.memory import Memory
from models.network import NUM_ACTIONS, Inputs, Network, Output, linear, seeded


class FlatNetwork(Network):
    """An MLP as deep and wide as `TeamNetwork`, on the same features side by side in the order of the slots.

    So it plays only `agents` against `opponents`.
    """

    def __init__(
        self,
        agents: int,
        opponents: int,
        width: int = 64,
        rounds: int = 1,
        recurrent: bool = False,
        seed: int | None = 0,
    ) -> None:
        super().__init__()
        sizes = {"agents": agents, "opponents": opponents}
        self.architecture = {"kind": "flat", **sizes, "width": width, "rounds": rounds, "recurrent": recurrent}
        self.memory_size, generator = width * recurrent, seeded(seed)
        widths = [FEATURES * (1 + agents + opponents), *[width] * rounds]
        self.layers = nn.ModuleList(linear(inputs, width, generator) for inputs in widths)
        self.memory = Memory(width, generator) if recurrent else None
        self.last = linear(width, width, generator)
        self.head = linear(width, NUM_ACTIONS + 2, generator, gain=0.01)

    def forward(self, inputs: Inputs, attention: bool = False) -> Output:
        alive, me, rivals = inputs["alive"], poses(inputs["own"]), poses(inputs["opponents"])
        visible = visible_teammates(inputs), visible_opponents(inputs)
        own = own_features(
            me.unbind(-1), inputs["time_left"][:, None], *(seen.sum(-1).to(me.dtype) for seen in visible)
        )
        pairs = stacked(pair_features(me[:, :, None].unbind(-1), torch.cat([me, rivals], dim=1)[:, None].unbind(-1)))
        hidden = torch.cat([stacked(own), (pairs * torch.cat(visible, dim=-1)[..., None]).flatten(2)], dim=-1)
        for layer in self.layers:
            hidden = layer(hidden).relu()
        memory = None
        if self.memory:
            hidden, memory = self.memory(hidden, inputs["memory"], alive, inputs.get("remembers"))
        outputs = self.head(self.last(hidden).relu()) * alive[..., None]
        return Output(outputs[..., :NUM_ACTIONS], outputs[..., NUM_ACTIONS:], memory=memory)
