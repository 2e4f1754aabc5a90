"""The seam between games and everything that plays them."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

# What one team sees: arrays whose first axis is the game. Every game gives "alive", bool [games, agents].
# It may give "action_mask", bool [games, agents, actions]. The other keys are between a game and its policies.
Observation = dict[str, np.ndarray]


@dataclass(frozen=True)
class TeamStep:
    """What one step did to one team."""

    reward: np.ndarray  # [games, agents]
    terminated: np.ndarray  # bool [games, agents]: nothing more will come
    truncated: np.ndarray  # bool [games, agents]: cut short, so the next observation still has a value
    score: np.ndarray  # [games], where done: 1 for a win, 0.5 for a draw, 0 for a loss


@dataclass(frozen=True)
class Transition:
    teams: dict[str, TeamStep]
    done: np.ndarray  # bool [games]: over for every agent, and waiting to be reset
    fair: np.ndarray  # bool [games]: played with no handicap, so the result says how strong the players are
    facts: dict[str, np.ndarray]  # [games] each, where done: numbers worth averaging over episodes


class Arena(Protocol):
    """A batch of games between named teams. Nothing resets by itself, so final observations are never lost."""

    @property
    def num_games(self) -> int: ...

    @property
    def team_sizes(self) -> dict[str, int]: ...

    def observe(self, team: str) -> Observation:
        """Arrays that the caller may keep."""

    def step(self, actions: dict[str, np.ndarray]) -> Transition:
        """Play `actions`: [games, agents] for each team."""

    def reset(self, mask: np.ndarray) -> None:
        """Start anew the games where `mask` (bool [games]) is true."""

    def state_dict(self) -> dict[str, Any]:
        """The games in progress, as arrays and plain values."""

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


def select_games(observation: Observation, games: np.ndarray | slice) -> Observation:
    return {key: array[games] for key, array in observation.items()}
