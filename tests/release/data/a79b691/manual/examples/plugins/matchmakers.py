"""Two matchmakers: fortattack train --league --matchmaker examples/plugins/matchmakers.py:hardest"""

from typing import Any

import numpy as np

from master import Matchmaker, Roster


def hardest(win_rate: np.ndarray, mixture: np.ndarray, age: np.ndarray) -> np.ndarray:
    """Weights for a league's pool, from the learner's win rate against each member, their Nash mixture and ages."""
    return (1 - win_rate) ** 2 + 0.01


class InTurn(Matchmaker):
    """Every player of a team in turn, with or without a league."""

    episodes = 0

    def draw(self, rosters: dict[str, Roster], count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        numbers = self.episodes + np.arange(count)
        self.episodes += count
        return {team: numbers % len(roster.players) for team, roster in rosters.items()}

    def state_dict(self) -> dict[str, Any]:
        return {"episodes": self.episodes}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.episodes = state["episodes"]
