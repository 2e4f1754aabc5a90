"""Kuhn poker: fortattack train --config examples/solved/kuhn.toml

Each player antes a chip and is dealt one of three cards. They take turns to pass, or to bet one more chip. A pass after
a bet folds. After two passes or two bets, the higher card takes the pot. At equilibrium the first loses 1/18 a hand.
"""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

import fortattack

TEAMS = "first", "second"
MOST_CHIPS = 2
# The moves so far, with p for a pass and b for a bet. A hand goes on after the first four.
HISTORIES = "", "p", "b", "pb", "pp", "bp", "bb", "pbp", "pbb"
NEXT = np.array([[HISTORIES.index(history + move) for move in "pb"] for history in HISTORIES[:4]])
MOVER = np.array([0, 1, 1, 0, -1, -1, -1, -1, -1])
# The first player's chips are FOLD, plus SHOWDOWN with the higher card or less it with the lower.
FOLD = np.array([0, 0, 0, 0, 0, 1, 0, -1, 0])
SHOWDOWN = np.array([0, 0, 0, 0, 1, 0, 2, 0, 2])


class Kuhn(fortattack.Arena):
    action_space = Discrete(2)  # pass, bet

    def __init__(self, num_games: int, rng: np.random.Generator) -> None:
        self.team_sizes = dict.fromkeys(TEAMS, 1)
        self.cards = np.zeros((num_games, 2), np.int64)
        self.history = np.zeros(num_games, np.int64)

    def reset(self, mask: np.ndarray) -> None:
        self.cards[mask] = self.rng.random((mask.sum(), 3)).argsort(axis=1)[:, :2]
        self.history[mask] = 0

    def observe(self, team: str) -> dict[str, np.ndarray]:
        """A player sees its card and the moves so far, as one of 12 cases. Out of turn, its one action is ignored."""
        seat, alive = TEAMS.index(team), np.ones((self.num_games, 1), bool)
        own = (self.cards[:, seat, None, None] == np.arange(3)[:, None]) & (self.history[:, None, None] == np.arange(4))
        allowed = np.hstack([alive, MOVER[self.history, None] == seat])
        return {"alive": alive, "own": own.reshape(-1, 1, 12), "action_mask": allowed[:, None]}

    def step(self, actions: dict[str, np.ndarray]) -> fortattack.Transition:
        move = np.where(MOVER[self.history] == 0, actions["first"][:, 0], actions["second"][:, 0])
        self.history = NEXT[self.history, move]
        done = MOVER[self.history] < 0
        chips = FOLD[self.history] + SHOWDOWN[self.history] * np.sign(self.cards[:, 0] - self.cards[:, 1])
        # A score is a win, a draw or a loss. One chip counts as a win half of the time, so its mean is 1/2 + chips / 4.
        lead = np.sign(chips) * (MOST_CHIPS * self.rng.random(self.num_games) < abs(chips))
        teams = {
            team: fortattack.TeamStep(sign * chips, done, np.zeros_like(done), (1 + sign * lead) / 2)
            for team, sign in zip(TEAMS, (1, -1), strict=True)
        }
        return fortattack.Transition(teams, done)

    def state_dict(self) -> dict[str, Any]:
        return {"cards": self.cards, "history": self.history}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
