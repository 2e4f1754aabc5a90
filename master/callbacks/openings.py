"""When training's episodes get an opening. rollout/openings.py says what one is for."""

from master.config.config import Config
from master.master import Callback, Master
from master.rollout.metrics import Metrics

_SHARE = 0.5  # of the episodes
_LAST_PROGRESS = 0.5  # the rest of the budget goes to the plan that the team has settled on


class OpeningSchedule(Callback):
    def __init__(self, longest: int) -> None:
        self._longest = longest

    def on_update(self, master: Master, metrics: Metrics) -> None:
        openings = master.collector.openings
        if self._longest:
            metrics["opening_share"] = openings.share
        openings.longest = self._longest
        openings.share = _SHARE if self._longest and metrics["progress"] < _LAST_PROGRESS else 0.0


def opening_notes(config: Config, progress: float, is_asked_for: bool) -> list[str]:
    """For a run that begins at this `progress`: what its openings are, or why they will not do what was meant."""
    longest, sample = config.run.openings, config.facts.sample
    if not longest:
        return []
    if progress >= _LAST_PROGRESS:
        too_late = "The run is past half of its whole budget, where openings end. To have them, start a new one."
        return [too_late] if is_asked_for else []
    note = f"For half the budget, half the episodes open with one random action, repeated for up to {longest} steps."
    if sample and longest >= sample.episode_steps:
        note += " That can fill an episode, from which nothing is then learnt: lower --openings."
    return [note]
