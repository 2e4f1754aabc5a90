"""The sections on who beats whom, and on how that changed in training."""

import functools
import itertools
import math
import re
from collections.abc import Iterator

import numpy as np

from eval.analysis.timeline.strategies import Strategy, labels
from eval.analysis.timeline.timeline import Timeline
from eval.play.conditions import headline
from eval.plots.charts import plot_cross_play
from eval.report.blocks import Block, Chart, Commands, Problem, Table, Text, chart
from eval.report.subject import EPISODES, Players, Subject, named_players
from eval.scoring.cells import Cell
from eval.scoring.markup import as_csv
from eval.scoring.records import Record
from eval.scoring.statistics import wilson_interval
from eval.scoring.tables import counted
from eval.wording import team_phrase
from fortattack.game.rules import GUARDS

_FEWEST_EPISODES, _ALL_EPISODES = 30, 6000  # in a cell, and in the whole table of newest players


def cross_play(subject: Subject) -> Iterator[Block]:
    """Two teams that win and lose get heat maps. Any other game gets a table, with returns."""
    series, sides = subject.first[1], _sides(subject)
    cells, team = _play(subject, sides), next(iter(sides))
    sizes = " against ".join(map(str, series.sizes.values())) if len(sides) > 1 else "as one team"
    yield Text(" ".join([f"Played {sizes}.", *subject.conditions]))
    if len(sides) != 2 or all(cell.records[team].is_all_draws for cell in cells):
        yield _table(cells)
        return
    players = {name: list(side) for name, side in sides.items()}
    records = np.reshape([cell.records[team] for cell in cells], [len(side) for side in sides.values()])
    caption = "The newest checkpoints and the scripts" + (", and the hardest opponent." if subject.hardest else ".")
    yield _map(
        "cross-play", caption, records, players, [headline(series.venue.name, series.sizes), *subject.conditions]
    )
    if len(series.updates) > 1:
        yield _checkpoints_map(subject, team)


def _sides(subject: Subject) -> dict[str, Players]:
    """Every run's newest players, the scripts, and whoever else the opening answers name."""
    series = subject.first[1]
    sides: dict[str, Players] = {team: {} for team in series.players}
    for source, own in subject.runs:
        for team, side in named_players(source, own).items():
            sides[team] |= [*side.items()][-1:] if team in own.learned else side
    for team, side in sides.items():
        side |= subject.scripts_in_place_of(team) if team in series.learned[:1] else subject.scripts_for(team)
        side |= subject.hardest.get(team, {})
    return sides


