"""Plays every seed of every group against one panel."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import Unpack

import numpy as np

from eval.analysis.timeline.series import evenly
from eval.comparisons.groups import Group, differences, find_groups
from eval.comparisons.logged import Logged
from eval.comparisons.results import AXES, Comparison, GroupResult
from eval.panels import MEASURES, Panel
from eval.play.matchup import Options
from eval.play.sides import Side
from eval.plots.bands import Band, band_of
from eval.scoring.records import figures_of
from eval.scoring.seeds import SeedScores
from eval.scoring.statistics import FEWEST_SEEDS
from fortattack.game.rules import GUARDS
from fortattack.utils.errors import InputError
from master.rollout.waves import Progress
from master.runs.checkpoint import Checkpoint
from master.runs.folder import Run
from master.runs.loading import stored_players

_CURVE_POINTS, _CURVE_SHARE = 10, 5  # checkpoints of a run, each of which plays a fifth of the episodes


def compare(
    groups: str | PathLike | Sequence[str | PathLike],
    against: Side | Mapping[str, Side] = (),
    episodes: int = 1000,
    *,
    team: str | None = None,
    measure: str | None = None,
    curves: bool = False,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Comparison:
    """Each group is a run or a folder of seeds, whose newest checkpoints play for `team` against each of `against`.

    Those may be given by team, and by default are the game's scripts. The team is the guards or else the first that
    learned. With `curves`, earlier checkpoints play too. The `measure` is "wins", "score", "return" or a metric that
    the runs logged. By default it is the score, or the return in a game that has only draws.
    """
    found = find_groups([groups] if isinstance(groups, str | PathLike) else groups)
    team = _team_that_learned([source.run for group in found for source in group.seeds], team)
    logged, notes = None, []
    if measure and measure not in MEASURES:
        logged = Logged.read(found, measure, team)
        if lacking := [group.folder for group in found if not logged.has(group)]:
            notes.append(f"Left out, as not every run logged {logged.key}: {', '.join(lacking)}.")
        found, measure = list(filter(logged.has, found)), logged.key
    runs = [source.run for group in found for source in group.seeds]
    panel = Panel.of(team, against, runs, options)
    table = panel.play(runs, episodes, progress)
    measure, opponents = measure or panel.default_measure(), panel.opponents(table)

    all_records = panel.by_opponent(table, table.records(team))
    results, start = [], 0
    for group in found:
        seeds = slice(start, start + len(group.seeds))
        start = seeds.stop
        records = all_records[seeds]
        if logged:
            scores, bands = logged.final(group), logged.curves(group)
        else:
            games = None if measure == "return" else figures_of(records, "independent")
            scores = SeedScores(panel.scores(table, measure)[seeds], opponents, games)
            bands = _curves(group, scores.table.mean(axis=1), panel, measure, episodes, progress) if curves else {}
        result = GroupResult(
            group.name,
            runs=[str(source.run) for source in group.seeds],
            settings=group.settings,
            scores=scores,
            records=records,
            returns=panel.scores(table, "return")[seeds],
            curves=bands,
        )
        results.append(result)
    notes += _notes(found, {rival: table.players[rival] for rival in panel.rivals})
    about = table.game, table.sizes, table.seed, table.conditions
    return Comparison(team, measure, opponents, table.episodes, results, *about, notes)


def _team_that_learned(runs: Sequence[Run], team: str | None) -> str:
    for run in runs:
        learned = list(Checkpoint.load(run.checkpoint()).policies)
        team = team or (GUARDS if GUARDS in learned else next(iter(learned), GUARDS))
        if team not in learned:
            raise InputError(f"{run.path} trained no team {team}, only {', '.join(learned)}: choose with --team NAME")
    assert team
    return team


def _curves(
    group: Group, last: np.ndarray, panel: Panel, measure: str, episodes: int, progress: Progress | None
) -> dict[str, Band]:
    """Scores against the panel, which end at the `last` [seeds]. Training's own are each against other opponents."""
    histories = []
    for source, final in zip(group.seeds, last, strict=True):
        if not (source.run.path / "metrics.jsonl").exists():
            continue
        clock = {0: dict.fromkeys(AXES, 0.0)} | {row.get("update"): row for row in source.run.rows()}
        *earlier, newest = evenly(list(source.run.fitting_checkpoints()), _CURVE_POINTS)
        scores = [final]
        if earlier:
            players = [f"{source.run}@{update}" for update in earlier]
            table = panel.play(players, -(-episodes // _CURVE_SHARE), progress)
            scores[:0] = panel.scores(table, measure).mean(axis=1)
        when = {x: np.array([clock.get(update, {}).get(x, np.nan) for update in (*earlier, newest)]) for x in AXES}
        histories.append(when | {"score": np.array(scores)})
    return {x: band for x in AXES if (band := band_of(histories, x, "score", holds=x == "seconds"))}


def _notes(groups: Sequence[Group], rivals: dict[str, list[str]]) -> Iterator[str]:
    if lone := [group.folder for group in groups if len(group.seeds) == 1]:
        yield f"One seed is too few for an interval, as it says nothing of the spread between seeds: {', '.join(lone)}."
    if len(groups) > 1 and (few := [group.folder for group in groups if len(group.seeds) < FEWEST_SEEDS]):
        yield f"Too few seeds for a chance to be told from 50%, which takes {FEWEST_SEEDS} or more: {', '.join(few)}."
    trained_against: dict[str, list[str]] = {}
    for group in groups:
        records = [source.settings for source in group.seeds]
        if mixed := dict.fromkeys(key for own in differences(records) for key in own):
            yield f"The runs of {group.folder} differ in more than their seeds: {', '.join(mixed)}."
        elif len({str(record.get("seed", id(record))) for record in records}) < len(records):
            yield f"Some runs of {group.folder} have the same seed, so its intervals are too narrow."
        if unfinished := [source.name for source in group.seeds if not (source.is_original or source.run.is_finished)]:
            yield f"Some runs of {group.folder} have not spent their budget: {', '.join(unfinished)}."
        met = {team: stored_players(group.seeds[0].run, team) for team in rivals}
        if seen := [name for team, names in rivals.items() for name in names if name in met[team]]:
            trained_against.setdefault(", ".join(dict.fromkeys(seen)), []).append(group.folder)
    for opponents, folders in trained_against.items():
        yield f"{', '.join(folders)} trained against {opponents}."
