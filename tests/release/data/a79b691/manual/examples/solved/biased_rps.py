"""Biased rock-paper-scissors: fortattack train --config examples/solved/biased_rps.toml

Rock takes two chips from scissors, and the other wins take one. The equilibrium plays rock, paper and scissors with
chances 1/4, 1/2 and 1/4, so uniform play, which an entropy bonus leans towards, is wrong.
"""

import numpy as np
from gymnasium.spaces import Discrete

import fortattack

TEAMS = "first", "second"
MOST_CHIPS = 2
CHIPS = np.array([[0, -1, 2], [1, 0, -1], [-2, 1, 0]])  # [a player's move, the other's]


class BiasedRps(fortattack.Arena):
    action_space = Discrete(3)  # rock, paper, scissors

    def __init__(self, num_games: int, rng: np.random.Generator) -> None:
        self.team_sizes = dict.fromkeys(TEAMS, 1)

    def reset(self, mask: np.ndarray) -> None:
        """An episode is one step, so there is no state."""

    def observe(self, team: str) -> dict[str, np.ndarray]:
        return {"alive": np.ones((self.num_games, 1), bool), "own": np.ones((self.num_games, 1, 1), np.float32)}

    def step(self, actions: dict[str, np.ndarray]) -> fortattack.Transition:
        chips, done = CHIPS[actions["first"][:, 0], actions["second"][:, 0]], np.ones(self.num_games, bool)
        # A score is a win, a draw or a loss. One chip counts as a win half of the time, so its mean is 1/2 + chips / 4.
        lead = np.sign(chips) * (MOST_CHIPS * self.rng.random(self.num_games) < abs(chips))
        teams = {
            team: fortattack.TeamStep(sign * chips, done, ~done, (1 + sign * lead) / 2)
            for team, sign in zip(TEAMS, (1, -1), strict=True)
        }
        return fortattack.Transition(teams, done)
