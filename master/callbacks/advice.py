"""Warnings of what only shows once a game is played."""

import warnings

from fortattack.envs.arena import movers
from master.master import Callback, Master
from master.rollout.metrics import Metrics


class Advice(Callback):
    """Passes on the arena's notes after the first `said`, and says if turns come round too slowly to learn from."""

    def __init__(self, said: int) -> None:
        self._said, self._checks_turns = said, True

    def on_update(self, master: Master, metrics: Metrics) -> None:
        notes = list(master.arena.notes)
        news, self._said = notes[self._said :], len(notes)
        if self._checks_turns and (team := _kept_waiting(master)):
            self._checks_turns = False
            news.append(
                f"most moves of {team} are not learnt from, as its next turn comes only after the rollout's "
                f"{master.num_steps} steps: raise --num-steps"
            )
        for text in news if master.cluster.leads else ():
            warnings.warn(text, stacklevel=1)


def _kept_waiting(master: Master) -> str:
    for team, rollout in master.rollouts.items():
        if "waiting" in rollout.observations and 2 * rollout.acting.sum() < movers(rollout.observations).sum():
            return team
    return ""
