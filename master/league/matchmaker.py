"""The seam that decides who meets whom."""

from typing import Any, Protocol

import numpy as np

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
