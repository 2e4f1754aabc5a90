"""The sections on who beats whom, and on how that changed in training."""

import functools
import math
import re
from collections.abc import Iterator

import numpy as np

from eval.analysis.timeline.strategies import Strategy, labels
from eval.analysis.timeline.timeline import Timeline
from eval.matches import CrossPlay, match
from eval.play.conditions import headline
from eval.plots.charts import plot_cross_play
from eval.plots.curves import wins_tell
from eval.report.blocks import Block, Chart, Commands, Problem, Table, Text, chart
from eval.report.subject import Subject, named_players
from eval.scoring.cells import Cell
from eval.scoring.markup import as_csv
from eval.scoring.statistics import wilson_interval
from fortattack.game.rules import GUARDS

_EPISODES, _FEWEST_EPISODES, _ALL_EPISODES = 200, 30, 6000  # in a cell, and in the whole table of newest players


def cross_play(subject: Subject) -> Iterator[Block]:
    """Two teams that win and lose get heat maps. Any other game gets a table, with returns."""
    source, series = subject.first
    teams, tables = list(series.players), list(_matches(subject))
    sizes = " against ".join(map(str, series.sizes.values())) if len(teams) > 1 else "as one team"
    conditions = dict.fromkeys(line for table in tables for line in table.conditions)
    yield Text(" ".join([f"Played {sizes}. A draw counts half.", *conditions]))
    if len(teams) != 2 or not wins_tell([tables[0].scores(teams[0])]):
        yield _table(list({tuple(cell.players.values()): cell for table in tables for cell in table.cells}.values()))
        return
    (table,), caption = tables, "The newest checkpoints and the scripted players."
    yield _map(
        "cross-play",
        caption,
        table.records(teams[0]),
        table.players,
        table.episodes,
        [headline(table.game, table.sizes), *table.conditions],
    )

    if len(series.updates) > 1:
        timeline, players = subject.timeline, named_players(source, series)
        names = {t: list(map(str, series.updates)) if t in series.learned else list(players[t]) for t in teams}
        kept = f"{len(series.updates)} of the {series.readable}" if len(series.updates) < series.readable else "The"
        caption = f"{kept} checkpoints of {source.name}, by update. A team that forgets loses again to early opponents."
        wins = timeline.records[teams[0]]
        yield _map(
            "cross-play-checkpoints", caption, wins, names, timeline.episodes, [timeline.headline, *timeline.conditions]
        )


