"""The spec from which a network is built. A checkpoint stores it beside the weights."""

from typing import Any, Literal

import msgspec

from fortattack.envs.entities import TEAMMATES
from fortattack.envs.signals import Mirror
from fortattack.envs.spaces import Part, Shapes
from models.layers.actions import LEAST_LOG_STD

NUM_ACTIONS = 8  # in FortAttack


class Group(msgspec.Struct, frozen=True):
    """What a network keeps of one `Kind` of agent.

    A network that does not attend to rows of teammates reads them as columns of "own", and its `parts` say so.
    """

    agents: int
    shapes: Shapes
    parts: tuple[Part, ...] = ()
    action_parts: tuple[Part, ...] = ()


class Architecture(msgspec.Struct, frozen=True, kw_only=True):
    # What it reads: rows by entity, through the `Features` of this name, or else rows by observer, for these groups.
    features: str = ""
    agents: int = 0  # with `features`: the sizes of the two teams in training
    opponents: int = 0
    groups: tuple[Group, ...] = ()
    normalise: bool = False  # whether it standardises what it reads
    signal: int = 0  # how many of its team's coins follow an agent's own numbers
    mirror: Mirror | None = None  # in which it plays some episodes

    # What it does.
    choices: tuple[int, ...] = (NUM_ACTIONS,)  # the options of each discrete part of an action
    continuous: int = 0  # how many numbers follow those
    least_log_std: float = LEAST_LOG_STD  # of their Gaussians
    points_at: str = ""  # the side whose rows the last options stand for

    # Its layers.
    width: int = 64
    heads: int = 2
    pooling: Literal["attention", "mean", "none"] = "attention"  # over rows. With "none" it is an MLP
    rounds: int = 0  # in which it hears of teammates: first by its rows of them, if it has any, and then by messages
    recurrent: bool = False
    unshared: bool = False  # each agent has weights of its own
    narrow: bool = False  # the encoder has half the width, which is enough for features that were made for the task
    value_layers: bool = True  # the values have a last layer and a head apart from the actions'
    critic: Literal["own", "state"] = "own"  # with "state", a second network gives the values
    state_size: int = 0  # of the global state that it reads

    # In place of those layers.
    published: bool = False  # the network of Deka and Sycara (2020)
    plugin: str = ""  # a user's body, or whole network
    network_args: dict[str, Any] = {}
    made_with: Any = None  # [arguments, keywords] if the user called its constructor, or [] if no file can hold them

    def replace(self, **changes: Any) -> "Architecture":
        return msgspec.structs.replace(self, **changes)

    @property
    def has_rows_of_teammates(self) -> bool:
        return bool(self.features) or any(TEAMMATES in group.shapes for group in self.groups)

    @property
    def message_rounds(self) -> int:
        """How often teammates exchange hidden states in a step. A user's body counts as the first of the rounds."""
        return max(self.rounds - 1, 0) if self.has_rows_of_teammates or self.plugin else self.rounds

    @property
    def plays_any_size(self) -> bool:
        """Whether its team may have more or fewer agents than it had in training."""
        if self.features:
            return self.pooling != "none"
        return len(self.groups) == 1 and not self.unshared

    @property
    def takes_any_rows(self) -> bool:
        """Whether an agent may see more or fewer rows than in training. A user's network gets each kind's own."""
        return self.pooling != "none" and not (self.plugin and len(self.groups) > 1)
