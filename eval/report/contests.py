"""The sections on who beats whom, and on how that changed in training."""

import functools
from collections.abc import Iterator

import numpy as np

from eval.analysis.series import scripts
from eval.analysis.strategies import MEASURES, Strategy
from eval.analysis.timeline import Timeline
from eval.analysis.timeline_plot import label, plot_timeline, reward_curves
from eval.matches import match
from eval.plots.charts import plot_cross_play
from eval.report.blocks import Block, Chart, Commands, Table, Text, chart
from eval.report.subject import Subject, named_players
from eval.scoring.statistics import wilson_interval
from fortattack.game.rules import ATTACKERS, GUARDS, TEAMS

_EPISODES, _FEWEST_EPISODES, _ALL_EPISODES = 200, 30, 6000  # in a cell, and in the whole table of newest players


def cross_play(subject: Subject) -> Iterator[Block]:
    source, series = subject.first
    sides: dict[str, dict] = {team: {} for team in TEAMS}
    for each, own in subject.runs:
        for team, all_of in named_players(each, own).items():
            sides[team] |= {player.name: player for player in (all_of[-1:] if team in own.learned else all_of)}
    sides = {team: side | {bot: bot for bot in scripts(team)} for team, side in sides.items()}
    affordable = _ALL_EPISODES // (len(sides[GUARDS]) * len(sides[ATTACKERS]))
    episodes = subject.episodes or int(np.clip(affordable, _FEWEST_EPISODES, _EPISODES))
    table = match(sides[GUARDS], sides[ATTACKERS], episodes, shard=False, **subject.options)
    sizes = " against ".join(map(str, table.sizes.values()))
    yield Text(" ".join([f"Played {sizes}, and scored as in the paper whatever was trained on.", *table.conditions]))
    caption = "The newest checkpoints and the scripted players."
    yield _map("cross-play", caption, table.guard_win, table.players, episodes)

    if len(series.updates) > 1:
        timeline, players = subject.timeline, named_players(source, series)
        names = {
            t: list(map(str, series.updates)) if t in series.learned else [p.name for p in players[t]] for t in TEAMS
        }
        kept = f"{len(series.updates)} of the {series.readable}" if len(series.updates) < series.readable else "The"
        caption = f"{kept} checkpoints of {source.name}, by update. A team that forgets loses again to early opponents."
        yield _map("cross-play-checkpoints", caption, timeline.guard_win, names, timeline.episodes)


def _map(name: str, caption: str, win: np.ndarray, players: dict[str, list[str]], episodes: int) -> Chart:
    rows = [
        {GUARDS: players[GUARDS][row], ATTACKERS: players[ATTACKERS][column], "episodes": episodes, "guard_win": rate}
        | dict(zip(("low", "high"), wilson_interval(round(rate * episodes), episodes), strict=True))
        for (row, column), rate in np.ndenumerate(win)
    ]
    margin = wilson_interval(episodes / 2, episodes)[1] - 0.5
    plot = functools.partial(plot_cross_play, win, players[GUARDS], players[ATTACKERS], TEAMS, episodes)
    return chart(name, f"{caption} A cell near 50% is known to ±{100 * margin:.0f} points.", plot, rows=rows)


def strategies(subject: Subject) -> Iterator[Block]:
    timeline = subject.timeline
    yield Text(
        f"Each of {len(timeline.series.updates)} checkpoints of {subject.first[0].name} met the same opponents. A new "
        "strategy begins where a team's wins and behaviour shift by much, and by more than chance would have them. "
        + " ".join(timeline.notes)
    )
    kind, curves = reward_curves(timeline)
    points = [
        {"team": team, "update": update, kind: value}
        for team, curve in curves.items()
        for update, value in np.column_stack(curve).tolist()
    ]
    caption = (
        "Dashed lines are changes. Each frame is a typical episode of the numbered checkpoint, against the opponents "
        "of its time, at its middle kill."
    )
    yield chart("timeline", caption, functools.partial(plot_timeline, timeline), rows=timeline.rows(), curves=points)
    yield Table(["strategy", "updates", "ensemble", "wins", "what changed most"], list(_described(timeline)))
    meanings = [[name.replace("_", " "), meaning] for name, meaning in MEASURES.items()]
    yield Table(["measure", "meaning"], meanings, folded="What these measures mean")
    for team in timeline.strategies:
        title = (
            f"An ensemble of {len(timeline.ensemble(team))} for the {team}: judge or train the other team against it"
        )
        yield Commands(title, timeline.commands(team))


def _described(timeline: Timeline) -> Iterator[list[str]]:
    for team, own in timeline.strategies.items():
        for index, strategy in enumerate(own):
            typical = f"{strategy.typical}{' (left out)' * (not strategy.in_ensemble)}"
            wins = f"{strategy.means['win_rate']:.0%}"
            yield [label(team, index), strategy.span, typical, wins, _change(own[index - 1], strategy)]


def _change(before: Strategy, after: Strategy) -> str:
    moves = (f"{name.replace('_', ' ')} {before.means[name]:z.2f} → {after.means[name]:z.2f}" for name in after.changed)
    return ", ".join(moves).replace("-", "−")
