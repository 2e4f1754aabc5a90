"""Who plays in an evaluation, and at which game."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypedDict, TypeVar, Unpack

from eval.play.conditions import conditions_of, game_config, headline
from eval.play.origins import origins_of
from eval.play.sides import Others, Side, Slots, by_slot, for_every_team, listed, load_rosters
from fortattack.envs.arena import Venue
from fortattack.envs.pettingzoo.factory import name_of
from fortattack.game.rules import PHYSICS, TEAMS, Rules
from fortattack.utils.errors import InputError, did_you_mean
from fortattack.utils.settings import check_count
from master.config.config import GAME_SETTINGS
from master.config.settings import MOST_EPISODES
from master.rollout.eval_envs import EvalEnvs
from master.rollout.waves import Lineup

Value = TypeVar("Value")


class Options(TypedDict, total=False):
    """The keywords that everything which judges players shares. docs/evaluation.md describes them."""

    teams: Mapping[str, Side]  # players by team
    others: Others
    slots: Mapping[str, Slots]  # stand-ins by team, in place of the teammates that its players would bring
    alone: bool  # players leave behind the frozen teammates that they trained beside
    game: Mapping[str, Any]  # its settings, as training names them. The players' checkpoints give the rest
    paper_game: bool  # the paper gives the rest instead, and players are `alone`
    venue: Venue | None  # a whole game, to be played as it is
    deterministic: bool  # networks take their likeliest actions
    seed: int
    device: Any
    # Short forms for FortAttack.
    guard_slots: Slots
    attacker_slots: Slots
    num_guards: int | None
    num_attackers: int | None
    max_steps: int | None
    rules: Rules | Mapping[str, float] | None  # all the physics, or some by name


# The options from which a venue is made, each with the value that says nothing.
_NO_GAME: Options = {
    "game": {},
    "paper_game": False,
    "rules": None,
    "num_guards": None,
    "num_attackers": None,
    "max_steps": None,
}


@dataclass(frozen=True)
class Matchup(Lineup):
    """A line-up, with what a result says of it."""

    deterministic: bool = False
    conditions: list[str] = field(default_factory=list)  # sentences on whatever is not the default, for every result

    @property
    def headline(self) -> str:
        return headline(self.envs.venue.name, self.sizes)

    @property
    def sizes(self) -> dict[str, int]:
        return self.envs.arena.team_sizes

    @property
    def players(self) -> dict[str, list[str]]:
        return {team: [player.name for player in roster.players] for team, roster in self.rosters.items()}

    def check_room(self, episodes: int, most: int, keeper: str) -> None:
        """Refuse to play more than `most` episodes in all, for a command that keeps something of each in memory."""
        if (total := episodes * len(self.pairings)) > most:
            raise InputError(
                f"{keeper} keeps at most {most:,} episodes, not {total:,}: lower --num-eval-episodes",
                python={"--num-eval-episodes": "episodes="},
            )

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
    state: bool = False,
    adapt: Callable[[Venue], Venue] = lambda venue: venue,
    **options: Unpack[Options],
) -> Iterator[Matchup]:
    """Open the game for `episodes` of each pairing, and load every player. The game's processes end with it.

    A game that is `watched` is played one episode at a time. `frames` and `state` are for `Venue.open`. `adapt` may
    change what the players cannot tell, such as the rewards or a log, once the game has been chosen.
    """
    sides, others, slots = named_sides(guards, attackers, options), options.get("others", ()), named_slots(options)
    unnamed = for_every_team(others)
    guards_first = {team: sides.get(team, unnamed) for team in TEAMS} if sides.keys() & TEAMS else {}
    venue = chosen_venue(guards_first | sides | {"": unnamed}, options)
    total = check_count("episodes", episodes, most=MOST_EPISODES) * math.prod(
        len(listed(side)) for side in sides.values()
    )
    device, deterministic = options.get("device", "cpu"), options.get("deterministic", False)

    envs = EvalEnvs(
        adapt(venue), 1 if watched else total, options.get("seed", 0), shard=shard, frames=frames, state=state
    )
    with closing(envs):
        teams = envs.arena.team_sizes
        if unknown := (sides.keys() | slots.keys()) - teams.keys():
            raise InputError(f"there is no team {min(unknown)}: choose from {', '.join(teams)}")
        if unnamed and sides.keys() == teams.keys():
            raise InputError(
                "--load-dir would not be used, as every team is named: drop it", python={"--load-dir": "others="}
            )
        sides = {team: sides.get(team) or unnamed or (others(team) if callable(others) else ()) for team in teams}
        rosters = load_rosters(sides, slots, envs.arena, device, deterministic, is_alone(options))
        known = len(envs.arena.notes)
        yield Matchup(envs, rosters, deterministic, conditions_of(venue, rosters, deterministic))
        for note in envs.arena.notes[known:]:  # such as scores that had to be read as a ranking
            warnings.warn(note, stacklevel=1)


def named_sides(guards: Side, attackers: Side, options: Options) -> dict[str, Side]:
    return _by_team(options.get("teams", {}), guards, attackers)


def named_slots(options: Options) -> dict[str, Slots]:
    return _by_team(options.get("slots", {}), options.get("guard_slots", ()), options.get("attacker_slots", ()))


def is_alone(options: Options) -> bool:
    return bool(options.get("alone") or options.get("paper_game"))


def chosen_venue(sides: Mapping[str, Side], options: Options) -> Venue:
    """The `venue`, or else the game that the `options` give and the checkpoints among `sides`, in order, complete."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if venue := options.get("venue"):
        if given := [name for name in _NO_GAME if options.get(name)]:
            raise InputError(f"{given[0]} cannot change a venue: set it there")
        if not isinstance(venue, Venue):
            cure = "expected a fortattack.envs.arena.Venue, such as fortattack.PettingZooVenue(factory)"
            raise InputError(f"venue cannot be a {type(venue).__name__}: {cure}")
        return venue
    game = _given_game(options)
    if factory := game["env_name"] if callable(game.get("env_name")) else None:
        game["env_name"] = name_of(factory)
    stand_ins = {team: list(by_slot(slots).values()) for team, slots in named_slots(options).items()}
    config = game_config(game, origins_of(sides), origins_of(stand_ins), options.get("paper_game", False))
    return config.venue(factory).for_judging()


