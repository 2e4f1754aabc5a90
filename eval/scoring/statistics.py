"""95% intervals for win rates, returns, ratings and results over several seeds."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fortattack.utils.errors import InputError
from master.league.solvers import PRIOR_ELO, bradley_terry

Interval = tuple[float, float]

_Z = 1.959963984540054  # the normal distribution's 97.5th percentile
_RATING_DRAWS = 500
_SEED_DRAWS = 2000
FEWEST_SEEDS = 4  # with which the interval of an `improvement_chance` can leave out a half


def wilson_interval(successes: float, trials: float) -> Interval:
    """Wilson's interval for a rate. The trials must be independent; with none, it is all of [0, 1]."""
    if not 0 <= successes <= trials:
        raise InputError(f"{successes} successes in {trials} trials is impossible; give 0 <= successes <= trials")
    if trials == 0:
        return 0.0, 1.0
    centre = (successes + _Z**2 / 2) / (trials + _Z**2)
    radius = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4) / (trials + _Z**2)
    return 0.0 if successes == 0 else float(centre - radius), 1.0 if successes == trials else float(centre + radius)


def sum_interval(*terms: tuple[float, Interval]) -> Interval:
    """Newcombe's interval for a sum of independent terms, each given with its own interval.

    On each side, the distances to the ends of those intervals add in squares.
    """
    total = sum(value for value, _ in terms)
    below = math.hypot(*(value - low for value, (low, _) in terms))
    above = math.hypot(*(high - value for value, (_, high) in terms))
    return total - below, total + above


def rate_sum_interval(*rates: tuple[float, int]) -> Interval:
    """An interval for the sum of independent rates, each given with its trials."""
    return sum_interval(*((rate, wilson_interval(rate * trials, trials)) for rate, trials in rates))


def score_interval(wins: float, draws: float, losses: float) -> Interval:
    """An interval for the mean score, in which a draw counts half.

    It is Tango's score interval for the lead of wins over losses. Draws narrow it, and with none it is Wilson's.
    """
    games = wins + draws + losses
    if not draws:
        return wilson_interval(wins, games)
    from scipy.optimize import bisect  # slow to import

    def is_plausible(lead: float) -> bool:
        linear = (2 * games - wins + losses) * lead - wins - losses
        root = math.sqrt(max(linear**2 + 8 * games * losses * lead * (1 - lead), 0))
        loss_rate = (root - linear) / (4 * games)  # the likeliest, given that lead
        return (wins - losses - games * lead) ** 2 <= _Z**2 * games * (2 * loss_rate + lead * (1 - lead))

    def end(outside: float) -> float:
        """Bisect between the observed lead, which is plausible, and a lead of -1 or 1, which a draw rules out."""
        lead = bisect(lambda lead: 1 if is_plausible(lead) else -1, (wins - losses) / games, outside)
        return (1 + lead) / 2

    return end(-1), end(1)


def mean_interval(total: float, squares: float, count: int) -> Interval:
    """Student's interval for the mean of two or more independent values, from their sum and their sum of squares."""
    from scipy.special import stdtrit  # slow to import

    mean = total / count
    radius = float(stdtrit(count - 1, 0.975)) * math.sqrt(max(squares / count - mean**2, 0) / (count - 1))
    return mean - radius, mean + radius


def rating_intervals(
    wins: np.ndarray, games: np.ndarray, rng: np.random.Generator, rate: Callable[..., Any] = bradley_terry
) -> tuple[np.ndarray, np.ndarray]:
    """Low and high ends, [R, 2] and [C, 2], around the row and column ratings of `rate(wins, games)`.

    A Bayesian bootstrap of the games. Resampling a perfect record would only repeat it, so every player is lent half
    a win and half a loss, spread over its cells: Jeffreys' prior. A player without games gets the prior's interval.
    """
    ratings = np.concatenate(rate(wins, games))
    wins, games = np.asarray(wins), np.asarray(games)
    played = games > 0
    row_cells, column_cells = played.sum(1), played.sum(0)
    lent = 0.5 * played / np.minimum.outer(row_cells, column_cells).clip(min=1)
    draws = []
    for _ in range(_RATING_DRAWS):
        won, lost = rng.gamma(wins + lent), rng.gamma(np.maximum(games - wins, 0) + lent)
        draws.append(np.concatenate(rate(won, won + lost)))
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    intervals = np.stack([np.minimum(low, ratings), np.maximum(high, ratings)], axis=1)
    intervals[np.concatenate([row_cells, column_cells]) == 0] = -_Z * PRIOR_ELO, _Z * PRIOR_ELO
    return intervals[: len(wins)], intervals[len(wins) :]


def interquartile_mean(values: ArrayLike) -> float:
    """The mean of all entries but the lowest and highest quarters, each rounded down to whole entries."""
    from scipy.stats import trim_mean  # slow to import

    scores = np.asarray(values, dtype=np.float64)
    if scores.size == 0 or not np.isfinite(scores).all():
        raise InputError("the scores are empty or hold NaN or infinity; give at least one, and only numbers")
    return float(trim_mean(scores.ravel(), 0.25))


def improvement_chance(scores: np.ndarray, others: np.ndarray) -> tuple[float, Interval]:
    """The chance that a seed of `scores` beats one of `others` against an opponent. Both are [seeds, opponents].

    It is the probability of improvement of Agarwal and others (2021). Its variance is at most that of a rate over the
    smaller number of seeds, so the interval is Wilson's for that many. A bootstrap would call two lucky seeds certain.
    """
    chance = float(np.mean(np.sign(scores[:, None] - others) + 1) / 2)
    seeds = min(len(scores), len(others))
    return chance, wilson_interval(chance * seeds, seeds)


def bootstrap_interval(scores: np.ndarray, rng: np.random.Generator) -> Interval | None:
    """An interval for the interquartile mean of `scores` [seeds, opponents], or None with fewer than two seeds.

    Whole seeds are resampled, since one seed's scores move together. Percentiles of the resamples never leave the range
    of the seeds, and three seeds all fall on one side of the truth a quarter of the time. So this is Student's interval
    with the bootstrap's standard error. It is symmetric: clip it if the scores are bounded.
    """
    from scipy.special import stdtrit  # slow to import
    from scipy.stats import trim_mean

    scores = np.asarray(scores)
    seeds = len(scores)
    if seeds < 2:
        return None
    centre = interquartile_mean(scores)
    resamples = scores[rng.integers(seeds, size=(_SEED_DRAWS, seeds))].reshape(_SEED_DRAWS, -1)
    draws = trim_mean(resamples, 0.25, axis=1)
    radius = float(stdtrit(seeds - 1, 0.975) * np.std(draws) * math.sqrt(seeds / (seeds - 1)))
    return centre - radius, centre + radius
