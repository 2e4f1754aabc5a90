"""A team's shared luck: coins that are tossed for each episode, and that its opponents never see.

Teammates draw their actions independently, so without these they could not choose together between two plans. An
observation holds them as "signal", float32 [B, COINS] of -1 and 1. The first says whether the team sees the field in a
`Mirror`, and a network may read the rest. Where an observation has no signal, they count as 0, and nothing is mirrored.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

SIGNAL, COINS = "signal", 9


def toss(rng: np.random.Generator, games: int) -> np.ndarray:
    return np.where(rng.random((games, COINS)) < 0.5, np.float32(1), np.float32(-1))


@dataclass(frozen=True)
class Mirror:
    """A symmetry of a game, under which a column x of an observation becomes `shift` + `sign` · x.

    Each of `signs` and `shifts` has, by the observation's key, a number for each column of its last axis.
    """

    actions: tuple[int, ...]  # the image of each
    signs: Mapping[str, tuple[float, ...]]
    shifts: Mapping[str, tuple[float, ...]]
    always: bool = False  # in place of a coin: this makes a player's mirror image

    def line(self, key: str) -> np.ndarray:
        """float32 [2, columns]: each column's sign and shift."""
        signs = self.signs[key]
        return np.array([signs, self.shifts.get(key, [0] * len(signs))], np.float32)

    def applies(self, obs: Mapping[str, Any]) -> Any:
        """bool [B], from arrays or tensors: the games that are seen in the mirror."""
        if self.always or SIGNAL not in obs:
            return (obs["alive"][:, 0] & False) | self.always
        return obs[SIGNAL][:, 0] > 0
