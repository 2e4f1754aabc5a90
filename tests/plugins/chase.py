"""A tiny batched game, written as people write them: in float64, with arrays that it reuses."""

import numpy as np
from gymnasium.spaces import Discrete

import fortattack

MOVES = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])


def homing(obs, rng):
    return (obs["opponents"][:, :, 0, 1:] @ MOVES.T).argmax(-1)


class Chase(fortattack.Arena):
    """Red wins by catching a blue within `limit` steps."""

    team_sizes = {"red": 2, "blue": 3}  # noqa: RUF012
    action_space = Discrete(5)
    positions = {"own": (0, 1), "teammates": (1, 2), "opponents": (1, 2)}  # noqa: RUF012
    scripts = {"homing": homing}  # noqa: RUF012

    def __init__(self, num_games, rng, size=1.0, limit=6, title="chase"):
        self.size, self.limit, self.t = size, limit, np.zeros(num_games, int)
        self.xy = {team: np.zeros((num_games, n, 2)) for team, n in self.team_sizes.items()}

    def reset(self, mask):
        self.t[mask] = 0
        for xy in self.xy.values():
            xy[mask] = self.rng.uniform(-self.size, self.size, xy[mask].shape)

    def observe(self, team):
        own = self.xy[team]
        rows = {
            "teammates" if other == team else "opponents": np.insert(xy[:, None] - own[:, :, None], 0, 1, axis=-1)
            for other, xy in self.xy.items()
        }
        return {"alive": np.ones(own.shape[:2], bool), "own": own, **rows}

    def step(self, actions):
        assert (self.t < self.limit).all()
        self.t += 1
        for team, xy in self.xy.items():
            xy += 0.2 * MOVES[actions[team]] + self.rng.normal(0, 0.01, xy.shape)
        caught = (np.linalg.norm(self.xy["red"][:, :, None] - self.xy["blue"][:, None], axis=-1) < 0.2).any((1, 2))
        done = caught | (self.t == self.limit)
        won = {"red": caught, "blue": ~caught}
        return fortattack.Transition({t: fortattack.TeamStep(won[t] * done, done, False, won[t]) for t in won}, done)


class Saved(Chase):
    def observe(self, team):
        obs = super().observe(team)
        return obs | {"own": obs["own"] + self.rng.normal(0, 0.01, obs["own"].shape)}

    def state_dict(self):
        return vars(self)

    def load_state_dict(self, state):
        vars(self).update(state)

    def state(self):
        return np.hstack([xy.reshape(self.num_games, -1) for xy in self.xy.values()])

    def frame(self, game):
        return np.full((32, 32, 3), 40 * self.t[game], np.uint8)
