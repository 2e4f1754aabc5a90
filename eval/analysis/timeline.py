"""How each team's strategy changed in training, and an ensemble with one checkpoint for each strategy."""

import itertools
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from eval.analysis import changes
from eval.analysis.behaviour import FEATURES, Behaviour, measure_behaviour
from eval.analysis.commands import ensemble_commands
from eval.analysis.scenes import Scene, typical_scenes
from eval.analysis.series import MOST_CHECKPOINTS, Series, load_series
from eval.play import Progress
from fortattack.errors import InputError
from fortattack.rules import GUARDS
from fortattack.settings import check_count

EPISODES, MOST_STRATEGIES = 30, 5
# What is known of a team in an episode: whether it won, its agents' mean features, and how far apart they kept.
MEASURES = ("win_rate", *FEATURES, "x_spread", "advance_spread")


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


@dataclass(frozen=True, eq=False)
class Timeline:
    series: Series
    strategies: dict[str, list[Strategy]]  # for each team that learned, in order
    guard_win: np.ndarray  # [guards, attackers] of `series.players`
    episodes: int  # in each of those cells
    seed: int
    notes: list[str]  # on whatever was thinned or left out

    def cuts(self, team: str) -> list[int]:
        """The first checkpoint of each new strategy."""
        return [strategy.first for strategy in self._of(team)[1:]]

    def ensemble(self, team: str) -> list[str]:
        """PLAYERs that differ from one another, for `sweep` or for training the other team."""
        return [strategy.player for strategy in self._of(team) if strategy.in_ensemble]

    def commands(self, team: str) -> list[str]:
        """Shell commands that sweep and train the other team against `team`'s ensemble."""
        return ensemble_commands(self.series, team, self.ensemble(team))

    @cached_property
    def scenes(self) -> dict[str, list[Scene]]:
        """By team, a frame of each strategy."""
        wanted = [(each.team, each.typical) for each in itertools.chain(*self.strategies.values())]
        scenes = typical_scenes(self.series, wanted, self.seed)
        return {team: [scene for scene in scenes if scene.team == team] for team in self.strategies}

    def rows(self) -> list[dict[str, Any]]:
        """One for each strategy."""
        return [
            {name: value for name, value in vars(strategy).items() if name not in ("means", "changed")} | strategy.means
            for strategy in itertools.chain(*self.strategies.values())
        ]

    def plot(self, out: str | Path) -> None:
        """Both teams' reward curves, with the changes marked and a frame of each strategy, as PNG, PDF or SVG."""
        from eval.analysis.timeline_plot import plot_timeline  # which imports this module

        plot_timeline(self, Path(out))

    def _of(self, team: str) -> list[Strategy]:
        if team not in self.strategies:
            raise InputError(f"the {team} did not learn in {self.series.name}: choose {' or '.join(self.strategies)}")
        return self.strategies[team]


def strategy_timeline(
    run: str | Path,
    episodes: int = EPISODES,
    *,
    most_checkpoints: int = MOST_CHECKPOINTS,
    most_strategies: int = MOST_STRATEGIES,
    seed: int = 0,
    device: Any = "cpu",
    progress: Progress | None = None,
) -> Timeline:
    """Play `episodes` of each of a run's checkpoints against each, and find where each team's play changes.

    A checkpoint that cannot be read is left out with a warning. It plays on this process alone, even under torchrun.
    """
    series = load_series(run, most_checkpoints, device)
    for line in series.damaged:
        warnings.warn(f"left out of the timeline: {line}", stacklevel=2)
    return timeline_of(series, episodes, most_strategies, seed, progress)


def timeline_of(
    series: Series, episodes: int, most: int = MOST_STRATEGIES, seed: int = 0, progress: Progress | None = None
) -> Timeline:
    episodes, most = check_count("episodes", episodes, least=2), check_count("most_strategies", most)
    if len(series.updates) < 2 or not series.learned:
        raise InputError(f"a timeline needs two or more checkpoints of one team, and {series.name} has only one")
    played = measure_behaviour(
        teams=series.players, episodes=episodes, venue=series.venue, seed=seed, progress=progress
    )
    shape = *map(len, series.players.values()), episodes
    notes, strategies = _thinning(series), {}
    for team, rng in zip(series.learned, np.random.default_rng(seed).spawn(2), strict=False):
        samples = _measured(played, team).reshape(*shape, -1).swapaxes(0, team != GUARDS)
        cuts = list(itertools.islice(changes.find_cuts(changes.standardised(samples), rng), most))
        if len(cuts) == most:
            notes.append(f"The {team} changed more often than is shown: only their largest changes are marked.")
        strategies[team] = _strategies(series, team, samples, cuts[: most - 1])
    return Timeline(series, strategies, played.scores[GUARDS].reshape(shape).mean(axis=2), episodes, seed, notes)


def _measured(played: Behaviour, team: str) -> np.ndarray:
    """[pairings, episodes, MEASURES]"""
    spreads = [played.feature(team, name).std(axis=2) for name in ("x", "advance")]
    return np.dstack([played.scores[team], played.features[team].mean(axis=2), *spreads]).astype(np.float32)


def _strategies(series: Series, team: str, samples: np.ndarray, cuts: list[int]) -> list[Strategy]:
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
            changed = [MEASURES[measure] for measure in np.argsort(-moved)[:3]]
        span, name = (updates[stretch[0]], updates[stretch[-1]], updates[index]), series.players[team][index].name
        return Strategy(team, *span, name, index in ensemble, means, distance, changed)

    return list(map(strategy, [None, *stretches], stretches, typical))


def _thinning(series: Series) -> list[str]:
    kept = len(series.updates)
    return [f"Thinned to {kept} of {series.readable} checkpoints, evenly spread."] * (kept < series.readable)
