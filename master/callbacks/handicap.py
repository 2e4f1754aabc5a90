"""Keeping a losing team's signal alive, by letting it outnumber its opponents in some games."""

import itertools

from master.master import Callback, Master
from master.rollout.metrics import Metrics

_FULL_BELOW, _NONE_ABOVE = 0.1, 0.4  # the losing team's score in fair games
_SMOOTHING = 0.1


class Handicap(Callback):
    """Up to a share `most` of the games start with the dominant team short of agents.

    The share fades as the other team learns to win, and to nothing as the budget runs out.
    It does nothing in an arena that has no `handicaps`.
    """

    def __init__(self, most: float) -> None:
        self._most = most
        self._shares: dict[str, float] = {}  # the arena's own, by team

    def on_start(self, master: Master) -> None:
        self._shares = master.arena.handicaps
        for team, share in self._shares.items():  # a resumed run may have had a higher limit
            self._shares[team] = min(share, self._most)

    def on_update(self, master: Master, metrics: Metrics) -> None:
        if not (self._shares and self._most):
            return
        for team, rival in itertools.permutations(self._shares, 2):
            if master.rosters[rival].players[0].learner and f"{rival}/score" in metrics:
                need = min(max((_NONE_ABOVE - metrics[f"{rival}/score"]) / (_NONE_ABOVE - _FULL_BELOW), 0), 1)
                fade = min(1, 4 * (1 - metrics["progress"]))  # over the last quarter of the budget
                target = self._most * need * fade
                self._shares[team] += _SMOOTHING * (target - self._shares[team])
                metrics[f"{team}/handicap"] = self._shares[team]
