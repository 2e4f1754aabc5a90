"""Returns as pure functions: generalised advantage estimation, and n-step sums."""

import numpy as np


def advantages(
    reward: np.ndarray,
    value: np.ndarray,
    next_value: np.ndarray,
    discount: np.ndarray,
    continues: np.ndarray,
    gae_lambda: float | np.ndarray,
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


def n_step_returns(
    reward: np.ndarray, discount: np.ndarray, cut: np.ndarray, n: int, turns: tuple[np.ndarray, ...] = ()
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From `reward` and `discount` [T, B, N]: up to n steps' discounted rewards, the discount on the value that
    follows them, and the last step taken [T, B]. A sum stops early at a step that is `cut` [T, B], or at the edge.

    In a turn-based game, n counts the mover's own turns. `turns` is who moves at each step, and who waits after it.
    """
    last, games = np.meshgrid(*map(np.arange, cut.shape), indexing="ij")
    total, remaining = reward.copy(), discount.copy()
    movers, waits = turns or np.zeros((2, *reward.shape), bool)
    left = np.full(cut.shape, n)
    while True:
        left -= ~(movers & waits[last, games]).any(axis=-1)
        if not (goes_on := (left > 0) & ~cut[last, games] & (last < len(cut) - 1)).any():
            return total, remaining, last
        last = last + goes_on
        total += goes_on[..., None] * remaining * reward[last, games]
        remaining = np.where(goes_on[..., None], remaining * discount[last, games], remaining)
