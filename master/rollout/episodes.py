"""The record of finished episodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Episodes:
    """E episodes, as columns."""

    game: np.ndarray  # [E]: the game in which each was played
    length: np.ndarray  # [E]
    fair: np.ndarray  # bool [E]: with no handicap or opening, and the same players throughout
    players: dict[str, np.ndarray]  # [E] by team: indices into its roster's players
    scores: dict[str, np.ndarray]  # [E] by team: 1 for a win, 0.5 for a draw, 0 for a loss
    returns: dict[str, np.ndarray]  # [E] by team: the mean over its agents
    facts: dict[str, np.ndarray]  # [E] each: whatever else the arena tells

    def __len__(self) -> int:
        return len(self.game)

    def select(self, which: np.ndarray) -> "Episodes":
        return _combine([self], lambda columns: columns[0][which])

    def shifted(self, games: int) -> "Episodes":
        """As an arena numbers them that has so many more games in front."""
        return replace(self, game=self.game + games)

    @staticmethod
    def joined(parts: Sequence["Episodes"]) -> "Episodes":
        return _combine(parts, np.concatenate)


def _combine(parts: Sequence[Episodes], merge: Callable[[list[np.ndarray]], np.ndarray]) -> Episodes:
    def column(values: list[Any]) -> Any:
        if isinstance(values[0], dict):
            return {key: merge([value[key] for value in values]) for key in values[0]}
        return merge(values)

    return Episodes(*(column([getattr(part, field.name) for part in parts]) for field in fields(Episodes)))