def _play(subject: Subject, sides: dict[str, Players]) -> list[Cell]:
    """With three teams or more, all pairings are too many, so one team's player varies at a time."""
    matches = [sides] if len(sides) < 3 else [subject.newest | {team: side} for team, side in sides.items()]
    if len(sides) >= 3 and subject.hardest:
        matches.append(subject.newest | subject.hardest)
    pairings = sum(math.prod(map(len, teams.values())) for teams in matches)
    episodes = subject.episodes or int(np.clip(_ALL_EPISODES // pairings, _FEWEST_EPISODES, EPISODES))
    cells = itertools.chain.from_iterable(subject.play(teams, episodes) for teams in matches)
    return list({tuple(cell.players.values()): cell for cell in cells}.values())


def _checkpoints_map(subject: Subject, team: str) -> Chart:
    (source, series), timeline = subject.first, subject.timeline
    players, records = named_players(source, series), timeline.records[team].copy()
    for index, pairing in zip(np.ndindex(records.shape), itertools.product(*players.values()), strict=True):
        if pairing in subject.played:  # a pairing has one result, wherever the page shows it
            records[index] = subject.played[pairing].records[team]
    names = {t: list(map(str, series.updates)) if t in series.learned else list(side) for t, side in players.items()}
    kept = f"{len(series.updates)} of the {series.readable}" if len(series.updates) < series.readable else "The"
    caption = f"{kept} checkpoints of {source.name}, by update. A team that forgets loses again to early opponents."
    return _map("cross-play-checkpoints", caption, records, names, [timeline.headline, *timeline.conditions])


def _table(cells: list[Cell]) -> Table:
    teams = list(cells[0].players)
    rows = [
        {"pairing": number, "team": team, "player": cell.players[team], "episodes": cell.episodes}
        | dict(zip(("win", "low", "high"), (record.win_rate, *record.win_rate_ci), strict=True))
        | {"return": cell.returns[team]}
        | record.row()
        for number, cell in enumerate(cells)
        for team, record in cell.records.items()
    ]
    overall = Record.pooled(record for cell in cells for record in cell.records.values())
    columns = {team: [cell.players[team] for cell in cells] for team in teams}
    for team in teams:
        if not overall.is_all_draws:
            columns[f"{team}: wins"] = [f"{cell.records[team].win_rate:.0%}" for cell in cells]
        if overall.draws and len(teams) > 1:
            columns[f"{team}: draws"] = [f"{cell.records[team].draw_rate:.0%}" for cell in cells]
        columns[f"{team}: return"] = [f"{cell.returns[team]:z.3g}" for cell in cells]
    header, episodes = [*columns, "episodes"], [f"{cell.episodes:,}" for cell in cells]
    return Table(header, list(zip(*columns.values(), episodes, strict=True)), files={"cross-play.csv": as_csv(rows)})


def _map(name: str, caption: str, records: np.ndarray, players: dict[str, list[str]], conditions: list[str]) -> Chart:
    """`records` [rows, columns] are the first team's."""
    (first, row_names), (second, column_names) = players.items()
    rate_name = "guard_win" if first == GUARDS else f"{first}_win"
    rows = [
        {first: row_names[row], second: column_names[column], "episodes": record.episodes, rate_name: record.win_rate}
        | dict(zip(("low", "high"), record.win_rate_ci, strict=True))
        | record.row()
        for (row, column), record in np.ndenumerate(records)
    ]
    fewest, most = min(row["episodes"] for row in rows), max(row["episodes"] for row in rows)
    margin = round(100 * (wilson_interval(fewest / 2, fewest)[1] - 0.5))
    caption += f" A cell near 50% is known to ±{counted(margin, 'point')}."
    if most > fewest:
        caption += f" Pairings that are also shown elsewhere have up to {most:,} episodes."
    plot = functools.partial(
        plot_cross_play, records, row_names, column_names, (first, second), fewest, conditions=conditions
    )
    return chart(name, caption, plot, rows=rows)


def strategies(subject: Subject) -> Iterator[Block]:
    timeline = subject.timeline
    yield Text(
        f"Each of {len(timeline.series.updates)} checkpoints of {subject.first[0].name} met the same opponents. A new "
        "strategy has begun once a team's results and behaviour shift by much, and by more than chance would have "
        f"them. {' '.join(timeline.notes)}"
    )
    yield _timeline_chart(timeline)
    if not any(timeline.scenes.values()):
        yield Problem("the game does not draw itself, so the strategies have no frames")
    yield _strategies_table(timeline)
    meanings = [[name.replace("_", " "), meaning] for name, meaning in timeline.meanings.items()]
    yield Table(["measure", "meaning"], meanings, folded="What these measures mean")
    others = "the other teams" if len(timeline.records) > 2 else "the other team"
    for team in timeline.strategies:
        if commands := timeline.commands(team):
            size = len(timeline.ensemble(team))
            yield Commands(
                f"An ensemble of {size} for {team_phrase(team)}: judge or train {others} against it", commands
            )


def _timeline_chart(timeline: Timeline) -> Chart:
    (kind, curves), has_frames = timeline.curves, any(timeline.scenes.values())
    points = [
        {"team": team, "update": update, kind: value, "smoothed": smoothed}
        for team, curve in curves.items()
        for update, value, smoothed in np.column_stack([curve.x, curve.unsmoothed, curve.mean]).tolist()
    ]
    caption = (
        "Each number marks a strategy's typical checkpoint. Each change happened somewhere in its hatched interval, "
        "between two checkpoints that were played."
    )
    if kind in ("return", "reward"):
        caption += " The curves are this run's learning curves, smoothed as above."
    if has_frames:
        caption += (
            " Each frame is a typical episode of the numbered checkpoint, against the opponents of its time, "
            f"{timeline.lens.moment}."
        )
    return chart("timeline", caption, timeline.plot, has_frames, rows=timeline.rows(), curves=points)


def _strategies_table(timeline: Timeline) -> Table:
    overall = Record.pooled(record for records in timeline.records.values() for record in records.flat)
    results = {} if overall.is_all_draws else {"wins": "win_rate"}
    if overall.draws and len(timeline.records) > 1:
        results["draws"] = "draw_rate"
    rows, names = [], labels(timeline.strategies)
    for team, own in timeline.strategies.items():
        for label, before, strategy in zip(names[team], [None, *own], own, strict=False):
            typical = str(strategy.typical) if strategy.in_ensemble else f"{strategy.typical} (left out)"
            began, change = (f"{before.last} and {strategy.first}", _change(before, strategy)) if before else ("–", "")
            rates = [f"{strategy.means.get(measure, 0):.0%}" for measure in results.values()]
            rows.append([label, strategy.span, began, typical, *rates, change])
    return Table(["strategy", "seen at updates", "began between", "ensemble", *results, "what changed most"], rows)


def _change(before: Strategy, after: Strategy) -> str:
    moves = (
        f"{name.replace('_', ' ')}: {before.means[name]:z.2f} → {after.means[name]:z.2f}" for name in after.changed
    )
    return re.sub(r" -(?=\d)", " −", ", ".join(moves))