def _matches(subject: Subject) -> Iterator[CrossPlay]:
    """Every run's newest players, and the scripts. With many teams, all pairings are too many: one varies at a time."""
    sides: dict[str, dict] = {team: {} for team in subject.newest}
    for source, series in subject.runs:
        for team, side in named_players(source, series).items():
            sides[team] |= [*side.items()][-1:] if team in series.learned else side
    sides = {team: side | {bot: bot for bot in subject.first[1].scripts[team]} for team, side in sides.items()}
    matches = [sides] if len(sides) < 3 else [{**subject.newest, team: side} for team, side in sides.items()]
    cells = math.prod(map(len, sides.values())) if len(sides) < 3 else sum(map(len, sides.values()))
    episodes = subject.episodes or int(np.clip(_ALL_EPISODES // cells, _FEWEST_EPISODES, _EPISODES))
    return (match(episodes=episodes, shard=False, **subject.options | {"teams": teams}) for teams in matches)


def _table(cells: list[Cell]) -> Table:
    teams = list(cells[0].players)
    rows = [
        {"pairing": number, "team": team, "player": cell.players[team], "episodes": cell.episodes}
        | dict(zip(("win", "low", "high"), (cell.scores[team], *cell.scores_ci[team]), strict=True))
        | {"return": cell.returns[team]}
        for number, cell in enumerate(cells)
        for team in teams
    ]
    winning = teams * wins_tell(np.array(list(cell.scores.values())) for cell in cells)
    header = [*teams, *(f"{team}: wins" for team in winning), *(f"{team}: return" for team in teams), "episodes"]

    def shown(cell: Cell) -> list[str]:
        wins, returns = (f"{cell.scores[t]:.0%}" for t in winning), (f"{cell.returns[t]:z.3g}" for t in teams)
        return [*cell.players.values(), *wins, *returns, f"{cell.episodes:,}"]

    return Table(header, list(map(shown, cells)), files={"cross-play.csv": as_csv(rows)})


def _map(
    name: str, caption: str, records: np.ndarray, players: dict[str, list[str]], episodes: int, conditions: list[str]
) -> Chart:
    (first, row_names), (second, column_names) = players.items()
    rate_name = "guard_win" if first == GUARDS else f"{first}_win"
    rows = [
        {first: row_names[row], second: column_names[column], "episodes": episodes, rate_name: record.win_rate}
        | dict(zip(("low", "high"), record.win_rate_ci, strict=True))
        | record.row()
        for (row, column), record in np.ndenumerate(records)
    ]
    margin = wilson_interval(episodes / 2, episodes)[1] - 0.5
    plot = functools.partial(
        plot_cross_play, records, row_names, column_names, (first, second), episodes, conditions=conditions
    )
    return chart(name, f"{caption} A cell near 50% is known to ±{100 * margin:.0f} points.", plot, rows=rows)


def strategies(subject: Subject) -> Iterator[Block]:
    timeline = subject.timeline
    yield Text(
        f"Each of {len(timeline.series.updates)} checkpoints of {subject.first[0].name} met the same opponents. A new "
        "strategy has begun once a team's wins and behaviour shift by much, and by more than chance would have them. "
        + " ".join(timeline.notes)
    )
    kind, curves = timeline.curves
    points = [
        {"team": team, "update": update, kind: value}
        for team, curve in curves.items()
        for update, value in np.column_stack(curve).tolist()
    ]
    draws = any(timeline.scenes.values())
    caption = (
        "Each change happened somewhere in its hatched interval, between two checkpoints that were played."
        + draws
        * (
            " Each frame is a typical episode of the numbered checkpoint, against the opponents of its time, "
            f"{timeline.lens.moment}."
        )
    )
    yield chart("timeline", caption, timeline.plot, draws, rows=timeline.rows(), curves=points)
    if not draws:
        yield Problem("the game does not draw itself, so the strategies have no frames")
    header = ["strategy", "seen at updates", "began between", "ensemble", "wins", "what changed most"]
    yield Table(header, list(_described(timeline)))
    meanings = [[name.replace("_", " "), meaning] for name, meaning in timeline.meanings.items()]
    yield Table(["measure", "meaning"], meanings, folded="What these measures mean")
    for team in timeline.strategies:
        if commands := timeline.commands(team):
            others = "the other team" + "s" * (len(timeline.scores) > 2)
            size = len(timeline.ensemble(team))
            yield Commands(f"An ensemble of {size} for the {team}: judge or train {others} against it", commands)


def _described(timeline: Timeline) -> Iterator[list[str]]:
    has_wins = wins_tell(timeline.scores.values())
    for team, own in timeline.strategies.items():
        for index, (label, strategy) in enumerate(zip(labels(timeline.strategies)[team], own, strict=True)):
            typical = f"{strategy.typical}{' (left out)' * (not strategy.in_ensemble)}"
            wins = f"{strategy.means['win_rate']:.0%}" if has_wins else "–"
            began = f"{own[index - 1].last} and {strategy.first}" if index else "–"
            yield [label, strategy.span, began, typical, wins, _change(own[index - 1], strategy)]


def _change(before: Strategy, after: Strategy) -> str:
    moves = (
        f"{name.replace('_', ' ')}: {before.means[name]:z.2f} → {after.means[name]:z.2f}" for name in after.changed
    )
    return re.sub(r" -(?=\d)", " −", ", ".join(moves))
