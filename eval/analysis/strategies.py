"""What is measured of a team along a run, and the strategies that lie between its changes."""

from dataclasses import dataclass

import numpy as np

from eval.analysis import changes
from eval.analysis.behaviour import FEATURES, Behaviour
from eval.analysis.series import Series

# What is known of a team in an episode: whether it won, its agents' mean features, and how far apart they kept.
MEASURES = {
    "win_rate": "over all the opponents in the cross-play",
    **FEATURES,
    "x_spread": "the deviation of x between teammates",
    "advance_spread": "the deviation of advance between teammates",
}


@dataclass(frozen=True)
class Strategy:
    """A stretch of checkpoints in which a team played alike."""

    team: str
    first: int  # updates
    last: int
    typical: int
    player: str  # the typical checkpoint, as RUN@N
    in_ensemble: bool
    means: dict[str, float]  # of the MEASURES, over the stretch and all opponents
    distance: float | None  # from the strategy before, in deviations between episodes
    changed: list[str]  # the measures that moved most since then, the most first

    @property
    def span(self) -> str:
        return f"{self.first}–{self.last}" if self.first < self.last else str(self.first)


def measured(played: Behaviour, team: str) -> np.ndarray:
    """[pairings, episodes, MEASURES]"""
    spreads = [played.feature(team, name).std(axis=2) for name in ("x", "advance")]
    return np.dstack([played.scores[team], played.features[team].mean(axis=2), *spreads]).astype(np.float32)


def strategies_of(series: Series, team: str, samples: np.ndarray, cuts: list[int]) -> list[Strategy]:
    """From `samples` [checkpoints, opponents, episodes, MEASURES], and the indices at which new ones begin."""
    scaled, updates, stretches = changes.standardised(samples), series.updates, changes.stretches(cuts, len(samples))
    # Checkpoint 0 is untrained, so it stands for a strategy only when alone, and joins no ensemble.
    typical = [changes.most_typical(scaled, each, [i for i in each if updates[i]] or each) for each in stretches]
    ensemble = changes.distinct(scaled, [index for index in typical if updates[index]])

    def strategy(before: range | None, stretch: range, index: int) -> Strategy:
        means = dict(zip(MEASURES, samples[stretch].mean(axis=(0, 1, 2), dtype=float).tolist(), strict=True))
        distance, changed = None, []
        if before:
            moved = np.abs(scaled[stretch].mean(axis=(0, 1, 2)) - scaled[before].mean(axis=(0, 1, 2)))
            distance = changes.distance(scaled[before], scaled[stretch])
            changed = [list(MEASURES)[measure] for measure in np.argsort(-moved)[:3]]
        span, name = (updates[stretch[0]], updates[stretch[-1]], updates[index]), series.players[team][index].name
        return Strategy(team, *span, name, index in ensemble, means, distance, changed)

    return list(map(strategy, [None, *stretches], stretches, typical))
