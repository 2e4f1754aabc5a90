"""The original's flags for guards and attackers, and how they become the teams' tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import asdict

from fortattack.game.rules import ATTACKERS, GUARDS, NAME
from fortattack.utils.errors import InputError, did_you_mean
from master.config.defaults import Values, is_frozen, merge_tables, preset_tables
from master.config.settings import TEAM_FLAGS, TeamSettings

# For each team: the flag behind each field of `TeamFlags`.
FLAGS = {
    team: {
        "frozen": f"train_{rival}_only",
        "players": team,
        "pretrained": f"pretrained_{role}",
        "run": f"{role}_load_dir",
        "ckpts": f"{role}_ckpts",
        "slots": f"{role}_slots",
        "held_out": f"eval_{team}",
    }
    for team, role, rival in ((GUARDS, "guard", ATTACKERS), (ATTACKERS, "attacker", GUARDS))
}
_EMPTY = asdict(TeamSettings())


@dataclass(frozen=True)
class TeamFlags:
    """What the flags say of one team. They say nothing of another game's."""

    frozen: bool = False
    players: tuple[str, ...] = ()
    pretrained: bool = False
    run: str = ""
    ckpts: tuple[str, ...] = ()
    slots: tuple[str, ...] = ()
    held_out: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: Mapping[str, Any], team: str) -> "TeamFlags":
        return cls(**{field: settings[name] for field, name in FLAGS.get(team, {}).items() if settings.get(name)})


def spelled(team: str, field: str) -> str:
    """The flag behind a field of `TeamFlags`, as people type it."""
    return "--" + FLAGS[team][field].replace("_", "-")


def listed_for(settings: Mapping[str, Any], team: str, key: str) -> tuple[str, ...]:
    """A team's "slots", "held_out" or "players": from its flag, and then from its table."""
    return *getattr(TeamFlags.of(settings, team), key), *settings.get("teams", {}).get(team, {}).get(key, ())


def flags_to_tables(given: Values, earlier: Values | None = None) -> Values:
    """`given`, with each team's flags turned into entries of its table. What that table says itself holds.

    `earlier` are the settings that these will be merged over. A team that they freeze stays frozen, unless a flag says
    otherwise, so its players can be replaced by naming others.
    """
    merged = (earlier or {}) | given
    flagged = sorted(name for name in TEAM_FLAGS if given.get(name))
    if flagged and merged.get("env_name", NAME) != NAME:
        raise foreign_setting_error(flagged[0], "FortAttack", merged["env_name"])
    if all(TeamFlags.of(given, team).frozen for team in FLAGS):
        raise InputError("--train-guards-only and --train-attackers-only leave nobody to train: drop one")

    before = merge_tables(preset_tables(merged), (earlier or {}).get("teams", {}))
    tables = dict(given.get("teams", {}))
    for team in FLAGS:
        own = tables.get(team, {})
        if entries := _entries(given, team, before.get(team, {}), bool(merged.get("league"))):
            tables[team] = _under_table(entries, own)
    return {name: value for name, value in given.items() if name not in TEAM_FLAGS} | (
        {"teams": tables} if tables else {}
    )


def foreign_setting_error(name: str, owner: str, game: str) -> InputError:
    """The mistake may be in either of the two settings."""
    if hint := did_you_mean(game, [NAME, "fortattack"]) if game != NAME else "":
        return InputError(f"env_name is {game}, but {name} is a setting of {owner}{hint}")
    return InputError(f"{name} is a setting of {owner}, not of {game}: drop it, or change env_name")


def merge_slots(flagged: Sequence[str], tabled: Sequence[str]) -> tuple[str, ...]:
    """Where a team's flag and its table share a slot, or both have a pool of teammates, the table holds."""
    taken = {entry.partition("=")[0] for entry in tabled}
    return *(entry for entry in flagged if entry.partition("=")[0] not in taken), *tabled


def _entries(given: Values, team: str, before: Values, league: bool) -> Values:
    """What a team's flags say, as entries of its table. `before` is the table that they will be merged over."""
    flags, names = TeamFlags.of(given, team), FLAGS[team]
    rival_is_frozen = any(TeamFlags.of(given, rival).frozen for rival in FLAGS if rival != team)
    if given.get(names["frozen"], is_frozen(before) and not rival_is_frozen):
        entries = _frozen_entries(flags, team, before, given.get("load_dir", ""))
        lapsed = "pool", "start"
    else:
        entries = _learner_entries(flags, team, before, given.get("load_dir", ""), league)
        if league and names["players"] in given:  # an empty list too, as it replaces the default pool
            entries["pool"] = flags.players
        lapsed = "players", "ensemble"
    for key in ("slots", "held_out"):
        if getattr(flags, key) or (names[key] in given and before.get(key)):
            entries[key] = getattr(flags, key)
    return {key: _EMPTY[key] for key in lapsed if before.get(key)} | entries


def _frozen_entries(flags: TeamFlags, team: str, before: Values, load_dir: str) -> Values:
    """With no run of its own, the team takes checkpoints from the run that it had, or else from `load_dir`."""
    if flags.pretrained:
        raise InputError(f"{spelled(team, 'pretrained')} starts a learner, but the {team} are frozen: drop it")
    if not (flags.players or flags.run or flags.ckpts):
        if is_frozen(before):
            return {}
        if before.get("pool"):
            return {"players": before["pool"]}
    last = before.get("players", ())[-1:]
    run = flags.run or before.get("ensemble") or "".join(last).rpartition("@")[0] or load_dir
    if not run and (flags.ckpts or not flags.players):
        raise InputError(f"the frozen {team} have no players: give {spelled(team, 'run')} RUN or --{team} PLAYER")
    players = *flags.players, *(at_checkpoint(run, ckpt) for ckpt in flags.ckpts)
    takes_ensemble = not flags.ckpts and (flags.run or not flags.players)
    return {"players": players, "ensemble": run if takes_ensemble else ""}


def _learner_entries(flags: TeamFlags, team: str, before: Values, load_dir: str, league: bool) -> Values:
    if flags.players and not league:
        cure = f"add {spelled(team, 'frozen')}, or --league to put them in a pool"
        raise InputError(f"--{team} names frozen players: {cure}")
    if before.get("start") and not (flags.run or flags.ckpts):
        return {}
    if not (flags.pretrained or before.get("start")):
        return {}
    had = before.get("start", "")
    run = flags.run or had.rpartition("@")[0] or had or load_dir
    if not run or len(flags.ckpts) > 1:
        cure = f"give {spelled(team, 'run')} RUN and at most one checkpoint"
        raise InputError(f"{spelled(team, 'pretrained')} needs one start: {cure}")
    return {"start": at_checkpoint(run, flags.ckpts[0]) if flags.ckpts else run}


def _under_table(entries: Values, table: Values) -> Values:
    """The flags' `entries` fill the gaps of a team's own `table`."""
    merged = entries | {key: value for key, value in table.items() if value or key not in entries}
    if is_frozen(table):
        merged |= {key: table.get(key, _EMPTY[key]) for key in ("players", "ensemble", "pool") if key in entries}
    if "slots" in entries:
        merged["slots"] = merge_slots(entries["slots"], table.get("slots", ()))
    if "held_out" in entries:
        merged["held_out"] = (*entries["held_out"], *table.get("held_out", ()))
    return merged


def at_checkpoint(run: str, ckpt: str) -> str:
    """RUN@N. Both may come from a file, so they must not add up to the name of a script."""
    if run.startswith("bot:"):
        raise InputError(f"{run} is a script, which has no checkpoint {ckpt}: name a run")
    return f"{run}@{ckpt}"
