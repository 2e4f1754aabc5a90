"""Nash mixtures and Elo ratings, from tables of results [row players, column players]."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from fortattack.utils.errors import InputError

ELO_PER_LOGIT = 400 / np.log(10)
PRIOR_ELO = 800.0  # the standard deviation of the prior on each rating

_PRECISION = (ELO_PER_LOGIT / PRIOR_ELO) ** 2
_SKILL_TOLERANCE = 1e-4  # in logits
_TEMPERATURES = np.geomspace(1, 1e-7, 13)
_NEGLIGIBLE_WEIGHT = 1e-5
_MOST_STEPS = 100
_STEP_SIZES = 0.5 ** np.arange(30)

Pair = tuple[int, int]  # of roles: the one with a table's rows, and the one with its columns


class Equilibrium(NamedTuple):
    rows: np.ndarray  # [R], sums to 1
    columns: np.ndarray  # [C], sums to 1
    value: float  # the row role's score when both play their mixtures


def nash(win: np.ndarray) -> Equilibrium:
    """The maximum-entropy equilibrium of the zero-sum game in which row i beats column j at rate `win[i, j]`.

    A linear program would give an arbitrary corner of the set of equilibria, such as a single player out of many that
    tie. Instead each side plays the softmax of its payoffs against the other. That has one solution at each
    temperature, which tends to the maximum-entropy equilibrium as it cools. Weights under 1e-5 become zero.
    """
    win = _table(win, "win rates")
    payoff = (win - win.mean()) / max(1.0, np.ptp(win))
    logits = [np.zeros(players) for players in win.shape]
    for temperature in _TEMPERATURES:
        logits = _logit_equilibrium(payoff, temperature, logits)
    rows, columns = (_without_negligible(_softmax(side)) for side in logits)
    return Equilibrium(rows, columns, float(np.clip(rows @ win @ columns, win.min(), win.max())))


def bradley_terry(wins: np.ndarray, games: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Elo ratings of the rows [R] and columns [C], where row i won `wins[i, j]` of `games[i, j]` against column j.

    A row rated 400 above a column has odds of ten to one against it. Counts may be fractional, or zero. These are the
    likeliest ratings under a normal prior of 0 ± `PRIOR_ELO`, which keeps perfect records finite and anchors the scale:
    the ratings of both roles together average 0, and a player without games is rated 0. So a role's advantage shows in
    its ratings, and only differences mean anything from one table to the next.
    """
    wins, games = _table(wins, "wins"), _table(games, "games")
    if wins.shape != games.shape:
        raise InputError(f"wins are {wins.shape} but games are {games.shape}; give tables of one shape")
    rows, columns = joint_ratings(wins.shape, {(0, 1): (wins, games)})
    return rows, columns


def joint_ratings(sizes: Sequence[int], tables: Mapping[Pair, tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    """`bradley_terry` for any number of roles, with `sizes` players each, from the wins and games of pairs of them."""
    spans = [slice(start, end) for start, end in pairwise(accumulate(sizes, initial=0))]
    beaten = np.zeros((sum(sizes), sum(sizes)))
    for (first, second), (wins, games) in tables.items():
        if not ((wins >= 0) & (wins <= games * (1 + 1e-6))).all():  # decayed counts carry rounding errors
            raise InputError("some wins are negative or exceed their games; give counts with 0 <= wins <= games")
        beaten[spans[first], spans[second]] += wins
        beaten[spans[second], spans[first]] += np.maximum(games - wins, 0).T
    skills = _fit_skills(beaten)
    return [ELO_PER_LOGIT * skills[span] for span in spans]


def _fit_skills(beaten: np.ndarray) -> np.ndarray:
    """The likeliest skills [P], in logits, where player i beat player j `beaten[i, j]` times."""
    from scipy.optimize import minimize, root  # slow to import
    from scipy.special import expit

    def cost(skills: np.ndarray) -> float:
        """The negative log-posterior, which is strictly convex."""
        return (beaten * np.logaddexp(0, skills - skills[:, None])).sum() + _PRECISION / 2 * skills @ skills

    def gradient(skills: np.ndarray) -> np.ndarray:
        upsets = beaten * expit(skills - skills[:, None])  # each win, times the chance that it had been a loss
        return upsets.sum(0) - upsets.sum(1) + _PRECISION * skills

    def hessian(skills: np.ndarray) -> np.ndarray:
        win_chance = expit(skills[:, None] - skills)
        variance = (beaten + beaten.T) * win_chance * win_chance.T
        return np.diag(variance.sum(1) + _PRECISION) - variance

    # A bootstrap fits hundreds of tables, and `root` is the faster by far. It can stray on long perfect records.
    start = np.zeros(len(beaten))
    found = root(gradient, start, jac=hessian)
    if np.linalg.norm(found.fun) < _PRECISION * _SKILL_TOLERANCE:  # which bounds the distance from the minimum
        return found.x
    return minimize(cost, start, jac=gradient, hess=hessian, method="trust-exact", tol=1e-6).x


def _logit_equilibrium(payoff: np.ndarray, temperature: float, logits: list[np.ndarray]) -> list[np.ndarray]:
    """Both sides' logits such that each is its payoffs over `temperature`, by damped Newton steps from `logits`."""
    num_rows = len(payoff)

    def residual(logits: list[np.ndarray]) -> np.ndarray:
        rows, columns = logits
        gaps = temperature * rows - payoff @ _softmax(columns), temperature * columns + _softmax(rows) @ payoff
        return np.concatenate([gap - gap.mean() for gap in gaps])  # a softmax ignores a shift

    jacobian = temperature * np.eye(sum(payoff.shape))
    error = residual(logits)
    for _ in range(_MOST_STEPS):
        if np.abs(error).max() < 1e-5 * temperature:
            break
        rows, columns = map(_softmax, logits)
        jacobian[:num_rows, num_rows:] = ((payoff @ columns)[:, None] - payoff) * columns
        jacobian[num_rows:, :num_rows] = (payoff - rows @ payoff).T * rows
        step = np.linalg.solve(jacobian, -error)
        for size in _STEP_SIZES:
            moved = logits[0] + size * step[:num_rows], logits[1] + size * step[num_rows:]
            trial = [side - side.max() for side in moved]
            trial_error = residual(trial)
            if trial_error @ trial_error < error @ error:
                break
        logits, error = trial, trial_error
    return logits


def _softmax(logits: np.ndarray) -> np.ndarray:
    """For logits whose largest is zero."""
    weights = np.exp(logits)
    return weights / weights.sum()


def _without_negligible(weights: np.ndarray) -> np.ndarray:
    kept = np.where(weights < _NEGLIGIBLE_WEIGHT, 0, weights)
    return kept / kept.sum()


def _table(values: np.ndarray, name: str) -> np.ndarray:
    table = np.asarray(values, dtype=np.float64)
    if table.ndim != 2 or table.size == 0:
        raise InputError(f"{name} have shape {table.shape}; give a table with at least one row and one column")
    if not np.isfinite(table).all():
        raise InputError(f"{name} hold NaN or infinity; give every cell a number")
    return table
