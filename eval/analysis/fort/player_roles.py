"""One player's roles, the evidence for them, and their names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from eval.analysis.fort.clusters import Cut
from eval.analysis.fort.habits import FEWEST_AGENTS
from eval.replays.replay import Replay
from fortattack.game.rules import GUARDS

_OPPOSITES = {
    "width": ("inner", "outer"),
    "advance": ("rear", "forward"),
    "speed": ("slow", "fast"),
    "shooting": ("quiet", "firing"),
}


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
        return self.cut.may_be_chance or int(np.count_nonzero(self.labels >= 0)) < FEWEST_AGENTS


def role_names(team: str, roles: Sequence[Mapping[str, float]]) -> list[str]:
    """Name each role by its mean features. Roles with one noun are told apart by the feature that differs most."""
    nouns = [_noun(team, role) for role in roles]
    names = list(nouns)
    for noun in set(nouns):
        alike = [index for index, other in enumerate(nouns) if other == noun]
        if len(alike) > 1:
            spans = {name: [roles[index][name] for index in alike] for name in _OPPOSITES}
            feature = max(spans, key=lambda name: max(spans[name]) - min(spans[name]))
            low, high = _OPPOSITES[feature]
            middle = [f"middle {noun} {number}" for number in range(1, len(alike) - 1)]
            words = [f"{low} {noun}", *([f"middle {noun}"] if len(middle) == 1 else middle), f"{high} {noun}"]
            for index, name in zip(sorted(alike, key=lambda index: roles[index][feature]), words, strict=True):
                names[index] = name
    return names


def _noun(team: str, role: Mapping[str, float]) -> str:
    if role["shooting"] > 0.5:
        return "gunner"
    if role["width"] > 0.58:  # attackers start at 0.5, on average
        return "flanker"
    if team == GUARDS:
        if role["advance"] < 0.15 and role["width"] < 0.25:
            return "keeper"
        if role["speed"] < 0.2:
            return "sentry"
        return "chaser" if role["advance"] > 0.25 else "rover"
    if role["speed"] < 0.2:
        return "lurker"
    return "rusher" if role["speed"] > 0.8 else "skirmisher"
