"""The sentences with which a report opens. They are about one team of the first run, and each has its number."""

import math
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace

import numpy as np

from eval.analysis.knockouts.hiding import UNIFORM
from eval.analysis.timeline.series import evenly
from eval.panels import Panel, measure_of
from eval.play.sides import Side
from eval.report.blocks import Answer, Block, Text
from eval.report.subject import Subject, named_players
from eval.scoring.cells import Cell
from eval.scoring.statistics import Interval, score_interval
from fortattack.utils.errors import InputError
from master.players.roster import Player
from master.players.scripted import scripts_of
from master.runs.folder import Run
from master.runs.loading import AnyPlayer, stored_players, zoo_for

_EPISODES, _OWN_OPPONENTS = 200, 4


@dataclass(frozen=True)
class Estimate:
    """A win rate or a mean return, or a change in one, with its 95% interval."""

    value: float
    ci: Interval
    is_rate: bool
    is_change: bool = False

    @classmethod
    def of(cls, cells: list[Cell], team: str, is_rate: bool) -> "Estimate":
        """The mean over the cells."""
        if is_rate:
            counts = [[c.wins[team], c.draws[team], c.losses[team]] for c in cells]
            evidence = np.sum(counts, axis=0) * sum(c.independent for c in cells) / np.sum(counts)
            return cls(float(np.mean([c.scores[team] for c in cells])), score_interval(*evidence), True)
        mean = float(np.mean([c.returns[team] for c in cells]))
        radius = math.hypot(*(ci[1] - c.returns[team] for c in cells if (ci := c.returns_ci[team]))) / len(cells)
        return cls(mean, (mean - radius, mean + radius), False)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """With Newcombe's interval: the distances to the ends add in squares."""
        change = self.value - other.value
        below = math.hypot(self.value - self.ci[0], other.ci[1] - other.value)
        above = math.hypot(self.ci[1] - self.value, other.value - other.ci[0])
        return Estimate(change, (change - below, change + above), self.is_rate, True)

    def __str__(self) -> str:
        figures = [self.value, *self.ci]
        if self.is_rate:  # in points, with the ends rounded outwards so that no interval looks like a certainty
            figures = [100 * self.value, math.floor(100 * self.ci[0]), math.ceil(100 * self.ci[1])]
        style = "+" * self.is_change + ("z.0f" if self.is_rate else "z.3g")
        value, low, high = (f"{figure:{style}}".replace("-", "−") for figure in figures)
        unit = (" points" if self.is_change else "%") * self.is_rate
        return f"{value}{unit} ({low} to {high})"

    def verdict(self, above: str, unclear: str, below: str) -> str:
        return above if self.ci[0] > 0 else below if self.ci[1] < 0 else unclear


def answers(subject: Subject) -> Iterator[Block]:
    source, series = subject.first
    if not series.learned:
        raise InputError(f"no team learned in {source.name}")
    team, episodes = series.learned[0], subject.episodes or _EPISODES
    players = named_players(source, series)
    (oldest, first), (name, newest) = ([*players[team].items()][index] for index in (0, -1))
    scripts: dict[str, Side] = {rival: series.scripts[rival] for rival in players if rival != team}
    panel = Panel(team, scripts, series.options | {"seed": subject.seed})

    trivial = _scripts_in_its_place(subject, team)
    table = panel.play([newest, first, *trivial], episodes)
    is_rate = measure_of([table], team) == "win_rate"
    cells = panel.by_opponent(table, np.arange(len(table.cells)).reshape(table.independent.shape))
    headline, start, *baselines = (Estimate.of([table.cells[i] for i in own], team, is_rate) for own in cells)
    wins, measure = ("wins", "win rate") if is_rate else ("earns", "return")
    against = f" against each of {', '.join(panel.opponents(table))}" * bool(scripts)
    others = " These answers are about that run alone: fortattack compare sets runs side by side." * (
        len(subject.runs) > 1
    )
    detail = f"That is {name}, over {episodes:,} episodes{against}.{others}"
    yield Answer(f"Team {team} {wins} {headline}", detail, True)

    if len(players[team]) > 1:
        gain = headline - start
        verdict = gain.verdict("Yes.", "Not clearly.", "No, it got worse.")
        yield Answer(
            "Did it learn?", f"{verdict} Its first checkpoint, {oldest}, {wins} {start}, so it changed by {gain}."
        )
    else:
        yield Answer(
            "Did it learn?", f"It has only one checkpoint. Over random play, it gains {headline - baselines[-1]}."
        )

    best = max(range(len(trivial)), key=lambda index: baselines[index].value)
    lead = headline - baselines[best]
    yield Answer(
        "Is it better than a script?",
        f"{lead.verdict('Yes.', 'Not clearly.', 'No.')} In its place the best script, {trivial[best].name}, {wins} "
        f"{baselines[best]}. Its lead is {lead}.",
    )
    yield Answer("What beats it?", _hardest(subject, panel, newest, is_rate) if scripts else "It has no opponents.")
    yield Answer("Does its attention matter?", _attention(subject, team, is_rate))

    met = {rival: stored_players(Run(source.run.path), rival) for rival in scripts}
    seen = [script for rival in scripts for script in series.scripts[rival] if script in met[rival]]
    yield Text(
        f"It trained against {', '.join(seen)}. "
        * bool(seen)
        + f"Every other {measure} on this page has other opponents: in the learning curves, whoever it trained against "
        "at the time; in cross-play, the one player named; in the timeline, the run's own checkpoints; and in "
        "knock-outs, roles and replays, the newest of those."
    )


