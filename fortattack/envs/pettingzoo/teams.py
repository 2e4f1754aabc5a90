"""Which agents play together. PettingZoo itself has no teams."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from fortattack.utils.errors import InputError

Teams = dict[str, tuple[str, ...]]


def form_teams(agents: Sequence[str], patterns: Teams) -> Teams:
    """Each team's agents, in the game's order: by `patterns` if there are any, or else by their names."""
    _check_patterns_match(agents, patterns)
    homes = {agent: _only_match(agent, patterns) if patterns else _named_team(agent) for agent in agents}
    return {
        team: tuple(agent for agent in agents if homes[agent] == team)
        for team in patterns or dict.fromkeys(homes.values())
    }


def checked_patterns(teams: Mapping[str, Sequence[str]]) -> Teams:
    """A user's table of teams as plain text. A lone pattern needs no list around it."""
    if not isinstance(teams, Mapping):
        raise InputError(f"teams cannot be {teams!r}: expected a table from each team to its agents' names")
    patterns = {
        str(team): tuple(map(str, names if isinstance(names, Iterable) and not isinstance(names, str) else [names]))
        for team, names in teams.items()
    }
    for team, names in patterns.items():
        if not names:
            raise InputError(f"team {team} has no agents: list their names, with * as a wildcard")
    return patterns


def declared_bots(game: Any, teams: Collection[str], renamed: bool = False) -> Teams:
    """A game may have an attribute `bots` for reasons of its own, so only lists of names count."""
    table = getattr(game if hasattr(game, "bots") else getattr(game, "unwrapped", None), "bots", None)
    bots = {
        team: tuple(map(str, names))
        for team, names in (table.items() if isinstance(table, Mapping) else ())
        if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    }
    for team in bots:
        if team not in teams and not renamed:
            raise InputError(f"the game has bots for {team}, but its teams are {', '.join(teams)}: key them by team")
    return bots


def in_words(teams: Teams) -> str:
    """A sentence that lists them."""
    listed = " against ".join(f"{team} ({_some(agents)})" for team, agents in teams.items())
    return f"{'Teams' if len(teams) > 1 else 'One team'}: {listed}."


def _check_patterns_match(agents: Sequence[str], patterns: Teams) -> None:
    for team, names in patterns.items():
        for pattern in names:
            if not any(_matches(agent, pattern) for agent in agents):
                raise InputError(f"{pattern} in team {team} matches no agent: the game has {_some(agents)}")


def _named_team(agent: str) -> str:
    stem = re.sub(r"[-_ .:/#]*\d+$", "", agent)
    if stem.lower() == "player":  # PettingZoo's name for the rivals in a board game
        return agent
    return stem or "agents"


def _only_match(agent: str, patterns: Teams) -> str:
    teams = [team for team, names in patterns.items() if any(_matches(agent, pattern) for pattern in names)]
    if not teams:
        raise InputError(f"{agent} is in no team: add it to the agents of {' or '.join(patterns)}, or of a new team")
    if len(teams) > 1:
        raise InputError(f"{agent} is in the teams {' and '.join(teams)}: keep it in one")
    return teams[0]


def _matches(agent: str, pattern: str) -> bool:
    return agent == pattern or fnmatchcase(agent, pattern)  # a name may itself hold brackets


def _some(agents: Sequence[str]) -> str:
    return ", ".join(agents if len(agents) <= 10 else [*agents[:5], "...", *agents[-4:]])
