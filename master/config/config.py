"""A run's settings as a whole: from names and presets, and back to a flat record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any, get_args

import msgspec

from fortattack.envs.base import is_arena
from fortattack.envs.venue import BaseVenue
from fortattack.game.openness import Openness
from fortattack.game.rules import MAX_TEAM_SIZE, NAME, PHYSICS, Rules
from fortattack.game.sight import Sight
from fortattack.utils.errors import InputError, did_you_mean
from fortattack.utils.plugins import is_plugin, name_of
from fortattack.utils.settings import Setting, declared, group_of, names_of
from master.config.games import BATCHED_ADAPTERS, FAMILIES, Factory, family_of
from master.config.presets import OF_ANY_GAME, under_presets
from master.config.settings import (
    GameSettings,
    LeagueSettings,
    LearnerSettings,
    NetworkSettings,
    OutsideSettings,
    PlayerSettings,
    RunSettings,
    TeamSettings,
)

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


@dataclass(frozen=True)
class Config:
    """All the settings of a run. Names are unique across the groups, so `Config.of(lr=1e-3, seed=1)` is enough."""

    run: RunSettings = field(default_factory=RunSettings)
    game: GameSettings = field(default_factory=GameSettings)
    outside: OutsideSettings = field(default_factory=OutsideSettings)
    players: PlayerSettings = field(default_factory=PlayerSettings)
    league: LeagueSettings = field(default_factory=LeagueSettings)
    network: NetworkSettings = field(default_factory=NetworkSettings)
    learner: LearnerSettings = field(default_factory=LearnerSettings)
    sight: Sight = field(default_factory=Sight)
    rules: Rules = field(default_factory=Rules)
    openness: Openness = field(default_factory=Openness)
    teams: dict[str, dict[str, Any]] = field(default_factory=dict)  # each one's table, with the defaults it implies

    def __post_init__(self) -> None:
        network, game, foreign = self.network, self.game.env_name, self._foreign()
        if network.network == "published" and "preset" in foreign:
            raise InputError(f"the published network reads FortAttack's rows, so it cannot play {game}")
        for name, value in self._values().items():
            if name in foreign and value != SETTINGS[name].default:
                raise InputError(f"{name} is a setting of {foreign[name]}, not of {game}: drop it")
        for name, value in msgspec.structs.asdict(network).items() if network.network == "published" else ():
            if name != "network" and value != SETTINGS[name].default:
                raise InputError(f"the published network has a fixed shape: drop --{name.replace('_', '-')}")
        if "agents" in foreign and any(table.get("agents") for table in self.teams.values()):
            raise InputError(
                f"{'FortAttack' if game == NAME else game}'s teams are fixed: drop agents from their tables"
            )
        if self.game.rewards == "team" and not (self.learner.team_reward or "rewards" in foreign):
            raise InputError("--rewards team pays for a win through --team-reward, which is 0: give --rewards paper")
        self.openness.in_words((self.game.num_guards, self.game.num_attackers))  # which checks the sizes
        if self.players.handicap and self.openness != Openness():
            raise InputError("open teams choose who plays, as a handicap would: give --handicap 0")
        if self.league.pool_share + self.league.exploiter_share > 1:
            raise InputError("pool_share and exploiter_share add up to more than 1: lower one")

    @classmethod
    def of(cls, **settings: Any) -> "Config":
        """The given settings over their preset, over the defaults."""
        given = canonical(settings)
        tables, values = given.get("teams", {}), with_presets(given)
        common = cls(**{name: group_of(group, values) for name, group in GROUPS.items()})
        teams = {team: _with_implied(team, table, given) for team, table in tables.items()}
        config = replace(common, teams=teams)
        for team in teams:
            config.for_team(team)  # which checks it
        return config

    def venue(self, factory: Factory = None) -> BaseVenue:
        """The game that these settings name. A `factory` from Python stands in for the module of `env_name`."""
        values = self._values() | {"teams": self.teams}
        return family_of(values).venue(values, factory)

    def table(self, team: str) -> TeamSettings:
        return group_of(TeamSettings, self.teams.get(team, {}))

    def for_team(self, team: str) -> "Config":
        """With the network and the learner as that team's table has them."""
        values = self._values() | self.teams.get(team, {})
        return replace(self, network=group_of(NetworkSettings, values), learner=group_of(LearnerSettings, values))

    def flat(self) -> dict[str, Any]:
        """Plain values by name, which `Config.of` reads back."""
        unused = self._foreign().keys() | (
            {"width", "heads", "rounds", "unshared"} if self.network.network == "published" else set()
        )
        values = {name: value for name, value in self._values().items() if name not in unused}
        return values | ({"teams": self.teams} if self.teams else {})

    def _values(self) -> dict[str, Any]:
        return {key: value for name in GROUPS for key, value in msgspec.structs.asdict(getattr(self, name)).items()}

    def _foreign(self) -> dict[str, str]:
        """The settings that mean nothing in this game, each with the games that it is for."""
        own = family_of({"env_name": self.game.env_name})
        return {name: family.title for family in FAMILIES[::-1] for name in family.settings - own.settings}


