"""Keeping a losing team's signal alive, by letting it outnumber its opponents in some games."""

from fortattack.fort_arena import FortArena
from fortattack.rules import TEAMS
from master.master import Callback, Master
from master.metrics import Metrics

_FULL_BELOW, _NONE_ABOVE = 0.1, 0.4  # the losing team's win rate in fair games
_SMOOTHING = 0.1


class Handicap(Callback):
    """Up to a share `most` of the games start with the dominant team short of agents.

    The share fades as the other team learns to win, and to nothing as the budget runs out.
    """

    def __init__(self, arena: FortArena, most: float) -> None:
        self._shares, self._most = arena.handicaps, most

    def on_update(self, master: Master, metrics: Metrics) -> None:
        for team, rival in (TEAMS, TEAMS[::-1]):
            if master.rosters[rival].players[0].learner and f"{rival}/win_rate" in metrics:
                need = min(max((_NONE_ABOVE - metrics[f"{rival}/win_rate"]) / (_NONE_ABOVE - _FULL_BELOW), 0), 1)
                target = self._most * need * min(1, 4 * (1 - metrics["progress"]))
                self._shares[team] += _SMOOTHING * (target - self._shares[team])
                metrics[f"{team}/handicap"] = self._shares[team]
