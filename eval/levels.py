"""Levels of a player: the temperatures at which it wins given shares of its games against a reference."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from scipy.optimize import isotonic_regression

from eval.matches import match
from eval.play.conditions import headline
from eval.play.matchup import Options, chosen_venue
from eval.scoring.crossplay import CrossPlay
from eval.scoring.markup import aligned
from eval.scoring.records import Record
from fortattack.utils.errors import InputError
from fortattack.utils.settings import check_count
from master.players.files import ANY_TEAM
from master.rollout.waves import Progress
from master.runs.checkpoint import Checkpoint
from master.runs.loading import AnyPlayer, checkpoint_of, split_temperature

# From nearly always its likeliest action to nearly any. A learner of values has the scale of its rewards.
_LADDER = 0.01, 0.1, 0.3, 0.6, 1, 1.5, 2.5, 4, 8, 20, 100
# Each round's share of the episodes. After the ladder, a round plays a little to either side of each best guess.
_ROUNDS, _SPREAD = (0.25, 0.5, 1), 1.1


@dataclass(frozen=True)
class Level:
    wanted: float  # the share of wins that was asked for
    player: str  # a PLAYER, with the temperature in its name
    temperature: float
    record: Record  # in episodes that had no part in choosing it
    is_in_reach: bool  # otherwise this is the nearest that any temperature came


@dataclass(frozen=True)
class Levels:
    team: str
    against: str
    levels: list[Level]
    table: CrossPlay  # the match that gave their records

    def rows(self) -> list[dict[str, Any]]:
        names = "wanted", "player", "temperature", "is_in_reach"
        return [
            {name: getattr(level, name) for name in names}
            | level.record.row()
            | {"win_rate_ci": list(level.record.win_rate_ci)}
            for level in self.levels
        ]

    def as_dict(self) -> dict[str, Any]:
        about = {name: getattr(self.table, name) for name in ("game", "sizes", "episodes", "conditions")}
        return {"team": self.team, "against": self.against, **about, "levels": self.rows()}

    def __str__(self) -> str:
        rows = [["PLAYER", "wanted", "win rate", "95% interval", "won-drawn-lost"]]
        for level in self.levels:
            (low, high), record = level.record.win_rate_ci, level.record
            shares = f"{level.wanted:.0%}", f"{record.win_rate:.1%}", f"{low:.1%} to {high:.1%}"
            rows.append([level.player, *shares, record.counts])
        title = f"As {self.team}, against {self.against}, in fresh episodes:"
        missed = [line for level in self.levels if (line := _describe_miss(level))]
        heading = headline(self.table.game, self.table.sizes)
        return "\n".join([heading, *self.table.conditions, title, aligned(rows, names=1), *missed])


def _describe_miss(level: Level) -> str:
    """Why a level is not at the share that was wanted, or nothing if it is."""
    low, high = level.record.win_rate_ci
    if not level.is_in_reach:
        is_weak = level.record.win_rate < level.wanted
        cure = "train it further, or ask for less" if is_weak else "ask for more, or name a stronger reference"
        return f"No temperature wins {level.wanted:.0%}, so {level.player} is only the nearest: {cure}."
    if not low <= level.wanted <= high:
        return f"{level.player} misses {level.wanted:.0%} by more than chance: search with more --num-eval-episodes."
    return ""


def find_levels(
    player: str | os.PathLike,
    against: AnyPlayer,
    wins: Sequence[float] = (0.25, 0.5, 0.75),
    team: str | None = None,
    episodes: int = 1000,
    *,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Levels:
    """For each share of `wins`, the temperature at which `player` has it, with `against` playing for every other team.

    The search plays up to `episodes` at each temperature that it tries. The results are then measured anew.
    """
    if not len(wins) or not all(0 < share < 1 for share in wins):
        raise InputError(f"--wins cannot be {list(wins)}: expected shares between 0 and 1, such as 0.25 0.5")
    if options.get("deterministic"):
        raise InputError("--deterministic leaves no use for a temperature: drop it, or name the reference as PLAYER~0")
    name, episodes = split_temperature(player)[0], check_count("episodes", episodes)
    own, seed = team or _first_team(name, options), options.get("seed", 0)

    def play(temperatures: Sequence[float], count: int, round: int) -> tuple[CrossPlay, dict[float, Record]]:
        tried = list(dict.fromkeys(temperatures))
        names = [f"{name}~{each:g}" for each in tried]
        sides: Options = {"teams": {own: names}, "others": [against], "seed": seed * (len(_ROUNDS) + 1) + round}
        table = match(episodes=count, progress=progress, **options | sides)
        if len(table.players[own]) != len(tried):
            raise InputError(f"{name} stands for several players: name one run or checkpoint")
        rows = np.moveaxis(table.records(own), list(table.players).index(own), 0).reshape(len(tried), -1)
        return table, {each: Record.pooled(row) for each, row in zip(tried, rows, strict=True)}

    records: dict[float, list[Record]] = defaultdict(list)
    guesses: Sequence[float] = _LADDER
    for round, share_of_episodes in enumerate(_ROUNDS):
        for temperature, record in play(guesses, math.ceil(share_of_episodes * episodes), round)[1].items():
            records[temperature].append(record)
        found = [temperature_for(share, {t: Record.pooled(each) for t, each in records.items()}) for share in wins]
        near = [temperature * factor for temperature, _ in found for factor in (1 / _SPREAD, _SPREAD)]
        guesses = [_rounded(each) for each in np.clip(near, _LADDER[0], _LADDER[-1])]
    table, final = play([temperature for temperature, _ in found], episodes, len(_ROUNDS))
    levels = []
    for share, (temperature, is_bracketed) in zip(wins, found, strict=True):
        low, high = final[temperature].win_rate_ci
        is_in_reach = bool(is_bracketed or low <= share <= high)
        levels.append(Level(share, f"{name}~{temperature:g}", temperature, final[temperature], is_in_reach))
    return Levels(own, str(against), levels, table)


def temperature_for(share: float, records: dict[float, Record]) -> tuple[float, bool]:
    """Where the win rate crosses `share`, and whether it does. If not, the temperature that came nearest.

    A player that is too predictable may be weaker too, so only the side that falls from its best is searched.
    """
    temperatures = sorted(records)
    best = max(range(len(temperatures)), key=lambda index: records[temperatures[index]].win_rate_ci[0])
    falling = temperatures[best:]
    rates, weights = zip(*((records[each].win_rate, records[each].independent) for each in falling), strict=True)
    fitted = isotonic_regression(rates, weights=weights, increasing=False).x
    if not fitted[0] > share >= fitted[-1]:
        return falling[0 if share >= fitted[0] else -1], False
    after = int(np.argmax(fitted <= share))
    way = (fitted[after - 1] - share) / (fitted[after - 1] - fitted[after])
    return _rounded(falling[after - 1] * (falling[after] / falling[after - 1]) ** way), True


def _rounded(temperature: float) -> float:
    return float(f"{temperature:.3g}")


def _first_team(player: str, options: Options) -> str:
    """The first that it has a network for."""
    if (path := checkpoint_of(player)) is None:
        raise InputError(f"{player} is a script, which has no temperature: name a network")
    teams = [team for team in Checkpoint.load(path).policies if team != ANY_TEAM]
    if teams:
        return teams[0]
    with closing(chosen_venue({"": [player]}, options).open(1)) as arena:
        return next(iter(arena.team_sizes))
