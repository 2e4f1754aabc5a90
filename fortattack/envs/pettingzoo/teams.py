"""Which agents play together, as PettingZoo has no teams, and whether their returns bear that out."""

import itertools
import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from fortattack.utils.errors import InputError

Teams = dict[str, tuple[str, ...]]
_FIRST_LOOK, _LAST_LOOK = 24, 1024  # episodes
_EVIDENCE = 8  # episodes in which a return was not its usual one. A constant says nothing of who is on whose side.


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
    listed = " against ".join(f"{team} ({_abridged(agents)})" for team, agents in teams.items())
    return f"{'Teams' if len(teams) > 1 else 'One team'}: {listed}."


def _check_patterns_match(agents: Sequence[str], patterns: Teams) -> None:
    for team, names in patterns.items():
        for pattern in names:
            if not any(_matches(agent, pattern) for agent in agents):
                raise InputError(f"{pattern} in team {team} matches no agent: the game has {_abridged(agents)}")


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


def _abridged(agents: Sequence[str]) -> str:
    return ", ".join(agents if len(agents) <= 10 else [*agents[:5], "...", *agents[-4:]])


class TeamCheck:
    """Keeps a game's first episodes, and looks at them each time that their number has doubled."""

    def __init__(self, teams: Teams) -> None:
        self._teams, self._due = teams, _FIRST_LOOK
        self._episodes: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, returns: np.ndarray, scores: np.ndarray) -> str:
        """From episodes' returns [E, agents] and scores [E, teams]: a warning, at most once, or else nothing."""
        if self._due > _LAST_LOOK:
            return ""
        self._episodes += zip(returns, scores, strict=True)
        if len(self._episodes) < self._due:
            return ""
        warning = contradiction(self._teams, *map(np.array, zip(*self._episodes, strict=True)))
        self._due = _LAST_LOOK + 1 if warning else 2 * len(self._episodes)
        return warning


def contradiction(teams: Teams, returns: np.ndarray, scores: np.ndarray) -> str:
    """What speaks against the teams, with the tables that mend it. The columns of `returns` go team by team."""
    columns = dict(zip(itertools.chain(*teams.values()), returns.T, strict=True))
    faults: list[str] = []
    mended: Teams = {}
    for team, agents in teams.items():
        sides = _sides(agents, np.array([columns[agent] for agent in agents]))
        if len(sides) > 1:
            faults.append(f"{sides[0][0]} and {sides[1][0]} are teammates, but what one gains the other loses")
        mended |= {side[0]: side for side in sides} if len(sides) > 1 else {team: agents}

    means = {team: np.mean([columns[agent] for agent in agents], axis=0) for team, agents in teams.items()}
    for (one, ours), (other, theirs) in itertools.combinations(zip(teams, scores.T, strict=True), 2):
        alike = _varies(means[one]) and np.allclose(means[one], means[other]) and (ours == theirs).all()
        if alike and one in mended and other in mended:
            faults.append(f"{one} and {other} are rival teams, but they are always paid alike")
            mended[one] += mended.pop(other)
    if not faults:
        return ""
    tables = [f"[teams.{_toml_key(team)}]\nagents = {_toml(agents)}" for team, agents in mended.items()]
    return "\n".join([f"{'; '.join(faults)}. To mend the teams, put this in a --config file:", *tables])


def _sides(agents: tuple[str, ...], returns: np.ndarray) -> list[tuple[str, ...]]:
    """A team as one side or, if its `returns` [agents, E] are opposed, as the groups whose returns go together.

    Opposed are two that mirror each other or, as in a free-for-all, several whose sum hardly varies.
    """
    varying = np.flatnonzero([_varies(own) for own in returns])
    if len(varying) < 2:
        return [agents]
    correlation, spread = np.corrcoef(returns[varying]), returns.var(axis=1).sum()
    if correlation.min() > -0.9 and returns.sum(axis=0).var() > 0.1 * spread:
        return [agents]
    first_ally = dict(zip(varying, varying[(correlation > 0.5).argmax(axis=1)], strict=True))
    sides: dict[int, tuple[str, ...]] = {}
    for index, agent in enumerate(agents):
        side = first_ally.get(index, index)
        sides[side] = (*sides.get(side, ()), agent)
    return list(sides.values())


def _varies(returns: np.ndarray) -> bool:
    return int(np.count_nonzero(~np.isclose(returns, np.median(returns)))) >= _EVIDENCE


def _toml_key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else _toml(name)


def _toml(value: str | Sequence[str]) -> str:
    return json.dumps(value, ensure_ascii=False)
