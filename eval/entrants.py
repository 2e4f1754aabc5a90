"""The forms in which players can be named, and from those to rosters."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fortattack.arena import Arena
from fortattack.errors import InputError
from fortattack.rules import Rules
from master.networks import check_fits
from master.players import load_player, parse_slots
from master.policy import NetworkPolicy
from master.roster import Player, Roster

# A PLAYER as people type it, or one that is ready to play. A side has one or several, perhaps under other names.
Entrant = str | Path | Player
Side = Entrant | Sequence[Entrant] | Mapping[str, Entrant]
# Stand-ins for single slots: ["0=bot:hold"], or {0: "bot:hold"}.
Slots = Sequence[str] | Mapping[int, Entrant]
# Who plays for each team that is not named: one side for them all, or a function of the team.
Others = Side | Callable[[str], Side]


def listed(side: Side) -> list[Entrant]:
    if isinstance(side, Mapping):
        return list(side.values())
    return [side] if isinstance(side, str | Path | Player) else list(side)


def load_roster(
    team: str, side: Side, slots: Slots, arena: Arena, rules: Rules | None, device: Any, deterministic: bool
) -> Roster:
    """Load a team's players, and refuse any that does not fit `arena`."""

    def player(entrant: Entrant, name: str | None = None) -> Player:
        if not isinstance(entrant, Player):
            loaded = load_player(entrant, team, device, rules, arena, deterministic)
            return Player(name or loaded.name, loaded.policy)
        check_fits(entrant.policy, entrant.name, arena, team)
        return Player(name or entrant.name, (frozen(entrant, greedy=True) if deterministic else entrant).policy)

    if not listed(side):
        raise InputError(f"team {team} has no player: name one with --team {team} PLAYER, or give --load-dir RUN")
    players = map(player, side.values(), side) if isinstance(side, Mapping) else map(player, listed(side))
    stand_ins: Mapping[int, Entrant] = slots if isinstance(slots, Mapping) else parse_slots(slots)
    return Roster(list(players), {slot: player(entrant) for slot, entrant in stand_ins.items()})


def frozen(player: Player, name: str | None = None, greedy: bool = False) -> Player:
    """The player as it is now, and as a checkpoint would give it: a learner's exploration is left out."""
    policy = player.policy
    if isinstance(policy, NetworkPolicy):
        policy = policy.snapshot()
        policy.greedy |= greedy
    return Player(name or player.name, policy)