def _scripts_in_its_place(subject: Subject, team: str) -> list[Player]:
    """Each beside the same frozen teammates, and random play last. One that is built into the game can have none."""
    series = subject.first[1]
    teammates = series.players[team][-1].teammates
    with closing(series.venue.open(1)) as arena:
        scripts = scripts_of(arena, team)
    names = dict.fromkeys([*series.scripts[team], "bot:random"])
    return [
        Player(name, scripts[name], None, teammates) for name in names if not (teammates and scripts[name].built_in)
    ]


def _hardest(subject: Subject, panel: Panel, player: AnyPlayer, is_rate: bool) -> str:
    """The hardest of many looks harder than it is, so it plays again from another seed."""
    series, episodes = subject.first[1], subject.episodes or _EPISODES
    with closing(series.venue.open(1)) as arena:
        known = {rival: [*scripts_of(arena, rival), *zoo_for(rival, arena)] for rival in panel.rivals}
    own = named_players(*subject.first)
    sides = {
        rival: dict(evenly([*own[rival].items()][::-1], _OWN_OPPONENTS)) | {name: name for name in names}
        for rival, names in known.items()
    }
    if len(sides) > 1:  # every choice of a player for each team would be too many
        sides = {rival: dict([*side.items()][:1]) | {"bot:random": "bot:random"} for rival, side in sides.items()}
    table = replace(panel, rivals=dict[str, Side](sides)).play(player, episodes)
    worst = min(table.cells, key=lambda cell: (cell.scores if is_rate else cell.returns)[panel.team])
    rivals: Mapping[str, Side] = {rival: sides[rival][worst.players[rival]] for rival in sides}
    again = Panel(panel.team, dict(rivals), panel.options | {"seed": subject.seed + 1}).play(player, episodes)
    score, names = Estimate.of(again.cells, panel.team, is_rate), " + ".join(worst.players[rival] for rival in sides)
    lead = score - Estimate(0.5, (0.5, 0.5), True)
    verdict = lead.verdict("Nothing that was tried. ", "Nothing clearly. ", f"{names} does. ") * is_rate
    return (
        f"{verdict}The hardest of {len(table.cells)} opponents is {names}, against which it "
        f"{'wins' if is_rate else 'earns'} {score}. fortattack exploit trains a harder one."
    )


def _attention(subject: Subject, team: str, is_rate: bool) -> str:
    effects = []
    with suppress(InputError):  # which says that nobody attends
        effects = [each for each in subject.knock_outs.effects if (each.team, each.kind) == (team, UNIFORM)]
    changes = {
        each.side: Estimate(each.win_change, each.win_change_ci, True, True)
        if is_rate
        else Estimate(each.return_change, each.return_change_ci or (-math.inf, math.inf), False, True)
        for each in effects
    }
    if not changes:
        return "Its network has none to test."
    verdict = "Yes." if any(change.ci[1] < 0 for change in changes.values()) else "Not clearly."
    parts = ", and ".join(f"to {side} by {change}" for side, change in changes.items())
    measure = "win rate" if is_rate else "return"
    return f"{verdict} Among the newest players, its {measure} changes under uniform attention {parts}."
