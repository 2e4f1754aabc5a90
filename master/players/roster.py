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
    teammates: dict[int, "Player"] = field(default_factory=dict)  # by slot: frozen players that it brings along


@dataclass
class Roster:
    """One of `players` is drawn for each episode, and fills every slot but those of `stand_ins` and its teammates."""

    players: list[Player]
    stand_ins: dict[int, Player] = field(default_factory=dict)

    @property
    def everyone(self) -> list[Player]:
        """All who may play. Stand-ins come first, so that a learner's index still holds after `players` has grown."""
        brought = (teammate for player in self.players for teammate in player.teammates.values())
        return [*self.stand_ins.values(), *self.players, *brought]

    def beside(self, index: int) -> dict[int, Player]:
        """By slot, the others who play when `players[index]` is drawn."""
        return self.players[index].teammates | self.stand_ins

    def seats(self, drawn: np.ndarray, size: int) -> np.ndarray:
        """Who plays each slot: indices into `players` [B] -> indices into `everyone` [B, size], or -1 for nobody."""
        seats = drawn.repeat(size).reshape(-1, size)
        if not self.stand_ins and not any(player.teammates for player in self.players):
            return seats
        seats += len(self.stand_ins)
        brought = ((index, slot) for index, player in enumerate(self.players) for slot in player.teammates)
        for seat, (index, slot) in enumerate(brought, start=len(self.stand_ins) + len(self.players)):
            seats[drawn == index, slot] = seat
        seats[:, list(self.stand_ins)] = range(len(self.stand_ins))
        seats[drawn < 0] = -1
        return seats
