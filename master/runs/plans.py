"""Who plays for a team: from the original's flags for guards and attackers, and from the team's own table."""

from dataclasses import dataclass, field

from fortattack.game.rules import ATTACKERS, GUARDS
from fortattack.utils.errors import InputError
from master.config.config import OF_A_LEARNER, Config
from master.config.settings import PlayerSettings
from master.runs.loading import ensemble_players, parse_slots, starting_player


@dataclass(frozen=True)
class Cast:
    """The PLAYERs of one team. `frozen` maps a name to its PLAYER, and `stand_ins` a slot."""

    learns: bool
    start: str = ""  # what the learner starts from, if it is not fresh
    frozen: dict[str, str] = field(default_factory=dict)
    stand_ins: dict[int, str] = field(default_factory=dict)


def cast_of(config: Config, team: str) -> Cast:
    table, league = config.table(team), config.league.league
    flagged = Cast(True) if config.is_outside else _flagged(config.players, team, league, config.run.load_dir)
    learns, start = flagged.learns and not table.players, table.start or flagged.start
    if start and not learns:
        raise InputError(f"team {team} is frozen, so it cannot start learning from {start}: drop one")
    if not learns and (idle := [name for name in config.teams.get(team, {}) if name in OF_A_LEARNER]):
        raise InputError(
            f"team {team} is frozen, so its {idle[0]} would have no effect: drop it, or let the team learn"
        )
    if table.pool and not (league and learns):
        raise InputError(
            f"only a team that learns in a league has a pool: add --league, or give {team} players instead"
        )
    named = {player: player for player in table.players or table.pool}
    return Cast(learns, start, named or flagged.frozen, flagged.stand_ins | parse_slots(table.slots))


def _flagged(settings: PlayerSettings, team: str, league: bool, fallback_run: str) -> Cast:
    """Read one team's flags. `fallback_run` stands in for a missing --guard-load-dir or --attacker-load-dir."""
    if settings.train_guards_only and settings.train_attackers_only:
        raise InputError("--train-guards-only and --train-attackers-only leave nobody to train: drop one")
    role, rival = team.removesuffix("s"), ATTACKERS if team == GUARDS else GUARDS
    run, ckpts = getattr(settings, f"{role}_load_dir") or fallback_run, getattr(settings, f"{role}_ckpts")
    named, pretrained = list(getattr(settings, team)), getattr(settings, f"pretrained_{role}")
    stand_ins = parse_slots(getattr(settings, f"{role}_slots"))

    if getattr(settings, f"train_{rival}_only"):
        if pretrained:
            raise InputError(f"--pretrained-{role} starts a learner, but the {team} are frozen: drop it")
        if not (named or run) or (ckpts and not run):
            raise InputError(f"the frozen {team} have no players: give --{role}-load-dir RUN or --{team} PLAYER")
        if run and (not named or ckpts or getattr(settings, f"{role}_load_dir")):
            named += ensemble_players(run, ckpts, team)
        return Cast(False, "", {player: player for player in named}, stand_ins)

    if named and not league:
        raise InputError(f"--{team} names frozen players: add --train-{rival}-only, or --league to put them in a pool")
    if pretrained and (not run or len(ckpts) > 1):
        raise InputError(f"--pretrained-{role} needs one start: give --{role}-load-dir RUN and at most one checkpoint")
    start = starting_player(run, ckpts[0] if ckpts else "", team) if pretrained else ""
    return Cast(True, start, {player: player for player in named}, stand_ins)
