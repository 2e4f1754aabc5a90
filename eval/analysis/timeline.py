"""How each team's strategy changed in training, and an ensemble with one checkpoint for each strategy."""

import itertools
import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from eval.analysis import changes
from eval.analysis.behaviour import measure_behaviour
from eval.analysis.commands import ensemble_commands
from eval.analysis.scenes import Scene, typical_scenes
from eval.analysis.series import MOST_CHECKPOINTS, Series, load_series
from eval.analysis.strategies import Strategy, measured, strategies_of
from eval.play.waves import Progress
from fortattack.game.rules import GUARDS
from fortattack.utils.errors import InputError
from fortattack.utils.files import expanded
from fortattack.utils.settings import check_count

MOST_STRATEGIES = 5
_ALL_EPISODES = 9000  # by default, which the pairings share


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

        plot_timeline(self, expanded(out))

    def _of(self, team: str) -> list[Strategy]:
        if team not in self.strategies:
            raise InputError(f"the {team} did not learn in {self.series.name}: choose {' or '.join(self.strategies)}")
        return self.strategies[team]


def strategy_timeline(
    run: str | Path,
    episodes: int | None = None,
    *,
    most_checkpoints: int = MOST_CHECKPOINTS,
    most_strategies: int = MOST_STRATEGIES,
    seed: int = 0,
    device: Any = "cpu",
    progress: Progress | None = None,
) -> Timeline:
    """Play `episodes` of each of a run's checkpoints against each, and find where each team's play changes.

    By default that is 20 to 100, the more the fewer checkpoints there are. One that cannot be read is left out with a
    warning. It plays on this process alone, even under torchrun.
    """
    series = load_series(run, most_checkpoints, device)
    for line in series.damaged:
        warnings.warn(f"left out of the timeline: {line}", stacklevel=2)
    return timeline_of(series, episodes, most_strategies, seed, progress)


def timeline_of(
    series: Series, episodes: int | None, most: int = MOST_STRATEGIES, seed: int = 0, progress: Progress | None = None
) -> Timeline:
    if episodes is None:
        episodes = int(np.clip(_ALL_EPISODES // math.prod(map(len, series.players.values())), 20, 100))
    episodes, most = check_count("episodes", episodes, least=2), check_count("most_strategies", most)
    if len(series.updates) < 2 or not series.learned:
        raise InputError(f"a timeline needs two or more checkpoints of one team, and {series.name} has only one")
    played = measure_behaviour(
        teams=series.players, episodes=episodes, venue=series.venue, seed=seed, progress=progress
    )
    shape = *map(len, series.players.values()), episodes
    strategies, restless = {}, []
    for team, rng in zip(series.learned, np.random.default_rng(seed).spawn(2), strict=False):
        samples = measured(played, team).reshape(*shape, -1).swapaxes(0, team != GUARDS)
        cuts = list(itertools.islice(changes.find_cuts(changes.standardised(samples), rng), most))
        if len(cuts) == most:
            restless.append(team)
        strategies[team] = strategies_of(series, team, samples, cuts[: most - 1])
    notes = _notes(series, restless)
    return Timeline(series, strategies, played.scores[GUARDS].reshape(shape).mean(axis=2), episodes, seed, notes)


def _notes(series: Series, restless: list[str]) -> list[str]:
    kept = len(series.updates)
    thinned = f"Thinned to {kept} of {series.readable} checkpoints, evenly spread."
    capped = f"The {' and the '.join(restless)} changed more often: only the largest changes are kept."
    return [thinned] * (kept < series.readable) + [capped] * bool(restless)
