"""Two doors: fortattack train --config examples/solved/doors.toml

A guard and two attackers each choose a door at once. The attackers win if both choose the unguarded one. Drawing their
moves independently, they can make sure of winning a quarter of the games. With a coin that both see, it is a half.

Everyone sees the same constant, so the game itself gives the attackers nothing to agree on.
"""

import numpy as np
from gymnasium.spaces import Discrete

import fortattack


class Doors(fortattack.Arena):
    action_space = Discrete(2)

    def __init__(self, num_games: int, rng: np.random.Generator) -> None:
        self.team_sizes = {"guards": 1, "attackers": 2}

    def reset(self, mask: np.ndarray) -> None:
        """An episode is one step, so there is no state."""

    def observe(self, team: str) -> dict[str, np.ndarray]:
        agents = self.num_games, self.team_sizes[team]
        return {"alive": np.ones(agents, bool), "own": np.ones((*agents, 1), np.float32)}

    def step(self, actions: dict[str, np.ndarray]) -> fortattack.Transition:
        through, done = (actions["attackers"] != actions["guards"]).all(axis=1), np.ones(self.num_games, bool)
        wins = {"guards": ~through, "attackers": through}
        teams = {team: fortattack.TeamStep(won, done, ~done, won) for team, won in wins.items()}
        return fortattack.Transition(teams, done)
