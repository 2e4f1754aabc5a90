"""How each team's strategy changed in training, and an ensemble with one checkpoint for each strategy."""

import itertools
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eval.analysis import MOST_EPISODES
from eval.analysis.fort.lens import FORT
from eval.analysis.fort.tracks import has_fort
from eval.analysis.history import read_history
from eval.analysis.measures import ANY_GAME, SCENE_EPISODES, Lens, Measure, Scene
from eval.analysis.timeline.commands import ensemble_commands
from eval.analysis.timeline.series import MOST_CHECKPOINTS, Series, load_series, run_options
from eval.analysis.timeline.strategies import Strategy, strategies_of
from eval.scoring.records import figures_of, records_of
from eval.wording import listed, sentence_case, team_phrase
from fortattack.game.rules import GUARDS
from fortattack.utils.errors import InputError
from fortattack.utils.outputs import Outputs
from fortattack.utils.settings import check_count
from master.rollout.waves import Progress
from master.runs.folder import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from eval.plots.bands import Band

MOST_STRATEGIES = 5
_ALL_EPISODES, _ALL_WORKER_EPISODES = 9000, 2000  # by default, which the pairings share


@dataclass(frozen=True, eq=False)
class Timeline:
    series: Series
    strategies: dict[str, list[Strategy]]  # for each team that learned, in order
    records: dict[str, np.ndarray]  # by team: a `Record` for each of [its players, their opponents]
    episodes: int  # in each of those cells
    seed: int
    notes: list[str]  # on whatever was thinned or left out
    meanings: dict[str, str]  # of each measure
    headline: str  # the game and its teams
    conditions: list[str]  # sentences on whatever was not the default
    lens: Lens

    @property
    def scores(self) -> dict[str, np.ndarray]:
        """By team, [its players, their opponents]. A draw counts half."""
        return {team: figures_of(records, "score") for team, records in self.records.items()}

    @property
    def guard_win(self) -> np.ndarray:
        """The guards' win rates, [guards, attackers] of `series.players`."""
        return self.scores[GUARDS]

    def cuts(self, team: str) -> list[int]:
        """The first checkpoint of each new strategy. The change came at some time since the checkpoint before."""
        return [strategy.first for strategy in self._strategies_of(team)[1:]]

    def ensemble(self, team: str) -> list[str]:
        """PLAYERs that differ from one another, for `sweep` or for training the other teams."""
        return [strategy.player for strategy in self._strategies_of(team) if strategy.in_ensemble]

    def commands(self, team: str) -> list[str]:
        """Shell commands that sweep and train the other teams against `team`'s ensemble."""
        return ensemble_commands(self.series, team, self.ensemble(team))

    @cached_property
    def scenes(self) -> dict[str, list[Scene]]:
        """By team, a picture of each strategy against the opponents of its time, or none if the game cannot draw."""
        series, wanted = self.series, list(itertools.chain(*self.strategies.values()))
        pairings = np.repeat([series.contemporaries(each.typical) for each in wanted], SCENE_EPISODES, axis=0)
        with series.matchup(len(pairings), self.seed, frames=True) as matchup:
            scenes = iter(self.lens.scenes(matchup, pairings, [each.team for each in wanted]))
        return {team: list(itertools.islice(scenes, len(own))) for team, own in self.strategies.items()}

    @cached_property
    def curves(self) -> tuple[str, dict[str, "Band"]]:
        """What is plotted, and each team's curve by update: its learning curve, or else its results here."""
        from eval.plots.bands import Band, band_of  # matplotlib is slow to import

        series = self.series
        try:
            history = read_history(Run.find(series.name).path)
        except InputError:
            history = {}
        for kind in ("return", "reward"):
            bands = {team: band for team in series.players if (band := band_of([history], "update", f"{team}/{kind}"))}
            if len(bands) == len(series.players):
                return kind, bands
        has_draws = any(record.draws for records in self.records.values() for record in records.flat)
        updates, means = np.array(series.updates, float), {t: self.scores[t].mean(axis=1) for t in series.learned}
        return "score" if has_draws else "win_rate", {t: Band.of_one_run(updates, y, y) for t, y in means.items()}

    def rows(self) -> list[dict[str, Any]]:
        """A row for each strategy."""
        return [
            {name: value for name, value in vars(strategy).items() if name not in ("means", "changed")} | strategy.means
            for strategy in itertools.chain(*self.strategies.values())
        ]

    def plot(self, out: str | Path, overwrite: bool = False) -> "Figure":
        """Each team's reward curve, with the changes marked and a picture of each strategy, as PNG, PDF or SVG."""
        from eval.analysis.timeline.plot import plot_timeline  # matplotlib is slow to import
        from eval.plots.figures import plot_file

        with plot_file(out, Outputs("strategy_timeline", overwrite)) as draft:
            return plot_timeline(self.strategies, self.scenes, *self.curves, [self.headline, *self.conditions], draft)

    def _strategies_of(self, team: str) -> list[Strategy]:
        if team not in self.strategies:
            choices = " or ".join(self.strategies)
            raise InputError(f"{team_phrase(team)} did not learn in {self.series.name}: choose {choices}")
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
    **options: Any,
) -> Timeline:
    """Play `episodes` of each of a run's checkpoints against each, and find where each team's play changes.

    By default that is 20 to 100, the more the fewer checkpoints there are. One that cannot be read is left out with a
    warning. The game is the one that the run trained in. `options` change it as they do for `match`, and any game but
    FortAttack must be named by `env_name`, `config` or `venue`. It plays on this process alone, even under torchrun.
    """
    series = load_series(run, most_checkpoints, run_options(options | {"device": device}))
    for line in series.damaged:
        warnings.warn(f"left out of the timeline: {line}", stacklevel=2)
    return timeline_of(series, episodes, most_strategies, seed, progress)


