"""Tiny batched games. Stored runs were trained on them, and hold a hash of this file, so it must never change.

What agents see follows from the seed alone, whatever they do.
"""

import numpy as np
from gymnasium.spaces import Discrete

import fortattack


class Duel(fortattack.Arena):
    """Rows of both sides, a mask and a mirror. The last agent of each team dies at the third step of five."""

    team_sizes = {"red": 3, "blue": 2}  # noqa: RUF012
    action_space = Discrete(5)
    mirror = {"actions": [0, 2, 1, 3, 4], "own": [0], "teammates": [1], "opponents": [1, 2]}  # noqa: RUF012

    def __init__(self, num_games, rng):
        self.steps, self.places = np.zeros(num_games, int), np.zeros((num_games, 5, 3))

    def reset(self, mask):
        self.steps[mask] = 0
        self.places[mask] = self.rng.uniform(-1, 2, self.places[mask].shape)

    def side(self, team):
        places = self.places[:, :3] if team == "red" else self.places[:, 3:]
        alive = np.ones(places.shape[:2], bool)
        alive[:, -1] = self.steps < 3
        return places, alive

    def observe(self, team):
        (own, alive), (others, others_alive) = self.side(team), self.side("blue" if team == "red" else "red")
        teammates = (own[:, None, :, :2] - own[:, :, None, :2]) * alive[:, None, :, None]
        opponents = np.insert(others[:, None] - own[:, :, None], 0, 1, axis=-1) * others_alive[:, None, :, None]
        mask = np.ones((*alive.shape, 5), bool)
        mask[..., 0] = own[..., 2] > 0
        return {"alive": alive, "own": own, "teammates": teammates, "opponents": opponents, "action_mask": mask}

    def step(self, actions):
        rewards, dies = {}, {}
        for team in self.team_sizes:
            own, alive = self.side(team)
            rewards[team] = actions[team] * own[..., 1] * alive
            dies[team] = np.zeros_like(alive)
            dies[team][:, -1] = self.steps == 2
        self.steps += 1
        self.places += self.rng.uniform(-0.3, 0.3, self.places.shape)
        done, red_won = self.steps == 5, rewards["red"].mean(1) > rewards["blue"].mean(1)
        scores = {"red": red_won, "blue": ~red_won}
        teams = {t: fortattack.TeamStep(rewards[t], dies[t] | done[:, None], False, scores[t]) for t in scores}
        return fortattack.Transition(teams, done)

    def state(self):
        return self.places[:, :, 0]

    def state_dict(self):
        return {"steps": self.steps.copy(), "places": self.places.copy()}

    def load_state_dict(self, state):
        self.steps, self.places = np.array(state["steps"]), np.array(state["places"])


class Pointing(Duel):
    points_at = "opponents"


class Maps(Duel):
    """Two maps too, whose keys are in no alphabetical order."""

    mirror = None

    def observe(self, team):
        obs = super().observe(team)
        grid = obs["own"][..., :, None] * obs["own"][..., None, :]
        return obs | {"terrain": np.stack([grid, np.sin(grid)], axis=-1), "fog": np.cos(grid)[..., None]}
