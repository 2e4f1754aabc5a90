"""The forms in which players can be named, and from those to rosters."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

from fortattack.envs.arena import Arena
from fortattack.utils.errors import InputError
from master.cluster import choose_device
from master.players.policy import NetworkPolicy, Policy
from master.players.roster import Place, Player, Roster, numbered
from master.runs.loading import AnyPlayer, load_player, load_players, parse_slots, seeds_in

# A side has one player or several, perhaps under other names.
Side = AnyPlayer | Sequence[AnyPlayer] | Mapping[str, AnyPlayer]
# Stand-ins for single slots: ["0=bot:hold"], or {0: "bot:hold"}.
Slots = Sequence[str] | Mapping[Place, AnyPlayer]
# Who plays for each team that is not named: one side for them all, or a function of the team.
Others = Side | Callable[[str], Side]


def listed(side: Side) -> list[AnyPlayer]:
    """A folder of seeds stands for its runs, unless it is given one name."""
    if isinstance(side, Mapping):
        return list(side.values())
    named = [side] if isinstance(side, str | PathLike | Player | Policy) or callable(side) else list(side)
    return [each for player in named for each in seeds_in(player) or [player]]


def for_every_team(others: Others) -> Any:
    """The side that `others` is, or () if it is a function of the team. A script is a function of two."""
    try:
        inspect.signature(others).bind("team")  # type: ignore[arg-type]
    except TypeError:
        return others
    except ValueError:  # a built-in, such as a dict's __getitem__
        pass
    return ()


def by_slot(slots: Slots) -> Mapping[Place, AnyPlayer]:
    return slots if isinstance(slots, Mapping) else parse_slots(slots)


def load_rosters(
    sides: Mapping[str, Side], slots: Mapping[str, Slots], arena: Arena, device: Any, deterministic: bool, alone: bool
) -> dict[str, Roster]:
    """`load_roster` for each team. Under the device "auto", networks that all have CPU kernels stay on the CPU."""

    def load_on(place: Any) -> dict[str, Roster]:
        return {
            t: load_roster(t, side, slots.get(t, ()), arena, place, deterministic, alone) for t, side in sides.items()
        }

    if device != "auto":
        return load_on(choose_device(device) if device == "cuda" else device)
    rosters = load_on("cpu")
    policies = [player.policy for roster in rosters.values() for player in roster.everyone]
    kernels_apply = all(each.route().kernels for each in policies if isinstance(each, NetworkPolicy))
    device = choose_device("auto", kernels_apply)
    return rosters if device.type == "cpu" else load_on(device)


def load_roster(
    team: str, side: Side, slots: Slots, arena: Arena, device: Any, deterministic: bool, alone: bool
) -> Roster:
    """Load a team's players, and refuse any that does not fit `arena`.

    Each brings the frozen teammates that it trained beside, unless it is `alone` or the team has `slots`.
    """
    options: dict[str, Any] = {"device": device, "deterministic": deterministic}
    if not listed(side):
        cure = f"name one with --team {team} PLAYER, or give --load-dir RUN"
        raise InputError(f"team {team} has no player: {cure}", python={cure: "name one in teams=, or give others="})
    names = list(side) if isinstance(side, Mapping) else [""] * len(listed(side))
    players = []
    for name, given in zip(names, listed(side), strict=True):
        found = load_players(given, team, arena, teammates=not (alone or slots), **options)
        for each in found:
            own_name = name if len(found) == 1 else f"{name}: {each.name}"
            players.append(replace(each, name=own_name) if name else each)
    for player in players:
        if len(numbered(player.teammates)) >= arena.team_sizes[team]:
            raise InputError(f"the teammates of {player.name} fill every slot: give a larger team, or --alone")
    stand_ins = {slot: load_player(given, team, arena, **options) for slot, given in by_slot(slots).items()}
    return Roster(players, stand_ins).seated(arena, team)
