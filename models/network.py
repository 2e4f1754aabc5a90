"""What every network takes and gives."""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from fortattack.envs.signals import Mirror
from fortattack.utils.errors import InputError
from models.architecture import NUM_ACTIONS, Architecture
from models.layers.actions import Categorical, Product, distribution
from models.layers.basic import Normaliser
from models.mirrored import mirror_inputs, mirror_options
from models.reordering import Reordering

# A team's observation of B games as tensors: fortattack/envs/entities.py has its keys. A network with memory also reads
# "memory" [S, N, width], and takes the games as S sequences end to end; "remembers" [B, N] is false where one is cut.
Inputs = dict[str, Tensor]


class Output(NamedTuple):
    """What a network gives for B games of N agents. Only `logits` and `values` are required."""

    logits: Tensor  # [B, N, outputs], for `Network.choice`
    values: Tensor  # [B, N, 2]: the agent's own return, and its team's score
    team_attention: Tensor | None = None  # [B, rounds, heads, N, teammates' rows or else N], on request
    opponent_attention: Tensor | None = None  # [B, 1, heads, N, opponents' rows], on request
    memory: Tensor | None = None  # [S, N, width], after the last step
    hidden: Tensor | None = None  # [B, N, width], from which the logits and the values are made


def is_traced() -> bool:
    """Whether torch is recording a graph, to trace, export or compile it.

    A graph would keep a kernel's result, or a choice made on an input's values, as a constant.
    """
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


class Network(nn.Module):
    """An actor and a critic for each agent of a team."""

    architecture = Architecture()  # which a checkpoint stores
    made_with: tuple[tuple, dict[str, Any]]  # its constructor's arguments, by which a user's own class is built again
    choices: tuple[int, ...] = (NUM_ACTIONS,)  # the options of each discrete part of an action
    continuous = 0  # how many numbers follow those
    memory_size = 0
    mirror: Mirror | None = None  # in which it plays some episodes. `forward` need not know
    reordering: Reordering | None = None  # nor that a game lists its parts in another order than in training
    cost = 1  # roughly how long an agent takes on a CPU, where one of FortAttack's default network takes 1
    _built: Any = None  # what route.py knows of a built-in network's layers

    def __new__(cls, /, *arguments: Any, **keywords: Any) -> Self:
        network = super().__new__(cls)
        vars(network)["made_with"] = arguments, keywords
        return network

    def __call__(self, inputs: Inputs, *arguments: Any, **keywords: Any) -> Output:
        if not self.mirror:
            return self.as_given(inputs, *arguments, **keywords)
        output = self.as_given(mirror_inputs(self.mirror, inputs), *arguments, **keywords)
        return output._replace(logits=mirror_options(self.mirror, inputs, output.logits))

    def as_given(self, inputs: Inputs, *arguments: Any, **keywords: Any) -> Output:
        """A call that leaves the mirror to the caller."""
        if not self.reordering:
            return super().__call__(inputs, *arguments, **keywords)
        output = super().__call__(self.reordering.read(inputs), *arguments, **keywords)
        return output._replace(logits=self.reordering.write(output.logits))

    def set_reordering(self, reordering: Reordering | None) -> None:
        if reordering and reordering.outputs is not None and type(self).choice is not Network.choice:
            cure = "list them as in training"
            raise InputError(f"{type(self).__name__} draws its own actions, so their keys cannot be reordered: {cure}")
        self.reordering = reordering

    @property
    def takes_signal(self) -> bool:
        return bool(self.architecture.signal or (self.mirror and not self.mirror.always))

    def forward(self, inputs: Inputs, attention: bool = False) -> Output:
        raise NotImplementedError

    def choice(self, output: Output, inputs: Inputs) -> Categorical | Product:
        """The distribution of its actions."""
        choices = self.reordering.choices if self.reordering else self.choices
        mask = inputs.get("action_mask")
        return distribution(output.logits, mask, choices, self.continuous, self.architecture.least_log_std)

    def make_uniform(self, side: str) -> None:
        """From now on attend to all visible "teammates", or "opponents", alike."""

    def samples(self, inputs: Inputs) -> list[tuple[Normaliser, Tensor]]:
        """Each normaliser in the network, with the rows [samples, size] of `inputs` that it would scale."""
        return []
