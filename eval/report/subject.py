"""The runs of a report that can be played, and the games that several sections draw on."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from eval.analysis.knockouts.knockouts import KnockOuts, knock_out
from eval.analysis.timeline.commands import naming_flags
from eval.analysis.timeline.series import MOST_CHECKPOINTS, Series, load_series
from eval.analysis.timeline.timeline import Timeline, timeline_of
from eval.matches import match
from eval.play.matchup import Options
from eval.play.origins import origin_of
from eval.scoring.cells import Cell
from eval.scoring.records import Record
from eval.sources import Source
from fortattack.envs.pettingzoo.factory import name_of
from fortattack.game.rules import NAME
from fortattack.utils.errors import GameError, InputError
from fortattack.utils.plugins import PluginError
from master.config.config import Config, canonical
from master.config.trust import check_game_is_named, import_named, with_game
from master.players.roster import Player
from master.players.scripted import scripts_of
from master.runs.loading import AnyPlayer

Players = dict[str, AnyPlayer]  # by name

EPISODES = 200  # for a pairing


@dataclass(eq=False)
class Subject:
    """The first run that can play is studied in depth. The others lend their newest players, to play in its game."""

    episodes: int | None  # in place of each section's own number
    seed: int
    runs: list[tuple[Source, Series]] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # every checkpoint that cannot be read is among them
    played: dict[tuple[str, ...], Cell] = field(default_factory=dict)  # by each team's player, as `play` has them
    conditions: list[str] = field(default_factory=list)  # of those games
    hardest: dict[str, Players] = field(default_factory=dict)  # the opponent that the answers name, by team

    def load(self, sources: Sequence[Source], options: Options) -> None:
        for source in sources:
            most, options = (2, self.first[1].options) if self.runs else (MOST_CHECKPOINTS, options)
            try:
                series = load_series(source.run.path, most, options)
            except PluginError:
                raise
            except (InputError, GameError, OSError) as error:
                if options.get("game", {}).get("env_name", NAME) != NAME and any(source.run.path.glob("ep*.pt")):
                    raise  # the user asked for this game to be played
                self.notices.append(str(error))
            else:
                self.runs.append((source, series))
                self.notices += [f"Left out: {line}" for line in series.damaged]
        for source, series in self.runs[1:]:
            first, own = _trained_with(self.first[1]), _trained_with(series)
            if names := [name for name in own if own[name] != first.get(name, own[name])]:
                there, here = (", ".join(f"{name} {game[name]}" for name in names) for game in (own, first))
                self.notices.append(
                    f"These runs trained under different rules: {source.name} with {there}, but {self.first[0].name} "
                    f"with {here}. Their curves are of different games, and all cross-play is in the game above."
                )

    @property
    def first(self) -> tuple[Source, Series]:
        if not self.runs:
            raise InputError("there is no checkpoint that can play")
        return self.runs[0]

    @property
    def newest(self) -> dict[str, Players]:
        """One player for each team, by name. For a team that was frozen, that is the last of those that played."""
        return {team: dict([*side.items()][-1:]) for team, side in named_players(*self.first).items()}

    @property
    def options(self) -> Options:
        """For the newest players' games."""
        return self.first[1].options | {"teams": self.newest, "seed": self.seed}

    @cached_property
    def knock_outs(self) -> KnockOuts:
        return knock_out(episodes=self.episodes or EPISODES, **self.options)

    @cached_property
    def timeline(self) -> Timeline:
        return timeline_of(self.first[1], self.episodes, seed=self.seed)

    @property
    def newest_pairing(self) -> tuple[str, ...]:
        return tuple(name for side in self.newest.values() for name in side)

    def play(self, teams: Mapping[str, Players], episodes: int) -> list[Cell]:
        """Every pairing of these players. A pairing keeps its first result, so the page has one figure for it."""
        table = match(episodes=episodes, shard=False, **self.options | {"teams": teams})
        self.conditions += [line for line in table.conditions if line not in self.conditions]
        newest = self.newest_pairing
        for cell in table.cells:
            if (pairing := tuple(cell.players.values())) not in self.played:
                self.played[pairing] = self._as_in_knock_outs(cell) if pairing == newest else cell
        return [self.played[tuple(cell.players.values())] for cell in table.cells]

    def scripts_for(self, team: str) -> Players:
        """The game's scripts that have a strategy, as the team's players."""
        return {name: name for name in self.first[1].scripts[team]}

    def scripts_in_place_of(self, team: str) -> Players:
        """Each beside the team's frozen teammates, and random play last. One built into the game can have none."""
        series = self.first[1]
        names, teammates = dict.fromkeys([*series.scripts[team], "bot:random"]), series.players[team][-1].teammates
        if not teammates:
            return {name: name for name in names}
        with closing(series.venue.open(1)) as arena:
            scripts = scripts_of(arena, team)
        return {name: Player(name, scripts[name], None, teammates) for name in names if not scripts[name].built_in}

    def _as_in_knock_outs(self, cell: Cell) -> Cell:
        """Knock-outs are measured from episodes of their own, so those are the newest players' result."""
        try:
            effects = {effect.team: effect for effect in self.knock_outs.effects}
        except Exception:  # their own section says why there are none
            return cell
        records, returns, intervals = dict(cell.records), dict(cell.returns), dict(cell.returns_ci)
        for team, effect in effects.items():
            records[team] = effect.intact if cell.independent > 1 else replace(effect.intact, independent=1)
            returns[team], shift = effect.intact_return, effect.intact_return - cell.returns[team]
            if ci := intervals[team]:
                intervals[team] = ci[0] + shift, ci[1] + shift
        if len(records) == 2 and len(effects) == 1:
            tested, other = sorted(records, key=lambda team: team not in effects)
            if cell.records[other] == _reversed(cell.records[tested]):  # as one team's win is the other's loss
                records[other] = _reversed(records[tested])
        return replace(cell, records=records, returns=returns, returns_ci=intervals)


