"""Whether the agents' returns bear out the teams that their names suggest."""

import itertools
import json
from collections.abc import Sequence

import numpy as np

from fortattack.envs.pettingzoo.teams import Teams

_FIRST_LOOK, _LAST_LOOK = 24, 1024  # episodes
_EVIDENCE = 8  # episodes in which a return was not its usual one. A constant says nothing of who is on whose side.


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
