"""Whom a team's agents attend to, step by step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fortattack.envs.entities import OPPONENTS, TEAMMATES
from fortattack.utils.errors import InputError
from fortattack.utils.files import atomic_write
from fortattack.utils.settings import check_count


@dataclass(frozen=True, eq=False)
class Attention:
    """One team's weights at each step. Row i is what the i-th of its N agents attends to.

    A side that nobody attends to has no columns. An agent that a script or an MLP plays has rows of zeros.
    """

    teammates: np.ndarray  # float32 [steps, rounds, heads, N, K]
    opponents: np.ndarray  # float32 [steps, rounds, heads, N, M]
    by_row: tuple[str, ...] = ()  # the sides whose columns are rows of the agent's observation, and not slots

    @classmethod
    def joined(cls, steps: Sequence["Attention"]) -> "Attention":
        teammates, opponents = zip(*((step.teammates, step.opponents) for step in steps), strict=True)
        return cls(np.concatenate(teammates), np.concatenate(opponents), steps[0].by_row)

    @property
    def sides(self) -> dict[str, np.ndarray]:
        """The weights of each side that has any."""
        return {side: getattr(self, side) for side in (TEAMMATES, OPPONENTS) if getattr(self, side).size}

    def attends(self, slot: int) -> bool:
        return any(weights[..., slot, :].any() for weights in self.sides.values())

    def drawn(self, step: int, slot: int) -> dict[str, np.ndarray]:
        """What a picture shows of each side: the last round's mean over heads, or zeros after the last step."""
        return {
            side: weights[step, -1, :, slot].mean(axis=0) if step < len(weights) else np.zeros(weights.shape[-1])
            for side, weights in self.sides.items()
        }


def merged(players: Sequence[tuple[np.ndarray, Attention]]) -> Attention | None:
    """A team's attention at one step, from each player's slots (bool [N]) and weights. The first sets the shapes.

    A player with other rounds or heads gives its last round's mean. One whose columns mean something else gives none.
    """
    if not (players := [(slots, each) for slots, each in players if each.sides]):
        return None
    *_, heads, agents, _ = next(iter(players[0][1].sides.values())).shape
    sides, by_row = dict[str, np.ndarray](), dict[str, bool]()
    for slots, each in players:
        for side, weights in each.sides.items():
            if by_row.setdefault(side, side in each.by_row) == (side in each.by_row):
                target = sides.setdefault(side, np.zeros((*weights.shape[:2], heads, *weights.shape[3:]), np.float32))
                fitted = weights if weights.shape == target.shape else weights[:, -1:].mean(axis=2, keepdims=True)
                target[..., slots, :] = fitted[..., slots, :]
    nobody = np.zeros((1, 1, heads, agents, 0), np.float32)
    return Attention(sides.get(TEAMMATES, nobody), sides.get(OPPONENTS, nobody), tuple(filter(by_row.get, by_row)))


def attention_arrays(attention: Mapping[str, Attention]) -> dict[str, np.ndarray]:
    """`<team>_teammates` and `<team>_opponents`, where there are any."""
    return {f"{team}_{side}": weights for team, each in attention.items() for side, weights in each.sides.items()}


def check_attends(agent: int, attends: Sequence[bool]) -> int:
    """Refuse an agent whose attention could not be drawn."""
    agent = check_count("agent", agent, least=0, most=len(attends) - 1)
    if not attends[agent]:
        raise InputError(f"agent {agent} has no attention to show, as with a script or an MLP: name another, or none")
    return agent


def save_arrays(path: Path, arrays: dict[str, Any]) -> Path:
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **arrays)
    return path
