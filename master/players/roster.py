"""Who can play for a team."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from master.players.policy import Policy


@dataclass
class Player:
    """A named policy. It is frozen unless it has a learner."""

    name: str
    policy: Policy
    learner: Any = None  # a `Learner`. A roster only asks whether there is one


@dataclass
class Roster:
    """One of `players` is drawn for each episode, and fills every slot but those that `stand_ins` keep."""

    players: list[Player]
    stand_ins: dict[int, Player] = field(default_factory=dict)

    @property
    def everyone(self) -> list[Player]:
        """Stand-ins come first, so that an index still holds after `players` has grown."""
        return [*self.stand_ins.values(), *self.players]

    def seats(self, drawn: np.ndarray, size: int) -> np.ndarray:
        """Indices into `players` [B] -> indices into `everyone` [B, size]. Where -1 is drawn, nobody plays."""
        seats = np.repeat(drawn[:, None] + len(self.stand_ins), size, axis=1)
        seats[:, list(self.stand_ins)] = range(len(self.stand_ins))
        seats[drawn < 0] = -1
        return seats
