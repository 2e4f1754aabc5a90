"""A run's settings as a whole: from what people type to proper names, and from those to typed groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, get_args

import msgspec
from msgspec.structs import asdict

from fortattack.envs.arena import Venue, is_arena
from fortattack.game.openness import Openness
from fortattack.game.rules import MAX_TEAM_SIZE, NAME, PHYSICS, Rules
from fortattack.game.sight import Sight
from fortattack.utils.errors import InputError, did_you_mean
from fortattack.utils.plugins import name_of
from fortattack.utils.settings import Setting, declared, group_of, names_of
from fortattack.utils.sources import is_plugin
from master.config.defaults import GameFacts, Values, fill_defaults, is_frozen
from master.config.facts import Kind
from master.config.games import BATCHED_ADAPTERS, FAMILIES, Factory, family_of, venue_of
from master.config.settings import (
    DEFAULTS,
    GROUPS,
    PER_TEAM,
    SETTINGS,
    GameSettings,
    LeagueSettings,
    LearnerSettings,
    NetworkSettings,
    OutsideSettings,
    RunSettings,
    TeamSettings,
)
from master.config.team_flags import flags_to_tables, foreign_setting_error

# The original's spellings.
ALIASES = {
    "num_processes": "num_games",
    "tau": "gae_lambda",
    "guard_ckpt": "guard_ckpts",
    "attacker_ckpt": "attacker_ckpts",
}
SWITCHES: dict[str, dict[str, Any]] = {
    "no_cuda": {"device": "cpu"},
    "no_clipped_value_loss": {"clipped_value_loss": False},
}
# Flags that did nothing in the original. They are accepted at these defaults and refused otherwise.
INERT: dict[str, Any] = {
    "identity_size": 0,
    "entity_mp": False,
    "arena_size": 1,
    "dist_threshold": 0.1,
}
NUM_AGENTS = Setting(
    "num_agents",
    Annotated[
        int, msgspec.Meta(ge=2, le=2 * MAX_TEAM_SIZE, description="both teams together; an odd one goes to the guards")
    ],
    10,
)
_STAGE = Setting("a stage", Annotated[dict[str, Any], msgspec.Meta()], None)
# The settings that say what is played and how it is run. A team's table adds its `agents`.
GAME_SETTINGS = {
    *("env_name", "num_guards", "num_attackers", "num_agents", "num_env_steps"),
    *PHYSICS,
    *names_of(Sight, Openness, OutsideSettings),
}
_SHAPE = {"width", "heads", "rounds", "unshared"}  # which the published network does not have


@dataclass(frozen=True)
class TeamConfig:
    """The network and the learner of one team."""

    network: NetworkSettings
    learner: LearnerSettings


@dataclass(frozen=True)
class Config:
    """Every setting of a run, checked. `resolve` makes one for a training, and `of` from keywords alone."""

    kind: Kind
    run: RunSettings
    game: GameSettings
    outside: OutsideSettings
    league: LeagueSettings
    network: NetworkSettings
    learner: LearnerSettings
    sight: Sight
    rules: Rules
    openness: Openness
    handicap: float
    teams: dict[str, Values]  # each team's table, with the defaults in which the team differs from the run
    stages: list[Values]  # as they were given. stages.py reads them
    given: frozenset[str] = field(compare=False)  # the `names_in` what the user chose
    facts: GameFacts = field(compare=False)  # on which the defaults rest

    @classmethod
    def of(cls, **settings: Any) -> "Config":
        """The settings, in any spelling, over the defaults of a game that has not been opened."""
        given, game = flags_to_tables(canonical(settings)), facts_by_name(settings)
        return cls.from_values(with_defaults(given, game), game, names_in(given) - {"env_name"})

    @classmethod
    def from_values(cls, values: Values, facts: GameFacts, given: frozenset[str]) -> "Config":
        """`values` are as `with_defaults` gives them."""
        _check_game_reads(values, facts.kind)
        groups = {name: group_of(group, values) for name, group in GROUPS.items() if name != "players"}
        tables = {"teams": values["teams"], "stages": values.get("stages", [])}
        return cls(facts.kind, **groups, **tables, handicap=values["handicap"], given=given, facts=facts)

    def __post_init__(self) -> None:
        self.openness.in_words((self.game.num_guards, self.game.num_attackers))  # which checks the sizes
        if self.handicap and self.openness != Openness():
            raise InputError("open teams choose who plays, as a handicap would: give --handicap 0")
        if self.league.pool_share + self.league.exploiter_share > 1:
            raise InputError("pool_share and exploiter_share add up to more than 1: lower one")
        if len(set(self.league.exploiters)) < len(self.league.exploiters):
            raise InputError(f"--exploiters is {' '.join(self.league.exploiters)}: name each kind once")
        if self.learner.algo_args and not has_own_learner({"algo": self.learner.algo, "teams": self.teams}):
            raise InputError(f"--algo-args is for a learner of your own, and not for {self.learner.algo}: drop it")
        self._check_network_and_learner(TeamConfig(self.network, self.learner))
        for team, table in self.teams.items():
            self._check_network_and_learner(self.for_team(team))
            _check_table(team, table, self.league.league)

    def venue(self, factory: Factory = None) -> Venue:
        """The game that these settings name. A `factory` from Python stands in for the module of `env_name`."""
        return venue_of(self._values() | {"teams": self.teams}, factory)

    def table(self, team: str) -> TeamSettings:
        """Who plays for the team."""
        return group_of(TeamSettings, self.teams.get(team, {}))

    def for_team(self, team: str) -> TeamConfig:
        values = asdict(self.network) | asdict(self.learner) | self.teams.get(team, {})
        return TeamConfig(group_of(NetworkSettings, values), group_of(LearnerSettings, values))

    def flat(self) -> Values:
        """Plain values by name, as a run stores them and `Config.of` reads them back."""
        unused = set(_foreign_settings(self.kind))
        if self.network.network == "published":
            unused |= _SHAPE
        values = {name: value for name, value in self._values().items() if name not in unused}
        return values | {name: tables for name in ("teams", "stages") if (tables := getattr(self, name))}

    def _values(self) -> Values:
        values: Values = {}
        for name in GROUPS:
            values |= {"handicap": self.handicap} if name == "players" else asdict(getattr(self, name))
        return values

    def _check_network_and_learner(self, team: TeamConfig) -> None:
        if team.network.network == "published":
            if self.kind != "fortattack":
                game = self.game.env_name
                raise InputError(f"the published network reads FortAttack's rows, so it cannot play {game}")
            for name, value in asdict(team.network).items():
                if name != "network" and value != DEFAULTS[name]:
                    raise InputError(f"the published network has a fixed shape: drop --{name.replace('_', '-')}")
        if self.kind == "fortattack" and self.game.rewards == "team" and not team.learner.pays_win:
            raise InputError("--rewards team pays for a win through --team-reward, which is 0: give --rewards paper")
        share, rise = team.learner.team_reward, team.learner.team_reward_rise
        if round(share + rise, 9) > 1:
            raise InputError(f"--team-reward is {share:g}, so a rise of {rise:g} would take it past 1: lower one")


def facts_by_name(settings: Mapping[str, Any]) -> GameFacts:
    """What is known of a game that has not been opened."""
    return GameFacts(family_of(canonical({"env_name": settings.get("env_name")})).kind)


def with_defaults(given: Values, game: GameFacts) -> Values:
    """Every setting of the run. A team's table gains the defaults that its own algorithm and network bring."""
    values = fill_defaults(given, game)
    for team, table in values["teams"].items():
        if not table.keys() & PER_TEAM:
            continue
        own = fill_defaults(given | {"rewards": values["rewards"]} | table, game)  # all teams play one game
        for name in sorted(PER_TEAM):
            if name in table and not reads(own["algo"], name):
                readers = " or ".join(algorithms_of(name))
                raise InputError(
                    f"team {team} learns by {own['algo']}, and {name} is for {readers}: drop it, or change algo"
                )
            if own[name] != values[name] and reads(own["algo"], name):
                table[name] = own[name]
    return values


