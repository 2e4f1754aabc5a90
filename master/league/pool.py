"""Choosing from a pool: whom to play, and whom to drop."""

from collections.abc import Callable

import numpy as np

from fortattack.utils import plugins
from fortattack.utils.arrays import checked


def _latest(score: np.ndarray, mixture: np.ndarray, age: np.ndarray) -> np.ndarray:
    return (age == age.min()).astype(float)


def _uniform(score: np.ndarray, mixture: np.ndarray, age: np.ndarray) -> np.ndarray:
    return np.ones(len(age))


def _prioritised(score: np.ndarray, mixture: np.ndarray, age: np.ndarray) -> np.ndarray:
    """Opponents that are hard but can be beaten teach the most. The floor keeps easy ones from being forgotten."""
    return (1 - score) * np.sqrt(score) + 0.1


def _nash(score: np.ndarray, mixture: np.ndarray, age: np.ndarray) -> np.ndarray:
    """A little weight on everyone keeps the table fresh."""
    return mixture + 0.05 / len(age)


# Weights for a pool's members, from the learner's score against each, their Nash mixture and their ages.
WEIGHTS: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]] = {
    "latest": _latest,
    "uniform": _uniform,
    "prioritised": _prioritised,
    "nash": _nash,
}


def weigh(name: str, score: np.ndarray, mixture: np.ndarray, age: np.ndarray) -> np.ndarray:
    """By one of `WEIGHTS`, or by a user's function of the same arguments."""
    if name in WEIGHTS:
        return WEIGHTS[name](score, mixture, age)
    given = plugins.make(plugins.load(name), name, score, mixture, age)
    weights = checked(given, age.shape, "f", f"the weights of {name}").astype(float)
    if weights.min() < 0 or not weights.any():
        raise plugins.PluginError(f"the weights of {name} are {weights}: expected none below zero, and one above")
    return weights


def most_redundant(scores: np.ndarray) -> int:
    """Of players with these scores [players, opponents], the one whom some other all but dominates.

    A player with a strength of its own stays, however weak it is overall.
    """
    lead = (scores[:, None] - scores[None]).max(axis=-1)  # [i, j]: the most that i ever does better than j
    np.fill_diagonal(lead, np.inf)
    return int(lead.min(axis=1).argmin())
