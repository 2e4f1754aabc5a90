"""The parts of a team's table that take a look at a run's folder to fill in."""

from msgspec.structs import replace

from fortattack.utils.errors import InputError
from master.config.config import Config
from master.config.defaults import Values
from master.config.settings import TeamSettings
from master.config.team_flags import FLAGS, TeamFlags, flags_to_tables
from master.runs.loading import ensemble_players, starting_player


def read_team_flags(settings: Values, earlier: Values | None = None) -> Values:
    """`flags_to_tables`, for a training. Pretrained guards with no checkpoint named start from the paper's choice."""
    given = flags_to_tables(settings, earlier)
    flags = {team: TeamFlags.of(settings, team) for team in FLAGS}
    for team, own in flags.items():
        start = given.get("teams", {}).get(team, {}).get("start")
        if start and own.pretrained and not own.ckpts and not settings.get("teams", {}).get(team, {}).get("start"):
            given["teams"][team]["start"] = starting_player(start, "", team)
    if settings.get("continue_training"):
        return given
    if settings.get("ckpt"):
        raise InputError("--ckpt needs --continue-training; for one team, use --guard-ckpt or --attacker-ckpts")
    if given.pop("load_dir", "") and not any(own.frozen or own.pretrained for own in flags.values()):
        raise InputError("--load-dir needs --continue-training, or a setting that says what to take from it")
    return given


def full_table(config: Config, team: str) -> TeamSettings:
    """The team's table, with its ensemble's checkpoints listed among its `players`."""
    table = config.table(team)
    if not table.ensemble:
        return table
    return replace(table, players=(*table.players, *ensemble_players(table.ensemble, (), team)), ensemble="")