def names_in(settings: Values) -> frozenset[str]:
    """Such as lr and teams.red.algo."""
    in_tables = (f"teams.{team}.{name}" for team, table in settings.get("teams", {}).items() for name in table)
    return frozenset({*settings, *in_tables} - {"teams"})


def algorithms_of(name: str) -> Sequence[str]:
    """The built-in algorithms that read this setting of a learner."""
    return (SETTINGS[name].meta.extra or {}).get("algorithms", get_args(SETTINGS["algo"].kind))


def has_own_learner(settings: Values) -> bool:
    """Whether the run, or any of its teams, names a user's learner."""
    return any(is_plugin(table.get("algo", "")) for table in (settings, *settings.get("teams", {}).values()))


def reads(algo: str, name: str) -> bool:
    """Whether an algorithm reads this setting. A user's own learner is given them all."""
    return is_plugin(algo) or algo in algorithms_of(name)


def _foreign_settings(kind: Kind) -> dict[str, str]:
    """The settings that mean nothing in this kind of game, each with the games that it is for."""
    own = FAMILIES[kind].settings
    return {name: family.title for family in reversed(FAMILIES.values()) for name in family.settings - own}


def _check_game_reads(values: Values, kind: Kind) -> None:
    foreign, game = _foreign_settings(kind), values["env_name"]
    for table in (values, *values["teams"].values()):
        for name, value in table.items():
            if name in foreign and name in DEFAULTS and value != DEFAULTS[name]:
                raise foreign_setting_error(name, foreign[name], game)
        if "agents" in foreign and table.get("agents"):
            title = "FortAttack" if game == NAME else game
            raise InputError(f"{title}'s teams are fixed: drop agents from their tables")


