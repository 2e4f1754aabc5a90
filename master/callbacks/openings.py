"""When training's episodes get an opening. rollout/openings.py says what one is for."""

from master.master import Callback, Master
from master.rollout.metrics import Metrics

_SHARE = 0.5  # of the episodes
_LAST_PROGRESS = 0.5  # the rest of the budget goes to the plan that the team has settled on


class OpeningSchedule(Callback):
    def __init__(self, longest: int) -> None:
        self._longest = longest

    def on_update(self, master: Master, metrics: Metrics) -> None:
        openings, is_on = master.collector.openings, self._longest and metrics["progress"] < _LAST_PROGRESS
        openings.share, openings.longest = (_SHARE if is_on else 0.0), self._longest
