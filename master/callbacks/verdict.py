"""Whether a training has gained anything against its held-out opponents and, if not, the likeliest causes."""

from collections.abc import Iterator

import numpy as np

from master.config.config import Config
from master.rollout.episodes import Episodes

_STANDARD_ERRORS = 1.0  # a gain of less than this may well be chance
_NEARLY_ALL = 0.95
_FEW_UPDATES, _FEW_EPISODES = 50, 200


def has_gained(before: Episodes, after: Episodes, team: str) -> bool:
    """Whether the team's score or its return has risen, or it had hardly any room to."""

    def rose(then: np.ndarray, now: np.ndarray) -> bool:
        error = np.sqrt(then.var() / len(then) + now.var() / len(now))
        return bool(now.mean() - then.mean() > _STANDARD_ERRORS * error)

    pairs = (before.scores[team], after.scores[team]), (before.returns[team], after.returns[team])
    return after.scores[team].mean() >= _NEARLY_ALL or any(rose(*pair) for pair in pairs)


def describe_standstill(before: Episodes, after: Episodes, team: str, config: Config, updates: int) -> str:
    figures = ", ".join(
        f"{name} {then[team].mean():.3g} at first and {now[team].mean():.3g} now"
        for name, then, now in (("score", before.scores, after.scores), ("return", before.returns, after.returns))
    )
    causes = "; ".join(_likely_causes(after, team, config, updates))
    verdict = f"as far as {len(after):,} held-out episodes show, team {team} ends no better than it began"
    return f"{verdict}: {figures}. Likely: {causes}."


def _likely_causes(after: Episodes, team: str, config: Config, updates: int) -> Iterator[str]:
    if not np.ptp(after.returns[team]):
        yield "every episode pays the same, so there is nothing to learn from: pay for progress with --reward"
    elif len(after) < _FEW_EPISODES:
        yield "so few episodes hide a small gain: measure it with match"
    if updates < _FEW_UPDATES:
        yield f"{updates} updates are few: raise --num-frames"
    if rivals := [rival for rival in after.scores if rival != team]:
        if all(config.table(rival).players for rival in rivals):
            yield "its opponents are too strong to learn from: add a weaker one"
        else:
            yield "it has become harder to exploit, which these opponents do not show: measure it with exploit"
    memory = "" if config.for_team(team).network.recurrent else ", or give --recurrent if it must be remembered"
    yield f"an agent cannot see what decides its reward: add that to its observation{memory}"
