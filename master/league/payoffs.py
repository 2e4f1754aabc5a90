"""Running results between the players of any number of teams, as a zero-sum table for each pair of teams.

A table of whole line-ups would grow exponentially with the teams, and stay empty. Instead an episode counts for a pair
as far as one of the two won it. If teams win in proportion to their strengths, as ratings assume, then the share of
those wins that each takes does not depend on who else was playing. A side is a team's index.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations, permutations
from typing import Self

import numpy as np

from master.league.solvers import ELO_PER_LOGIT, Equilibrium, Pair, joint_ratings, nash

_PRIOR_GAMES = 2.0


@dataclass(frozen=True)
class Standings:
    """The scores, ratings and Nash mixtures that follow from the results so far."""

    ratings: list[np.ndarray]  # by side, on one scale
    tables: dict[Pair, np.ndarray]  # [R, C]: the rows' mean scores; cells with few games lean on the ratings
    _solved: dict[Pair, Equilibrium] = field(default_factory=dict)

    def scores(self, side: int, rival: int) -> np.ndarray:
        """The side's mean score in each pairing, [its players, the rival's]."""
        return self.tables[side, rival] if side < rival else 1 - self.tables[rival, side].T

    def equilibrium(self, pair: Pair) -> Equilibrium:
        """The Nash equilibrium of two teams' table. It is solved on demand, as it costs far more than the rest."""
        if pair not in self._solved:
            self._solved[pair] = nash(self.tables[pair])
        return self._solved[pair]

    def mixture(self, side: int, rival: int) -> np.ndarray:
        """The Nash mixture of the side's players, in its table with the rival."""
        return self.equilibrium((side, rival)).rows if side < rival else self.equilibrium((rival, side)).columns