def playable(sources: Sequence[Source], options: Options) -> tuple[list[Source], list[str]]:
    """The runs whose game the user has named, and a line on each of the others. This imports no game."""
    venue, game = options.get("venue"), dict(options.get("game", {}))
    if venue:
        return list(sources), []
    import_named(game := canonical(game | ({"env_name": name_of(game["env_name"])} if "env_name" in game else {})))
    game = with_game(game, _game_of(sources[0]))
    ours, lines = [], []
    for source in sources:
        try:
            check_game_is_named(_game_of(source), game, source.name)
            ours.append(source)
        except InputError:
            flags = shlex.join(naming_flags(_game_of(source)))
            cure = f"if you trust it, add {flags}" if flags else "report on it without --env-name"
            lines.append(
                f"{source.name} is a run of {source.game}. A report imports no game that you have not named, so it "
                f"has only that run's curves and settings. For the rest, {cure}"
            )
    if not ours and game["env_name"] != NAME:
        check_game_is_named(_game_of(sources[0]), game, sources[0].name)
    if ours:
        Config.of(**game)  # which refuses the settings of another game
    return ours, lines


def named_players(source: Source, series: Series) -> dict[str, Players]:
    """By team and name, with the run's short name in place of its path."""

    def short(name: str) -> str:
        return source.name + name.removeprefix(series.name) if name.startswith(f"{series.name}@") else name

    return {team: {short(name): file for name, file in side.items()} for team, side in series.files.items()}


def _reversed(record: Record) -> Record:
    return replace(record, wins=record.losses, losses=record.wins)


def _game_of(source: Source) -> dict[str, Any]:
    arguments = source.settings.get("env_args")
    return {"env_name": source.game, "env_args": arguments if isinstance(arguments, dict) else {}}


def _trained_with(series: Series) -> Mapping[str, Any]:
    """The settings of the game in a run's newest checkpoint, if it says."""
    with suppress(InputError):
        if origin := origin_of(f"{series.name}@{series.updates[-1]}", ""):
            return {name: value for name, value in origin.game.items() if name != "env_name"}
    return {}
