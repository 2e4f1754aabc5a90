"""Who has won a game that may only know rewards."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from fortattack.utils.errors import InputError, did_you_mean


@dataclass(frozen=True)
class Winner:
    """The rule of --winner. "red>3" has the `team` red, a `sign` of 1 and a `threshold` of 3. "<" has a sign of -1."""

    asks_game: bool = False
    team: str = ""
    sign: int = 1
    threshold: float = 0.0

    @classmethod
    def parse(cls, rule: str) -> "Winner":
        if rule in ("auto", "return"):
            return cls(asks_game=rule == "auto")
        if found := re.fullmatch(r"\s*(\S.*?)\s*([<>])(.+)", str(rule)):
            with suppress(ValueError):
                if math.isfinite(threshold := float(found[3])):
                    return cls(team=found[1], sign=1 if found[2] == ">" else -1, threshold=threshold)
        raise InputError(f"winner cannot be {rule!r}: expected auto, return, TEAM>NUMBER or TEAM<NUMBER")

    def check(self, teams: Sequence[str]) -> None:
        if self.team and self.team not in teams:
            raise InputError(
                f"winner names {self.team}, but the teams are {', '.join(teams)}{did_you_mean(self.team, teams)}"
            )

    def scores(self, returns: Mapping[str, float], told: Mapping[str, float]) -> dict[str, float]:
        """Each team's 1, 0.5 or 0, from its mean return per agent and from the scores that the game `told`."""
        if self.team:
            passed = self.sign * returns[self.team] > self.sign * self.threshold
            return {team: float(passed == (team == self.team)) for team in returns}
        if not told:
            return _ranked(returns) if len(returns) > 1 else dict.fromkeys(returns, 0.5)
        rest, best = {team: value for team, value in returns.items() if team not in told}, max(told.values())
        return {**told, **(dict.fromkeys(rest, 1 - best) if best else _ranked(rest))}


def as_result(scores: Mapping[str, float]) -> Mapping[str, float]:
    """`scores`, if they are a lone team's or have both a winner and a loser. Allied teams may win together.

    Any others, such as a goal each, can only rank the teams.
    """
    return scores if len(scores) == 1 or {0, 1} <= set(scores.values()) else _ranked(scores)


def told_score(team: str, infos: Mapping[str, Any]) -> float | None:
    """The score that the last `infos` of a team's agents agree on, if any of them has one."""
    tellers: dict[float, str] = {}
    for agent, info in infos.items():
        if isinstance(info, Mapping) and (score := info.get("score")) is not None:
            if not isinstance(score, Real | np.bool_) or score not in (0, 0.5, 1):
                raise InputError(
                    f'{agent} ended with info["score"] of {score!r}, not 1, 0.5 or 0 for a win, draw or loss: '
                    "set winner to return or TEAM>X"
                )
            tellers[float(score)] = agent
    if len(tellers) > 1:
        raise InputError(
            f'{" and ".join(tellers.values())} of team {team} ended with different info["score"]: '
            "give rivals teams of their own, or set winner to return or TEAM>X"
        )
    return next(iter(tellers), None)


def _ranked(returns: Mapping[str, float]) -> dict[str, float]:
    """The highest wins, and a tie draws. A tie need not be exact, as means over teams of unlike sizes are rounded."""
    best = max(returns.values(), default=0.0)
    leaders = [team for team, value in returns.items() if math.isclose(value, best, abs_tol=1e-12)]
    top_score = 1.0 if len(leaders) == 1 else 0.5
    return {team: top_score if team in leaders else 0.0 for team in returns}
