"""Who plays for a team: its table, with the original's flags for guards and attackers turned into entries of it."""

from typing import Any

from msgspec.structs import replace

from fortattack.utils.errors import InputError
from master.config.config import OF_A_LEARNER, Config
from master.config.settings import TeamSettings
from master.config.team_flags import FLAGS, TeamFlags, listed_for, spelled
from master.runs.loading import ensemble_players, merged_slots, slot_entries, starting_player


def team_table(config: Config, team: str) -> TeamSettings:
    """A team's table, with its flags filling the gaps. The team learns unless that has `players`."""
    settings, own = config.flat(), config.table(team)
    flagged = TeamSettings(**_entries_of_flags(settings, team))
    frozen = bool(own.players or flagged.players)
    if (start := own.start or flagged.start) and frozen:
        raise InputError(f"team {team} is frozen, so it cannot start learning from {start}: drop one")
    if frozen and (idle := [name for name in config.teams.get(team, {}) if name in OF_A_LEARNER]):
        raise InputError(
            f"team {team} is frozen, so its {idle[0]} would have no effect: drop it, or let the team learn"
        )
    if own.pool and (frozen or not config.league.league):
        raise InputError(
            f"only a team that learns in a league has a pool: add --league, or give {team} players instead"
        )
    return replace(
        own,
        players=own.players or flagged.players,
        pool=() if frozen else own.pool or flagged.pool,
        start=start,
        slots=slot_entries(merged_slots(flagged.slots, own.slots)),
        held_out=listed_for(settings, team, "held_out"),
    )


def _entries_of_flags(settings: dict[str, Any], team: str) -> dict[str, Any]:
    """`load_dir` stands in for a missing --guard-load-dir or --attacker-load-dir."""
    if all(TeamFlags.of(settings, each).frozen for each in FLAGS):
        raise InputError("--train-guards-only and --train-attackers-only leave nobody to train: drop one")
    flags = TeamFlags.of(settings, team)
    run, named = flags.run or settings["load_dir"], list(flags.players)
    if flags.frozen:
        if flags.pretrained:
            raise InputError(f"{spelled(team, 'pretrained')} starts a learner, but the {team} are frozen: drop it")
        if not (named or run) or (flags.ckpts and not run):
            raise InputError(f"the frozen {team} have no players: give {spelled(team, 'run')} RUN or --{team} PLAYER")
        if run and (not named or flags.ckpts or flags.run):
            named += ensemble_players(run, flags.ckpts, team)
        return {"players": named, "slots": flags.slots}
    if named and not settings["league"]:
        cure = f"add {spelled(team, 'frozen')}, or --league to put them in a pool"
        raise InputError(f"--{team} names frozen players: {cure}")
    if flags.pretrained and (not run or len(flags.ckpts) > 1):
        cure = f"give {spelled(team, 'run')} RUN and at most one checkpoint"
        raise InputError(f"{spelled(team, 'pretrained')} needs one start: {cure}")
    start = starting_player(run, "".join(flags.ckpts), team) if flags.pretrained else ""
    return {"pool": named, "start": start, "slots": flags.slots}
