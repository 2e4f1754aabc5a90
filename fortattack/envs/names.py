"""What a game calls its agents and their actions."""

import re
from collections.abc import Mapping
from typing import Any

from fortattack.envs.arena import Arena
from fortattack.utils.errors import InputError, did_you_mean


def agent_names(arena: Arena) -> dict[str, list[str]]:
    """By team, in the order of their slots."""
    names = {}
    for team, size in arena.team_sizes.items():
        named = [agent for kind in arena.spaces[team].kinds for agent in kind.agents]
        names[team] = named or [f"{team}_{slot}" for slot in range(size)]
    return names


def action_names(arena: Arena) -> dict[str, list[tuple[str, ...]]]:
    """By team and slot: a name for each option of each choice, and then for each number. Empty if there are none.

    A game declares one list for all, or a dict of lists by team, by agent, or by an agent's name less its number.
    """
    declared, agents = arena.action_names, agent_names(arena)
    if isinstance(declared, Mapping):
        known = {key for team, own in agents.items() for agent in own for key in _keys(team, agent)}
        if unknown := sorted(map(str, declared.keys() - known)):
            hint = did_you_mean(unknown[0], known) or f": give one list, or key them by {' or '.join(agents)}"
            raise InputError(f"the game's action_names has {unknown[0]}, which is no team or agent{hint}")
    names: dict[str, list[tuple[str, ...]]] = {team: [] for team in agents}
    for team, space in arena.spaces.items():
        sizes = [kind.actions.mask_size for kind in space.kinds for _ in kind.agents]
        for agent, size in zip(agents[team], sizes or [space.actions.mask_size] * len(agents[team]), strict=True):
            given = declared
            if isinstance(declared, Mapping):
                given = next((declared[key] for key in _keys(team, agent) if key in declared), None)
            names[team].append(_checked(given, agent, size))
    return names


def _keys(team: str, agent: str) -> tuple[str, ...]:
    return agent, team, re.sub(r"[\W_]*\d+$", "", agent)


def _checked(given: Any, agent: str, size: int) -> tuple[str, ...]:
    if given is None:
        return ()
    if not (isinstance(given, list | tuple) and all(isinstance(name, str) for name in given)):
        raise InputError(f"the game's action_names for {agent} is a {type(given).__name__}: expected a list of text")
    if len(given) != size:
        cure = "name each option of each choice, and then each number"
        raise InputError(f"the game's action_names has {len(given)} names for {agent}, which needs {size}: {cure}")
    return tuple(given)
