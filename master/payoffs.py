"""A running table of results between the players of two teams."""

from dataclasses import dataclass

import numpy as np

from master.solvers import ELO_PER_LOGIT, bradley_terry, nash

_PRIOR_GAMES = 2.0


@dataclass(frozen=True)
class Standings:
    """What a table says. Pairs hold the first team's players, then the second's."""

    win_rate: np.ndarray  # [R, C], of the first team; cells with few games lean on the ratings
    ratings: tuple[np.ndarray, np.ndarray]
    mixtures: tuple[np.ndarray, np.ndarray]  # the Nash equilibrium
    value: float

    def win_rates(self, side: int) -> np.ndarray:
        """[own players, opponents], for side 0 or 1."""
        return 1 - self.win_rate.T if side else self.win_rate


@dataclass
class Payoffs:
    counts: np.ndarray  # [R, C, 2]: the first team's wins, and the games. Side 0 has the rows, and side 1 the columns

    def add(self, rows: np.ndarray, columns: np.ndarray, scores: np.ndarray) -> None:
        np.add.at(self.counts, (rows, columns), np.stack([scores, np.ones_like(scores)], axis=-1))

    def inherit(self, side: int, heir: int, source: int) -> None:
        """Give player `heir`, who may be one past the last, the record of `source`."""
        order = list(range(self.counts.shape[side]))
        order[heir : heir + 1] = [source]
        self.counts = self.counts.take(order, axis=side)

    def standings(self) -> Standings:
        wins, games = self.counts[..., 0], self.counts[..., 1]
        rows, columns = bradley_terry(wins, games)
        expected = 1 / (1 + np.exp((columns - rows[:, None]) / ELO_PER_LOGIT))
        win_rate = (wins + _PRIOR_GAMES * expected) / (games + _PRIOR_GAMES)
        equilibrium = nash(win_rate)
        return Standings(win_rate, (rows, columns), (equilibrium.rows, equilibrium.columns), equilibrium.value)
