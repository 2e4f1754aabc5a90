"""A script for FortAttack: fortattack match --guards bot:examples/plugins/scripts.py:turret --attackers bot:rush"""

import numpy as np

from fortattack import Action

DISTANCE, ASIDE, IN_MY_LASER = 4, 7, 10  # columns of an opponent's row: see fortattack/game/features.py


def turret(obs: dict[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Stand still, turn towards the nearest opponent, and shoot whoever is in the laser."""
    rows = obs["opponents"]
    nearest = np.where(rows.any(axis=-1), rows[..., DISTANCE], np.inf).argmin(axis=-1, keepdims=True)
    is_left = np.take_along_axis(rows[..., ASIDE], nearest, axis=-1)[..., 0] > 0
    turn = np.where(is_left, Action.TURN_LEFT, Action.TURN_RIGHT)
    return np.where((rows[..., IN_MY_LASER] > 0).any(axis=-1), Action.SHOOT, turn)
