"""Choosing from a pool: whom to play, and whom to drop."""

from collections.abc import Callable

import numpy as np

from fortattack.utils import plugins
from fortattack.utils.arrays import checked


def _latest(win_rate: np.ndarray, mixture: np.ndarray, age: np.ndarray) -> np.ndarray:
    return (age == age.min()).astype(float)


def _uniform(win_rate: np.ndarray, mixture: np.ndarray, age: np.ndarray) -> np.ndarray:
    return np.ones(len(age))


def _prioritised(win_rate: np.ndarray, mixture: np.ndarray, age: np.ndarray) -> np.ndarray:
    """Opponents that are hard but can be beaten teach the most. The floor keeps easy ones from being forgotten."""
    return (1 - win_rate) * np.sqrt(win_rate) + 0.1


def _nash(win_rate: np.ndarray, mixture: np.ndarray, age: np.ndarray) -> np.ndarray:
    """A little weight on everyone keeps the table fresh."""
    return mixture + 0.05 / len(age)


# Weights for a pool's members, from the learner's win rate against each, their Nash mixture and their ages.
WEIGHTS: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]] = {
    "latest": _latest,
    "uniform": _uniform,
    "prioritised": _prioritised,
    "nash": _nash,
}


def weigh(name: str, win_rate: np.ndarray, mixture: np.ndarray, age: np.ndarray) -> np.ndarray:
    """By one of `WEIGHTS`, or by a user's function of the same arguments."""
    if name in WEIGHTS:
        return WEIGHTS[name](win_rate, mixture, age)
    given = plugins.make(plugins.load(name), name, win_rate, mixture, age)
    weights = checked(given, age.shape, "f", f"the weights of {name}").astype(float)
    if weights.min() < 0 or not weights.any():
        raise plugins.PluginError(f"the weights of {name} are {weights}: expected none below zero, and one above")
    return weights


def most_redundant(win_rates: np.ndarray) -> int:
    """Of players with these win rates [players, opponents], the one whom some other all but dominates.

    A player with a strength of its own stays, however weak it is overall.
    """
    lead = (win_rates[:, None] - win_rates[None]).max(axis=-1)  # [i, j]: the most that i ever does better than j
    np.fill_diagonal(lead, np.inf)
    return int(lead.min(axis=1).argmin())
