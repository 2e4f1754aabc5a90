"""A critic that sees what the actors cannot, as in MAPPO."""

from typing import Any

from torch import Tensor

from fortattack.envs.entities import SEES
from models.layers.actions import Categorical, Product
from models.mirrored import mirror_inputs
from models.network import Inputs, Network, Output
from models.reordering import Reordering
from models.route import allow_kernels


class CentralCritic(Network):
    """Actions come from `actor`. Values come from `critic`, which has no memory, no limit to its sight, and the
    game's global state. Where a game is opened without its state, as in evaluation, the values mean nothing.
    """

    def __init__(self, actor: Network, critic: Network) -> None:
        super().__init__()
        self.actor, self.critic = actor, critic
        self.architecture = actor.architecture.replace(critic="state", state_size=critic.architecture.state_size)
        self.choices, self.continuous, self.memory_size = actor.choices, actor.continuous, actor.memory_size
        self.cost = actor.cost
        allow_kernels(self, CentralCritic, actors=["actor"], critic="critic")

    def forward(self, inputs: Inputs, attention: bool = False) -> Output:
        output = self.actor(inputs, attention)
        if self.architecture.state_size and "state" not in inputs:
            return output
        return output._replace(values=self.critic(_unhidden(inputs)).values)

    def choice(self, output: Output, inputs: Inputs) -> Categorical | Product:
        return self.actor.choice(output, inputs)

    def set_reordering(self, reordering: Reordering | None) -> None:
        self.actor.set_reordering(reordering)
        self.critic.set_reordering(reordering)

    def make_uniform(self, side: str) -> None:
        self.actor.make_uniform(side)

    def samples(self, inputs: Inputs) -> list[tuple[Any, Tensor]]:
        if self.mirror:
            inputs = mirror_inputs(self.mirror, inputs)
        return self.actor.samples(inputs) + self.critic.samples(_unhidden(inputs))


def _unhidden(inputs: Inputs) -> Inputs:
    return {key: tensor for key, tensor in inputs.items() if key not in SEES.values()}