def timeline_of(
    series: Series, episodes: int | None, most: int = MOST_STRATEGIES, seed: int = 0, progress: Progress | None = None
) -> Timeline:
    if len(series.updates) < 2 or not series.learned:
        raise InputError(f"a timeline needs two or more checkpoints of one team, and {series.name} has only one")
    # Each team's table of pairings is [players, opponents, teams]. One that is in several tables is played once.
    tables = {team: series.pairings(team) for team in series.players}
    pairings = sorted({tuple(pairing) for table in tables.values() for row in table.tolist() for pairing in row})
    if episodes is None:
        budget = _ALL_EPISODES if series.venue.in_process else _ALL_WORKER_EPISODES
        episodes = int(np.clip(budget // len(pairings), 20, 100))
    episodes, most = check_count("episodes", episodes, 2, MOST_EPISODES), check_count("most_strategies", most)
    lens = FORT if has_fort(series.venue) else ANY_GAME
    with series.matchup(len(pairings) * episodes, seed) as matchup:
        measures = lens.measure(matchup, np.repeat(pairings, episodes, axis=0), progress)

    numbers = dict(zip(pairings, np.arange(len(pairings) * episodes).reshape(-1, episodes), strict=True))
    played = {t: np.array([[numbers[tuple(each)] for each in row] for row in table]) for t, table in tables.items()}
    found = {
        team: strategies_of(series, team, measures[team], played[team], most, rng)
        for team, rng in zip(series.learned, np.random.default_rng(seed).spawn(len(series.learned)), strict=True)
    }
    return Timeline(
        series,
        strategies={team: strategies for team, (strategies, _) in found.items()},
        records={team: records_of(_scores(own)[played[team]]) for team, own in measures.items()},
        episodes=episodes,
        seed=seed,
        notes=_notes(series, [team for team, (_, has_more) in found.items() if has_more]),
        meanings={name: each.meaning for team in series.learned for name, each in measures[team].items()},
        headline=matchup.headline,
        conditions=series.conditions,
        lens=lens,
    )


def _scores(measures: dict[str, Measure]) -> np.ndarray:
    """A team's score in each episode."""
    wins = measures["win_rate"].values
    return wins + measures["draw_rate"].values / 2 if "draw_rate" in measures else wins


def _notes(series: Series, capped_teams: list[str]) -> list[str]:
    notes = []
    if len(series.updates) < series.readable:
        notes.append(f"Thinned to {len(series.updates)} of {series.readable} checkpoints, evenly spread.")
    if capped_teams:
        teams = sentence_case(listed(map(team_phrase, capped_teams)))
        notes.append(f"{teams} changed more often: only the largest changes are kept.")
    return notes
