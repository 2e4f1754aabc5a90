"""Generalised advantage estimation."""

import numpy as np


def advantages(
    reward: np.ndarray,
    value: np.ndarray,
    next_value: np.ndarray,
    discount: np.ndarray,
    continues: np.ndarray,
    gae_lambda: float,
) -> np.ndarray:
    """Advantages [T, ...] from arrays of that shape, across any number of episodes.

    `next_value` is the value of the state that a step led to, before any reset. Termination zeroes `discount`.
    Truncation keeps it, and clears `continues`, which says that step t + 1 belongs to the same episode.
    """
    result = reward + discount * next_value - value
    decay = gae_lambda * discount * continues
    for step in reversed(range(len(result) - 1)):
        result[step] += decay[step] * result[step + 1]
    return result
