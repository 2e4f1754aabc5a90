"""One agent's rows of the shared arrays, in one game."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fortattack.envs.pettingzoo.actions import flat_mask
from fortattack.envs.pettingzoo.layout import Group
from fortattack.envs.pettingzoo.memory import Arrays
from fortattack.envs.pettingzoo.observations import MASK
from fortattack.utils.errors import InputError

_MISFITS = LookupError, TypeError, ValueError


class AgentRows:
    """`column` counts within the agent's kind, and `slot` within the game. `place` is where its action will be in
    the batch's list of actions. `own_mask` is what it may do when the game does not say.
    """

    def __init__(
        self, group: Group, column: int, slot: int, place: int, own_mask: np.ndarray, arrays: Arrays, game: int
    ) -> None:
        self.name, self.key = list(group.agents.items())[column]
        self.team, self.slot, self.place = group.team, slot, place
        self._rows = {  # the arrays have room for the team's largest kind, and the rest of them stays zero
            name: arrays[group.team, name][game, group.columns.start + column, *map(slice, shape)]
            for name, shape in group.reader.shapes.items()
        }
        self._write, self._unwrapped = group.reader.writer(self._rows), group.reader.unwrapped
        self._action_space, self._own_mask = group.decoder.space, own_mask
        self._options = np.flatnonzero(own_mask)[: sum(group.decoder.actions.choices)]
        masks = arrays.get((group.team, MASK))
        self._mask = own_mask.copy() if masks is None else masks[game, group.columns.start + column]
        self._lift_mask()

    def show(self, observation: Any, info: Any) -> None:
        is_dict = type(observation) is not np.ndarray and isinstance(observation, Mapping)  # the first test is faster
        try:
            self._write(self._unwrapped(observation) if is_dict else observation)
        except _MISFITS as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"the observation of {self.name} does not fit its observation space: {cause}") from None
        mask = observation.get(MASK) if is_dict else None
        if mask is None and info and isinstance(info, Mapping):
            mask = info.get(MASK)
        if mask is not None and len(self._options):
            self._set_mask(mask)
        elif self._masked:
            self._lift_mask()

    def wait(self) -> None:
        """Out of turn, an agent keeps the view that it last had, and may do nothing."""
        self._mask[:], self._masked = False, True

    def clear(self) -> None:
        for row in self._rows.values():
            row.fill(0)
        self._lift_mask()

    def check_finite(self) -> None:
        if not all(np.isfinite(row).all() for row in self._rows.values()):
            raise InputError(f"the observation of {self.name} holds NaN or infinity: it must be finite")

    def _set_mask(self, mask: Any) -> None:
        try:
            flat = flat_mask(mask, self._action_space)
            if len(flat) != len(self._options):
                raise ValueError(f"it has {len(flat)} entries")
            if flat.dtype.kind not in "biu" and not np.isfinite(flat).all():
                raise ValueError("it holds NaN or infinity")
        except _MISFITS as error:
            expected = f"a 0 or 1 for each of its {len(self._options)} options"
            raise InputError(f"the action mask of {self.name} must have {expected}: {error}") from None
        self._mask[self._options], self._masked = flat, True

    def _lift_mask(self) -> None:
        self._mask[:], self._masked = self._own_mask, False
