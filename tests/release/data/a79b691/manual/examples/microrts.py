"""A worker rush for microRTS, to clone: bot:examples/microrts.py:rush. The engine's bots do not show their moves."""

import numpy as np

from fortattack.adapters.microrts.board import ACTIONS, ATTACK, HARVEST, MOVE, PRODUCE, RETURN, WORKER

# Columns of a unit's vector: see fortattack/adapters/microrts/views.py. Places and offsets are shares of the board.
LOAD, PLACE = 13, slice(18, 20)
TO_ENEMY, TO_PILE, TO_BASE, PILE_NEARNESS = slice(92, 94), slice(98, 100), slice(104, 106), 103
ORDER, DX, DY, PRODUCT = np.array(ACTIONS).T


def rush(obs: dict[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """The base makes workers. Those beside the home pile harvest, and the others hunt the nearest enemy."""
    own = obs["own"]
    is_home = own[..., PLACE].sum(axis=-1, keepdims=True) < 0.5
    harvests = is_home & (own[..., [PILE_NEARNESS]] >= 1 / 2)
    goal = np.where(own[..., [LOAD]] > 0, own[..., TO_BASE], np.where(harvests, own[..., TO_PILE], own[..., TO_ENEMY]))
    progress = goal @ [DX, DY]  # [B, N, actions], between -1 and 1 for a step. Waiting scores 0.
    score = np.select(
        [ORDER == ATTACK, ORDER == RETURN, ORDER == HARVEST, (ORDER == PRODUCE) & (PRODUCT == WORKER), ORDER == MOVE],
        [5, 4, np.where(harvests, 4, -1), 2 + progress, progress],
        default=np.where(ORDER == PRODUCE, -1, 0),
    )
    return np.where(obs["action_mask"], score, -np.inf).argmax(axis=-1)
