"""Who shot whom in FortAttack."""

import numpy as np

from fortattack.game.batch import Game
from fortattack.game.rules import ALIVE, Action, Rules


def hitters(state: np.ndarray, actions: np.ndarray, num_guards: int, rules: Rules, victim: int) -> list[int]:
    """Everyone whose laser hits `victim`. Each shot is fired again in a duel, so that the game itself decides."""
    is_guard = np.arange(len(state)) < num_guards
    firing = (actions == Action.SHOOT) & (state[:, ALIVE] != 0)
    shooters = np.flatnonzero(firing & (is_guard != is_guard[victim]))
    if not len(shooters):
        return []
    duels = Game(len(shooters), 1, 1, seed=0, rules=rules)
    duels.state[:, 0], duels.state[:, 1] = state[shooters], state[victim]
    duels.step(np.tile([Action.SHOOT, Action.WAIT], (len(shooters), 1)))
    return shooters[duels.state[:, 1, ALIVE] == 0].tolist()
