"""Who can play for a team."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from fortattack.envs.arena import Arena
from fortattack.utils.errors import InputError
from master.players.policy import Policy

_T = TypeVar("_T")


@dataclass(frozen=True)
class Pooled:
    """A place in a pool of teammates, which people write as rest=PLAYER.

    The team's player then has only the first slot that is free, and each of the rest draws from the pool for every
    episode.
    """

    index: int

    def __str__(self) -> str:
        return f"rest{self.index}"


Place = int | Pooled  # where a stand-in plays: in one slot, or in a pool
# Rewards [T, B, N], from a team's own, a player's moves (bool [T, B, N]), episodes' ends (bool [T, B]) and the share of
# the budget that is spent.
Pay = Callable[[np.ndarray, np.ndarray, np.ndarray, float], np.ndarray]


def numbered(places: Mapping[Place, _T]) -> dict[int, _T]:
    """By slot, those that keep one."""
    return {place: each for place, each in places.items() if not isinstance(place, Pooled)}


def pooled(places: Mapping[Place, _T]) -> list[_T]:
    """Those in the pool."""
    return [each for place, each in places.items() if isinstance(place, Pooled)]


def place_of(place: Place) -> str:
    return "in a pool of teammates" if isinstance(place, Pooled) else f"in slot {place}"


@dataclass
class Player:
    """A named policy. It is frozen unless it has a learner."""

    name: str
    policy: Policy
    learner: Any = None  # a `Learner`. A roster only asks whether there is one
    teammates: dict[Place, "Player"] = field(default_factory=dict)  # frozen players that it brings along
    source: Any = None  # the PLAYER that it was loaded from, if that is a checkpoint or a run
    pay: Pay | None = None  # the rewards that it learns from, if they are not its team's
    round_updates: int = 0  # if any, its learner's schedules run over so many updates again and again, not the budget


@dataclass
class Roster:
    """One of `players` is drawn for each episode, and fills every slot but those of `stand_ins` and its teammates."""

    players: list[Player]
    stand_ins: dict[Place, Player] = field(default_factory=dict)

    @property
    def everyone(self) -> list[Player]:
        """All who may play. Stand-ins come first, so that a learner's index still holds after `players` has grown."""
        brought = (teammate for player in self.players for teammate in player.teammates.values())
        return [*self.stand_ins.values(), *self.players, *brought]

    def beside(self, index: int) -> dict[Place, Player]:
        """The others who play when `players[index]` is drawn."""
        return self.players[index].teammates | self.stand_ins

    @property
    def has_pool(self) -> bool:
        return any(pooled(self.beside(index)) for index in range(len(self.players)))

    def seated(self, arena: Arena, team: str) -> "Roster":
        """Itself, unless a player would have only slots that an open team leaves empty."""
        most = arena.most_playing[team]
        for index, player in enumerate(self.players):
            if most < arena.team_sizes[team] and self.beside(index).keys() >= set(range(most)):
                raise InputError(f"{player.name} would never play, as others have its slots: raise --max-{team}")
        return self

    def names_beside(self, index: int, size: int) -> dict[int, str]:
        """By slot, who may play there in place of `players[index]`."""
        beside = self.beside(index)
        names = {slot: player.name for slot, player in numbered(beside).items()}
        if pool := pooled(beside):
            free = [slot for slot in range(size) if slot not in names]
            names |= dict.fromkeys(free[1:], " or ".join(player.name for player in pool))
        return names

    def seats(self, drawn: np.ndarray, size: int, lots: np.ndarray | None = None) -> np.ndarray:
        """Who plays each slot: indices into `players` [B] -> indices into `everyone` [B, size], or -1 for nobody.

        `lots` [B, size], from 0 to 1, draw from a pool.
        """
        seats = drawn.repeat(size).reshape(-1, size)
        if not self.stand_ins and not any(player.teammates for player in self.players):
            return seats
        seats += len(self.stand_ins)
        brought = len(self.stand_ins) + len(self.players)
        for index, player in enumerate(self.players):
            games = np.flatnonzero(drawn == index)
            beside = {slot: seat for seat, slot in enumerate(player.teammates, start=brought)}
            beside |= {slot: seat for seat, slot in enumerate(self.stand_ins)}
            brought += len(player.teammates)
            pool, fixed = np.array(pooled(beside)), numbered(beside)
            if len(pool) and lots is not None:
                rest = np.ix_(games, np.setdiff1d(range(size), list(fixed))[1:])
                seats[rest] = pool[(lots[rest] * len(pool)).astype(int)]
            for slot, seat in fixed.items():
                seats[games, slot : slot + 1] = seat  # a smaller team than it trained in may lack the slot
        seats[drawn < 0] = -1
        return seats