class Payoffs:
    def __init__(self, sizes: Sequence[int]) -> None:
        """Empty tables, for sides with `sizes` players each."""
        self._sizes = list(sizes)
        # [R, C, 2]: the rows' total score, and the games. The lower side has the rows.
        self.counts = {(a, b): np.zeros((sizes[a], sizes[b], 2)) for a, b in combinations(range(len(sizes)), 2)}
        # [R, C]: the games that were really played. `counts` also fade, and are handed on to copies of a player.
        self.played = {pair: np.zeros(counts.shape[:2]) for pair, counts in self.counts.items()}
        # [R, C, 2]: the draws, and the games that they were counted in. They fade and are handed on as `counts` are.
        self.draws = {pair: np.zeros_like(counts) for pair, counts in self.counts.items()}

    def add(self, players: Sequence[np.ndarray], scores: Sequence[np.ndarray]) -> None:
        """Count E episodes, given each side's players [E] and scores [E]."""
        if len(scores) == 2:  # as in a match's table, whatever the first team does not win goes to the second
            scores = scores[0], 1 - scores[0]
        for (a, b), table in self._tables_to_count(len(scores)).items():
            cells, games = (players[a], players[b]), scores[a] + scores[b]
            np.add.at(self.counts[table], cells, np.stack([scores[a], games], axis=-1))
            np.add.at(self.draws[table], cells, np.stack([games * (scores[a] == scores[b]), games], axis=-1))
            np.add.at(self.played[table], cells, games)

    def win_rates(self, standings: Standings, side: int, rival: int) -> np.ndarray:
        """The side's win rate in each pairing, [its players, the rival's]: its score, less what the draws gave.

        Cells with few games lean on the share of draws in the whole table.
        """
        table = self._tables_to_count(len(standings.ratings))[min(side, rival), max(side, rival)]
        draws, games = np.moveaxis(self.draws[table], -1, 0)
        usual = draws.sum() / games.sum() if games.any() else 0.0
        drawn = (draws + _PRIOR_GAMES * usual) / (games + _PRIOR_GAMES)
        return (standings.scores(side, rival) - (drawn if side < rival else drawn.T) / 2).clip(min=0)

    def has_record(self, side: int, player: int) -> bool:
        """Whether any game counts for the player: its own, or one that it inherited."""
        return any(table.take(player, pair.index(side)).any() for pair, table in self.counts.items() if side in pair)

    def games(self, pair: Pair) -> np.ndarray:
        """[R, C]: how often the players have met."""
        return self.played[pair]

    def _tables_to_count(self, teams: int) -> dict[Pair, Pair]:
        """For the team in the rows and the team in the columns, their table."""
        return {pair: pair for pair in self.counts}

    def fade(self, changed: Sequence[np.ndarray], factor: float) -> None:
        """Discount the records of the players who have `changed`: a mask for each side."""
        for (a, b), counts in self.counts.items():
            cells = changed[a][:, None] | changed[b]
            counts[cells] *= factor
            self.draws[a, b][cells] *= factor

    def inherit(self, side: int, heir: int, source: int) -> None:
        """Give player `heir`, who may be one past the last, the record of `source`."""
        order = list(range(self._sizes[side]))
        order[heir : heir + 1] = [source]  # a slice, so that one past the last is appended
        self._sizes[side] = len(order)
        for pair, counts in self.counts.items():
            if side in pair:
                axis = pair.index(side)
                self.counts[pair], self.played[pair] = counts.take(order, axis), self.played[pair].take(order, axis)
                self.draws[pair] = self.draws[pair].take(order, axis)
                self.played[pair].swapaxes(0, axis)[heir] = 0

    def standings(self) -> Standings:
        records = {pair: (counts[..., 0], counts[..., 1]) for pair, counts in self.counts.items()}
        ratings, tables = joint_ratings(self._sizes, records), {}
        for (a, b), (wins, games) in records.items():
            expected = 1 / (1 + np.exp((ratings[b] - ratings[a][:, None]) / ELO_PER_LOGIT))
            tables[a, b] = (wins + _PRIOR_GAMES * expected) / (games + _PRIOR_GAMES)
        return Standings(ratings, tables)

    def state_dict(self) -> dict[str, np.ndarray]:
        """Copies of every table's cells, one after another."""
        return {
            "payoffs": np.concatenate([counts.reshape(-1, 2) for counts in self.counts.values()]),
            "draws": np.concatenate([draws.reshape(-1, 2) for draws in self.draws.values()]),
            "played": np.concatenate([played.ravel() for played in self.played.values()]),
        }

    @classmethod
    def from_state_dict(cls, sizes: Sequence[int], state: dict[str, np.ndarray]) -> Self:
        payoffs = cls(sizes)
        _unpack(state["payoffs"], list(payoffs.counts.values()))
        for name, tables in (("played", payoffs.played), ("draws", payoffs.draws)):
            if name in state:  # a table that was not stored starts empty
                _unpack(state[name], list(tables.values()))
        return payoffs


class SymmetricPayoffs(Payoffs):
    """One table, for teams that all field the same players. Each result counts from both sides.

    So i's score against j is 1 less j's against i, and the rows and the columns get the same ratings.
    """

    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__(sizes[:2])
        self._teams = len(sizes)

    def has_record(self, side: int, player: int) -> bool:
        return super().has_record(0, player)

    def games(self, pair: Pair) -> np.ndarray:
        played = self.played[pair]
        return played / (1 + np.eye(len(played)))  # a game against oneself has both its sides in one cell

    def _tables_to_count(self, teams: int) -> dict[Pair, Pair]:
        return dict.fromkeys(permutations(range(teams), 2), (0, 1))

    def inherit(self, side: int, heir: int, source: int) -> None:
        for axis in (0, 1):
            super().inherit(axis, heir, source)

    def standings(self) -> Standings:
        own = super().standings()
        tables = dict.fromkeys(combinations(range(self._teams), 2), own.tables[0, 1])
        return Standings([own.ratings[0]] * self._teams, tables)


def _unpack(cells: np.ndarray, tables: list[np.ndarray]) -> None:
    """Fill the `tables` from their cells, which `state_dict` put one after another."""
    ends = np.cumsum([table.size for table in tables])
    for table, kept in zip(tables, np.split(cells.ravel(), ends[:-1]), strict=True):
        table[:] = kept.reshape(table.shape)
