"""The strategies of a team: the stretches of a run that lie between the changes in its play."""

import itertools
from dataclasses import dataclass

import numpy as np

from eval.analysis.measures import Measure
from eval.analysis.timeline import changes
from eval.analysis.timeline.series import Series


@dataclass(frozen=True)
class Strategy:
    """A stretch of checkpoints in which a team played alike."""

    team: str
    first: int  # updates
    last: int
    typical: int
    player: str  # the typical checkpoint, as RUN@N
    in_ensemble: bool
    means: dict[str, float]  # of each measure, over the stretch and all opponents
    distance: float | None  # from the strategy before, in deviations between episodes
    changed: list[str]  # the measures that moved most since then, the most first

    @property
    def span(self) -> str:
        return f"{self.first}–{self.last}" if self.first < self.last else str(self.first)


def strategies_of(
    series: Series, team: str, measures: dict[str, Measure], episodes: np.ndarray, most: int, rng: np.random.Generator
) -> tuple[list[Strategy], bool]:
    """Split a team's checkpoints into at `most` so many strategies, and say whether it had more.

    `episodes` [checkpoints, opponents, E] are indices into each of the `measures`.
    """
    samples = np.stack([each.values for each in measures.values()], axis=-1, dtype=np.float32)[episodes]
    units, weights = np.array([(each.unit, each.weight) for each in measures.values()], np.float32).T
    scaled, updates = changes.standardised(samples / units) * weights, series.updates
    cuts = list(itertools.islice(changes.find_cuts(scaled, rng), most))
    stretches = changes.stretches(cuts[: most - 1], len(samples))
    # Checkpoint 0 is untrained, so it stands for a strategy only when alone, and joins no ensemble.
    typical = [changes.most_typical(scaled, each, [i for i in each if updates[i]] or each) for each in stretches]
    ensemble = changes.distinct(scaled, [index for index in typical if updates[index]])

    def strategy(before: range | None, stretch: range, index: int) -> Strategy:
        means = dict(zip(measures, samples[stretch].mean(axis=(0, 1, 2), dtype=float).tolist(), strict=True))
        distance, changed = None, []
        if before:
            moved = np.abs(scaled[stretch].mean(axis=(0, 1, 2)) - scaled[before].mean(axis=(0, 1, 2)))
            distance = changes.distance(scaled[before], scaled[stretch])
            changed = [list(measures)[measure] for measure in np.argsort(-moved)[:3]]
        span, name = (updates[stretch[0]], updates[stretch[-1]], updates[index]), series.players[team][index].name
        return Strategy(team, *span, name, index in ensemble, means, distance, changed)

    return list(map(strategy, [None, *stretches], stretches, typical)), len(cuts) == most


def labels(strategies: dict[str, list[Strategy]]) -> dict[str, list[str]]:
    """G1 for the guards' first strategy. Where teams share an initial, their names are spelled out."""
    short = len({team[:1].upper() for team in strategies}) == len(strategies)
    stems = {team: team[:1].upper() if short else f"{team} " for team in strategies}
    return {team: [f"{stems[team]}{n}" for n in range(1, len(own) + 1)] for team, own in strategies.items()}
