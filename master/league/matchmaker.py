"""Who meets whom: the `Matchmaker`, and the rules by which a league draws from a pool and drops from it."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from fortattack.utils import plugins
from fortattack.utils.arrays import checked
from master.players.roster import Roster
from master.rollout.episodes import Episodes


class Trainer(Protocol):
    """What a matchmaker needs of the `Master` that it serves."""

    clock: Any  # with the `update` that training is at


class Matchmaker:
    """Draws each team's player for every new episode. This one draws uniformly and remembers nothing."""

    def draw(self, rosters: dict[str, Roster], count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """For each team, `count` indices into its roster's players."""
        sizes = {team: len(roster.players) for team, roster in rosters.items()}
        return {team: rng.integers(n, size=count) if n > 1 else np.zeros(count, np.int64) for team, n in sizes.items()}

    def record(self, master: Trainer, episodes: Episodes) -> dict[str, float]:
        """Take in the episodes of all ranks after an update, perhaps add or replace players, and report."""
        return {}

    def summary(self) -> dict[str, Any]:
        """What is worth showing people, for league.json."""
        return {}

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore what `state_dict` gave, and with it any players that this matchmaker had added."""


def _latest(score: np.ndarray, mixture: np.ndarray, age: np.ndarray) -> np.ndarray:
    return (age == age.min()).astype(float)


def _uniform(score: np.ndarray, mixture: np.ndarray, age: np.ndarray) -> np.ndarray:
    return np.ones(len(age))


def _prioritised(score: np.ndarray, mixture: np.ndarray, age: np.ndarray) -> np.ndarray:
    """Opponents that are hard but can be beaten teach the most. The floor keeps easy ones from being forgotten."""
    return (1 - score) * np.sqrt(score) + 0.1


def _nash(score: np.ndarray, mixture: np.ndarray, age: np.ndarray) -> np.ndarray:
    """A little weight on everyone keeps the table fresh."""
    return mixture + 0.05 / len(age)


# Weights for a pool's members, from the learner's score against each, their Nash mixture and their ages.
WEIGHTS: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]] = {
    "latest": _latest,
    "uniform": _uniform,
    "prioritised": _prioritised,
    "nash": _nash,
}


def weigh(name: str, score: np.ndarray, mixture: np.ndarray, age: np.ndarray) -> np.ndarray:
    """Weigh a pool's members by one of `WEIGHTS`, or by a user's function of the same arguments."""
    if name in WEIGHTS:
        return WEIGHTS[name](score, mixture, age)
    given = plugins.make(plugins.load(name), name, score, mixture, age)
    weights = checked(given, age.shape, "f", f"the weights of {name}").astype(float)
    if weights.min() < 0 or not weights.any():
        raise plugins.PluginError(f"the weights of {name} are {weights}: expected none below zero, and one above")
    return weights


def most_redundant(scores: np.ndarray) -> int:
    """Of players with these scores [players, opponents], the one whom some other all but dominates.

    A player with a strength of its own stays, however weak it is overall.
    """
    lead = (scores[:, None] - scores[None]).max(axis=-1)  # [i, j]: the most that i ever does better than j
    np.fill_diagonal(lead, np.inf)
    return int(lead.min(axis=1).argmin())
