"""Warnings of what only shows once a game is played."""

import warnings

from master.master import Callback, Master
from master.rollout.metrics import Metrics


class Advice(Callback):
    """Passes on the arena's notes after the first `said`."""

    def __init__(self, said: int) -> None:
        self._said = said

    def on_update(self, master: Master, metrics: Metrics) -> None:
        notes = list(master.arena.notes)
        news, self._said = notes[self._said :], len(notes)
        for text in news if master.cluster.leads else ():
            warnings.warn(text, stacklevel=1)
