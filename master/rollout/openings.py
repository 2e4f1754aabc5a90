"""Exploring starts: some of training's episodes open with the learners repeating one random action.

Sampled actions cancel out, over steps and over teammates, so a team never strays far from its usual plan. An opening
takes it somewhere else. It learns to play on from there and, as openings come in every length, to get there itself.
"""

import copy
from typing import Any

import numpy as np

from fortattack.envs.arena import Arena, Observation, select_games
from fortattack.envs.spaces import Actions


class Openings:
    """Those of an arena's B games. A `share` of new episodes get one, of up to `longest` steps."""

    def __init__(self, arena: Arena) -> None:
        self.share, self.longest = 0.0, 0
        self.steps = np.zeros(arena.num_games, np.int64)  # how long each episode's is
        self._likings = {  # of each option and number, from 0 to 1
            team: np.zeros((arena.num_games, space.actions.mask_size), np.float32)
            for team, space in arena.spaces.items()
        }

    def draw(self, games: np.ndarray, rng: np.random.Generator) -> None:
        """For the new episodes in these games."""
        self.steps[games] = 0
        if self.share:
            games = games[rng.random(len(games)) < self.share]
            self.steps[games] = rng.integers(1, self.longest + 1, len(games))
            for likings in self._likings.values():
                likings[games] = rng.random(likings[games].shape)

    def actions(self, team: str, seen: Observation, space: Actions) -> np.ndarray:
        """[B, N, ...]: of what each agent is allowed, that which its team likes best in this episode."""
        *likings, numbers = np.split(self._likings[team][:, None], np.cumsum(space.choices, dtype=int), axis=-1)
        return space.choose(seen["alive"], seen.get("action_mask"), likings, 2 * numbers - 1)

    def part(self, games: slice) -> "Openings":
        """A view of these games."""
        part = copy.copy(self)
        part.steps, part._likings = self.steps[games], select_games(self._likings, games)
        return part

    def state_dict(self) -> dict[str, Any]:
        return {"share": self.share, "longest": self.longest, "steps": self.steps, "likings": self._likings}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.share, self.longest, self.steps[:] = state["share"], state["longest"], state["steps"]
        for team, likings in self._likings.items():
            likings[:] = state["likings"][team]
