"""The forms in which players can be named, and from those to rosters."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fortattack.envs.arena import Arena
from fortattack.game.rules import Rules
from fortattack.utils.errors import InputError
from master.players.architectures import check_fits
from master.players.policy import NetworkPolicy
from master.players.roster import Player, Roster
from master.runs.loading import load_player, parse_slots

# A PLAYER as people type it, or one that is ready to play. A side has one or several, perhaps under other names.
AnyPlayer = str | Path | Player
Side = AnyPlayer | Sequence[AnyPlayer] | Mapping[str, AnyPlayer]
# Stand-ins for single slots: ["0=bot:hold"], or {0: "bot:hold"}.
Slots = Sequence[str] | Mapping[int, AnyPlayer]
# Who plays for each team that is not named: one side for them all, or a function of the team.
Others = Side | Callable[[str], Side]


def listed(side: Side) -> list[AnyPlayer]:
    if isinstance(side, Mapping):
        return list(side.values())
    return [side] if isinstance(side, str | Path | Player) else list(side)


def load_roster(
    team: str, side: Side, slots: Slots, arena: Arena, rules: Rules | None, device: Any, deterministic: bool
) -> Roster:
    """Load a team's players, and refuse any that does not fit `arena`."""

    def player(given: AnyPlayer, name: str | None = None) -> Player:
        if not isinstance(given, Player):
            loaded = load_player(given, team, device, rules, arena, deterministic)
            return Player(name or loaded.name, loaded.policy)
        check_fits(given.policy, given.name, arena, team)
        return Player(name or given.name, (frozen(given, greedy=True) if deterministic else given).policy)

    if not listed(side):
        raise InputError(f"team {team} has no player: name one with --team {team} PLAYER, or give --load-dir RUN")
    players = map(player, side.values(), side) if isinstance(side, Mapping) else map(player, listed(side))
    stand_ins: Mapping[int, AnyPlayer] = slots if isinstance(slots, Mapping) else parse_slots(slots)
    return Roster(list(players), {slot: player(given) for slot, given in stand_ins.items()})


def frozen(player: Player, name: str | None = None, greedy: bool = False) -> Player:
    """The player as it is now, and as a checkpoint would give it: a learner's exploration is left out."""
    policy = player.policy
    if isinstance(policy, NetworkPolicy):
        policy = policy.snapshot()
        policy.greedy |= greedy
    return Player(name or player.name, policy)
