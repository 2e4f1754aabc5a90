"""What is found of one player: its roles, and the evidence for them."""

from dataclasses import dataclass

import numpy as np

from eval.analysis.fort.clusters import Cut
from eval.analysis.fort.habits import FEWEST_AGENTS
from eval.replays.replay import Replay


@dataclass(frozen=True, eq=False)
class Role:
    """A way of playing that some of a team's agents take in an episode."""

    name: str
    agents: float  # how many have it in an episode, on average
    features: dict[str, float]  # their means
    occupancy: np.ndarray  # [rows, columns] over the field, from its lower left: shares of the role's steps
    replay: Replay
    agent: int  # the one to watch, numbered as in the replay


@dataclass(frozen=True, eq=False)
class PlayerRoles:
    """The roles of one player, over E episodes against all its opponents."""

    team: str
    player: str
    has_stand_ins: bool  # their slots count as any others do
    roles: list[Role]  # the commonest first
    labels: np.ndarray  # [E, agents]: indices into `roles`, or -1 for the empty slots of an open team
    # By feature, the root mean square difference between two teammates in one episode, and between any two agents in
    # any episodes. Teammates that divide the work differ more than any two. A team of one has neither.
    spread: dict[str, tuple[float, float]]
    cut: Cut | None  # the clearest gap between teammates, if there were any to compare

    @property
    def needs_more_episodes(self) -> bool:
        """Whether no second role was found, but one might be with more episodes. `roles` then has all the agents."""
        if len(self.roles) > 1 or not self.cut:
            return False
        return self.cut.may_be_chance or np.count_nonzero(self.labels >= 0) < FEWEST_AGENTS
