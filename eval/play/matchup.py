"""Who plays in an evaluation, and at which game."""

import itertools
import math
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, TypedDict, TypeVar, Unpack

from eval.play.conditions import game_config
from eval.play.envs import EvalEnvs
from eval.play.sides import Others, Side, Slots, listed, load_roster
from fortattack.envs.arena import Venue
from fortattack.game.rules import TEAMS
from fortattack.utils.errors import InputError
from fortattack.utils.settings import check_count
from master.cluster import choose_device
from master.players.roster import Roster

Value = TypeVar("Value")


class Options(TypedDict, total=False):
    """The keywords that `match`, `sweep` and `render` share."""

    teams: Mapping[str, Side]  # players by team
    others: Others
    slots: Mapping[str, Slots]  # stand-ins by team
    venue: Venue | None  # by default FortAttack, with the sizes and sight of the first checkpoint
    deterministic: bool  # networks take their likeliest actions
    seed: int
    device: Any
    # Short forms for FortAttack.
    guard_slots: Slots
    attacker_slots: Slots
    num_guards: int | None
    num_attackers: int | None
    max_steps: int | None


@dataclass(frozen=True)
class Matchup:
    envs: EvalEnvs
    rosters: dict[str, Roster]  # in the order of the game's teams
    deterministic: bool = False

    @property
    def sizes(self) -> dict[str, int]:
        return self.envs.arena.team_sizes

    @property
    def players(self) -> dict[str, list[str]]:
        return {team: [player.name for player in roster.players] for team, roster in self.rosters.items()}

    @property
    def pairings(self) -> list[tuple[int, ...]]:
        """Every choice of a player for each team, as indices, with the first team outermost."""
        return list(itertools.product(*(range(len(roster.players)) for roster in self.rosters.values())))

    def names(self, pairing: tuple[int, ...]) -> dict[str, str]:
        return {team: roster.players[i].name for (team, roster), i in zip(self.rosters.items(), pairing, strict=True)}


@contextmanager
def open_matchup(
    guards: Side = (),
    attackers: Side = (),
    episodes: int = 1,
    *,
    shard: bool = True,
    watched: bool = False,
    frames: bool = False,
    **options: Unpack[Options],
) -> Iterator[Matchup]:
    """Open the game for `episodes` of each pairing, and load every player. An outside game's processes end with it.

    A game that is `watched` is played one episode at a time, and with `frames` an outside game draws its pictures.
    """
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    sides, others = named_sides(guards, attackers, options), options.get("others", ())
    slots = _by_team(options.get("slots", {}), options.get("guard_slots", ()), options.get("attacker_slots", ()))
    venue = chosen_venue({team: sides.get(team, () if callable(others) else others) for team in TEAMS} | sides, options)
    total = check_count("episodes", episodes) * math.prod(len(listed(side)) for side in sides.values())
    device, deterministic = options.get("device", "cpu"), options.get("deterministic", False)
    device = choose_device(device) if device in ("auto", "cuda") else device

    with closing(EvalEnvs(venue, 1 if watched else total, options.get("seed", 0), shard=shard, frames=frames)) as envs:
        teams = envs.arena.team_sizes
        if unknown := (sides.keys() | slots.keys()) - teams.keys():
            raise InputError(f"there is no team {min(unknown)}: choose from {', '.join(teams)}")
        if others and not callable(others) and sides.keys() == teams.keys():
            raise InputError("--load-dir would not be used, as every team is named: drop it")
        rosters = {}
        for team in teams:
            side = sides.get(team) or (others(team) if callable(others) else others)
            rosters[team] = load_roster(team, side, slots.get(team, ()), envs.arena, device, deterministic)
        yield Matchup(envs, rosters, deterministic)


def named_sides(guards: Side, attackers: Side, options: Options) -> dict[str, Side]:
    return _by_team(options.get("teams", {}), guards, attackers)


def chosen_venue(sides: Mapping[str, Side], options: Options) -> Venue:
    """The `venue`, or else FortAttack as the short forms and the first checkpoint among `sides` have it."""
    short = {name: options.get(name) for name in ("num_guards", "num_attackers", "max_steps")}
    short = {name: value for name, value in short.items() if value is not None}
    if venue := options.get("venue"):
        if short:
            raise InputError(f"{min(short)} cannot change a venue: set it there")
        return venue
    return game_config(short | {"num_env_steps": short.get("max_steps")}, sides).venue()


def with_venue(options: Options, venue: Venue) -> Options:
    """The `options` once `chosen_venue` has spent their short forms."""
    return options | {"venue": venue, "num_guards": None, "num_attackers": None, "max_steps": None}


def _by_team(named: Mapping[str, Value], guards: Value, attackers: Value) -> dict[str, Value]:
    short = {team: value for team, value in zip(TEAMS, (guards, attackers), strict=True) if value}
    if twice := [team for team in short if named.get(team)]:
        raise InputError(f"the {twice[0]} are named twice, once by team: keep one")
    return short | {team: value for team, value in named.items() if value}