def _check_table(team: str, table: Values, league: bool) -> None:
    frozen = is_frozen(table)
    if frozen and table.get("start"):
        raise InputError(f"team {team} is frozen, so it cannot start learning from {table['start']}: drop one")
    if frozen and (idle := [name for name in table if name in PER_TEAM]):
        raise InputError(
            f"team {team} is frozen, so its {idle[0]} would have no effect: drop it, or let the team learn"
        )
    if table.get("pool") and (frozen or not league):
        raise InputError(
            f"only a team that learns in a league has a pool: add --league, or give {team} players instead"
        )


def canonical(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings under their proper names and in their proper types, whichever spelling they came in."""
    result: dict[str, Any] = {}
    total = None
    for key, value in settings.items():
        name = _proper_name(key)
        if value is None:
            continue
        if name == "teams":
            result[name] = _team_tables(value)
        elif name == "stages":
            result[name] = _stage_tables(value)
        elif name == "env_name" and str(value).lower() in (NAME, "fortattack"):
            result[name] = NAME
        elif name == "env_name" and isinstance(value, str) and value in BATCHED_ADAPTERS:
            result[name] = f"{value}:{BATCHED_ADAPTERS[value]}"
        elif name == "env_name" and is_arena(value):
            result[name] = name_of(value)
        elif name in SETTINGS:
            result[name] = SETTINGS[name].parse(value)
        elif name == NUM_AGENTS.name:
            total = NUM_AGENTS.parse(value)
        elif name in SWITCHES:
            result |= SWITCHES[name] if value else {}
        elif name not in INERT:
            raise InputError(
                f"unknown setting {key}{did_you_mean(name, [*SETTINGS, *ALIASES, NUM_AGENTS.name, 'stages'])}"
            )
        elif value != INERT[name]:
            raise InputError(f"--{name.replace('_', '-')} is not supported (it did nothing in the original): drop it")
    return result if total is None else result | _team_sizes(total, result)


def game_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of any settings that are about the game."""
    tables = settings.get("teams", {})
    grouping = {team: {"agents": table["agents"]} for team, table in tables.items() if table.get("agents")}
    return canonical({name: settings[name] for name in settings if name in GAME_SETTINGS} | {"teams": grouping or None})


def _proper_name(key: object) -> str:
    name = str(key).replace("-", "_")
    return ALIASES.get(name, name)


def _team_tables(tables: Any) -> dict[str, dict[str, Any]]:
    if not isinstance(tables, Mapping) or not all(isinstance(table, Mapping) for table in tables.values()):
        raise InputError("teams must hold a table for each team, such as [teams.red]")
    known = {s.name: s for s in declared(TeamSettings)} | {name: SETTINGS[name] for name in sorted(PER_TEAM)}
    result: dict[str, dict[str, Any]] = {str(team): {} for team in tables}
    for team, table in tables.items():
        for key, value in table.items():
            name = _proper_name(key)
            if name not in known:
                hint = ": set it for the whole run" if name in SETTINGS else did_you_mean(name, known)
                raise InputError(f"team {team} has no setting {key}{hint}")
            result[str(team)][name] = known[name].parse(value)
    return result


def _stage_tables(tables: Any) -> list[Values]:
    """As plain values. What they say is checked by `stages_of`."""
    if not isinstance(tables, list | tuple) or not all(isinstance(table, Mapping) for table in tables):
        raise InputError("stages must hold a list of tables, each under a heading [[stages]]")
    return [_STAGE.parse(table) for table in tables]


def _team_sizes(total: int, given: Mapping[str, Any]) -> dict[str, int]:
    guards = given.get("num_guards", total - given.get("num_attackers", total // 2))
    attackers = given.get("num_attackers", total - guards)
    if guards + attackers != total or min(guards, attackers) < 1:
        raise InputError(f"num_agents is {total}, which does not make {guards} guards and {attackers} attackers")
    return {"num_guards": guards, "num_attackers": attackers}
