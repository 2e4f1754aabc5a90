"""Prioritised replay (Schaul and others, 2016), in arrays allocated once."""

from typing import Any

import numpy as np


class ReplayBuffer:
    """Keeps the newest `capacity` steps, in rows of one step or, with "memory", of a sequence.

    Each row is drawn in proportion to its error to the power of `exponent`.
    """

    def __init__(self, capacity: int, exponent: float) -> None:
        self.capacity, self._exponent, self._added = capacity, exponent, 0
        self._priorities, self._highest = np.zeros(capacity), 1.0
        self._arrays: dict[str, np.ndarray] = {}
        self.steps_per_row = 1

    def __len__(self) -> int:
        return min(self._added, self._most_rows)

    @property
    def _most_rows(self) -> int:
        return max(self.capacity // self.steps_per_row, 1)

    def add(self, rows: dict[str, np.ndarray]) -> None:
        """New rows have the highest priority so far, so that each is soon seen."""
        if (steps := rows["weight"].shape[1] if "memory" in rows else 1) != self.steps_per_row:
            self.steps_per_row, self._arrays, self._added = steps, {}, 0  # as after a resume with another num_steps
        capacity, count = self._most_rows, len(next(iter(rows.values())))
        places = (self._added + np.arange(count))[-capacity:] % capacity
        for key, array in rows.items():
            if key not in self._arrays:
                self._arrays[key] = np.zeros((capacity, *array.shape[1:]), array.dtype)
            self._arrays[key][places] = array[-capacity:]
        self._priorities[places] = self._highest
        self._added += count

    def sample(
        self, count: int, correction: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Places, and their rows with an "importance" that undoes the uneven draw: wholly at a `correction` of 1."""
        cumulative = self._priorities[: len(self)].cumsum()
        places = cumulative.searchsorted((1 - rng.random(count)) * cumulative[-1])
        importance = self._priorities[places] ** -correction
        rows = {key: array[places] for key, array in self._arrays.items()}
        return places, rows | {"importance": (importance / importance.max()).astype(np.float32)}

    def prioritise(self, places: np.ndarray, errors: np.ndarray) -> None:
        self._priorities[places] = (np.nan_to_num(errors, posinf=0) + 1e-3) ** self._exponent
        self._highest = max(self._highest, self._priorities[places].max())

    def state_dict(self) -> dict[str, Any]:
        rows = {key: array[: len(self)] for key, array in self._arrays.items()}
        return {"rows": rows, "priorities": self._priorities, "added": self._added, "highest": self._highest}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._added = 0
        if state["rows"]:
            self.add(state["rows"])
        self._priorities[:] = state["priorities"]
        self._added, self._highest = int(state["added"]), float(state["highest"])