def with_presets(given: dict[str, Any]) -> dict[str, Any]:
    return under_presets(given, family_of(given).presets + OF_ANY_GAME)


def completed(record: dict[str, Any]) -> dict[str, Any]:
    """A run's full record, with the settings that are newer than it as they were then, whatever the presets say now."""
    is_full = record.keys() >= {"algo", "league", "lr_schedule", "win_reward", "replay_size"}
    newer = "mirror", "optimiser", "kl_coef", "entropy_decay"
    return {name: SETTINGS[name].default for name in newer if is_full} | record


def learner_values(given: dict[str, Any]) -> dict[str, Any]:
    """Every setting that a team may have of its own, after the presets."""
    values = with_presets(given)
    return {name: values.get(name, SETTINGS[name].default) for name in sorted(OF_A_LEARNER)}


def algorithms_of(name: str) -> Sequence[str]:
    """The built-in algorithms that read this setting of a learner."""
    return (SETTINGS[name].meta.extra or {}).get("algorithms", get_args(SETTINGS["algo"].kind))


def reads(algo: str, name: str) -> bool:
    """Whether an algorithm reads this setting. A user's own learner is given them all."""
    return is_plugin(algo) or algo in algorithms_of(name)


def _with_implied(team: str, table: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A team's table, with the defaults in which its algorithm and network differ from the run's."""
    own, shared = learner_values(given | table), learner_values(given)
    idle = {name for name in OF_A_LEARNER if not reads(own["algo"], name)}
    if name := min(idle & table.keys(), default=""):
        readers = " or ".join(algorithms_of(name))
        raise InputError(f"team {team} learns by {own['algo']}, and {name} is for {readers}: drop it, or change algo")
    return table | {name: value for name, value in own.items() if value != shared[name] and name not in idle}


GROUPS: dict[str, Any] = {group.name: group.type for group in fields(Config) if group.name != "teams"}
SETTINGS = {setting.name: setting for group in GROUPS.values() for setting in declared(group)}
OF_A_LEARNER = names_of(NetworkSettings, LearnerSettings)
# The settings that say what is played and how it is run. A team's table adds its `agents`.
GAME_SETTINGS = {
    *("env_name", "num_guards", "num_attackers", "num_agents", "num_env_steps"),
    *PHYSICS,
    *names_of(Sight, Openness, OutsideSettings),
}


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
            raise InputError(f"unknown setting {key}{did_you_mean(name, [*SETTINGS, *ALIASES, NUM_AGENTS.name])}")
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
    known = {s.name: s for s in declared(TeamSettings)} | {name: SETTINGS[name] for name in sorted(OF_A_LEARNER)}
    result: dict[str, dict[str, Any]] = {str(team): {} for team in tables}
    for team, table in tables.items():
        for key, value in table.items():
            name = _proper_name(key)
            if name not in known:
                hint = ": set it for the whole run" if name in SETTINGS else did_you_mean(name, known)
                raise InputError(f"team {team} has no setting {key}{hint}")
            result[str(team)][name] = known[name].parse(value)
    return result


def _team_sizes(total: int, given: Mapping[str, Any]) -> dict[str, int]:
    guards = given.get("num_guards", total - given.get("num_attackers", total // 2))
    attackers = given.get("num_attackers", total - guards)
    if guards + attackers != total or min(guards, attackers) < 1:
        raise InputError(f"num_agents is {total}, which does not make {guards} guards and {attackers} attackers")
    return {"num_guards": guards, "num_attackers": attackers}