def with_venue(options: Options, venue: Venue) -> Options:
    """The `options`, with the result of `chosen_venue` in place of those that it was made from."""
    return options | _NO_GAME | {"venue": venue, "alone": is_alone(options)}


def _given_game(options: Options) -> dict[str, Any]:
    game, rules = options.get("game", {}), options.get("rules") or {}
    physics = {name: getattr(rules, name) for name in PHYSICS} if isinstance(rules, Rules) else rules
    for keyword, given, known in (("game", game, {*GAME_SETTINGS, "teams", "threads"}), ("rules", physics, PHYSICS)):
        if name := min(given.keys() - known, default=""):
            hint = did_you_mean(name, known) or ": drop it, or give a whole venue"
            raise InputError(f"{keyword} cannot set {name} for judging{hint}")
    short = {name: options.get(name) for name in ("num_guards", "num_attackers")}
    short["num_env_steps"] = options.get("max_steps")
    return {**game, **physics, **{name: value for name, value in short.items() if value is not None}}


def _by_team(named: Mapping[str, Value], guards: Value, attackers: Value) -> dict[str, Value]:
    short = {team: value for team, value in zip(TEAMS, (guards, attackers), strict=True) if value}
    if twice := [team for team in short if named.get(team)]:
        raise InputError(f"the {twice[0]} are named twice, once by team: keep one")
    return short | {team: value for team, value in named.items() if value}
