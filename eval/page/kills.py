"""Who shot whom."""

import numpy as np

from eval.replays.replay import Replay
from fortattack.game.batch import Game
from fortattack.game.rules import ALIVE, Action


def kills(replay: Replay) -> list[tuple[int, int, list[int]]]:
    """For each death, in order: the step of the shot, the victim, and everyone whose laser hit."""
    alive = replay.states[..., ALIVE] != 0
    deaths = np.argwhere(alive[:-1] & ~alive[1:]).tolist()
    return [(step, victim, _hitters(replay, step, victim)) for step, victim in deaths]


def _hitters(replay: Replay, step: int, victim: int) -> list[int]:
    """Each shot is fired again in a duel, so that the game itself says whether it hits."""
    state = replay.states[step]
    is_guard = np.arange(len(state)) < replay.num_guards
    firing = (replay.actions[step] == Action.SHOOT) & (state[:, ALIVE] != 0)
    shooters = np.flatnonzero(firing & (is_guard != is_guard[victim]))
    if not len(shooters):
        return []
    duels = Game(len(shooters), 1, 1, seed=0, rules=replay.rules)
    duels.state[:, 0], duels.state[:, 1] = state[shooters], state[victim]
    duels.step(np.tile([Action.SHOOT, Action.WAIT], (len(shooters), 1)))
    return shooters[duels.state[:, 1, ALIVE] == 0].tolist()
