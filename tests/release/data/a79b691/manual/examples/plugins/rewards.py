"""A reward: fortattack train --reward examples/plugins/rewards.py:shared"""

import numpy as np


def shared(team: str, obs: dict[str, np.ndarray], reward: np.ndarray, next_obs: dict[str, np.ndarray]) -> np.ndarray:
    """Half of an agent's reward is its living team's mean, and each teammate that dies costs it a little."""
    alive = obs["alive"]
    mean = (reward * alive).sum(axis=1, keepdims=True) / alive.sum(axis=1, keepdims=True).clip(min=1)
    deaths = (alive & ~next_obs["alive"]).sum(axis=1, keepdims=True)
    return (reward + mean) / 2 - 0.1 * deaths
