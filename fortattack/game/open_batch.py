"""FortAttack with open teams, after Rahman and others (2021)."""

from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from fortattack.game.batch import Game, StepResult
from fortattack.game.kernel import as_record, start_games
from fortattack.game.openness import Openness
from fortattack.game.rules import ALIVE, TEAMS, Outcome

_ABSENT = -1


class OpenGame(Game):
    """A team's first slots play, and the others are dead from the start.

    Where the dead come back, killing every attacker ends nothing. The guards get its reward when time is up instead.
    """

    def __init__(self, openness: Openness, *arguments: Any) -> None:
        self.openness = openness
        self._waits: np.ndarray = np.zeros(0, np.int64)  # [games, agents]: steps until each is back, or `_ABSENT`
        super().__init__(*arguments)
        if openness.respawn_steps:
            self._record = as_record(replace(self.rules, wipeout_reward=0.0))

    def reset(self, mask: ArrayLike | None = None) -> None:
        super().reset(mask)
        if not self._waits.size:
            self._waits, self.first_return = np.zeros(self._blast.shape, np.int64), np.zeros(self.num_games)
        games = np.flatnonzero(np.ones(self.num_games) if mask is None else mask)
        plays = []
        for team, slots in zip(TEAMS, (self.num_guards, self.num_attackers), strict=True):
            sizes = self.rng.integers(*self.openness.sizes(team, slots), (len(games), 1), endpoint=True)
            plays.append(np.arange(slots) < sizes)
        self.state[games, :, ALIVE] = np.hstack(plays)
        self._waits[games], self.first_return[games] = np.where(np.hstack(plays), 0, _ABSENT), 0

    def step(self, actions: ArrayLike) -> StepResult:
        was_alive, self._blast[:] = self.state[..., ALIVE] != 0, 0
        result = super().step(actions)
        outcome, is_alive = result.outcome, self.state[..., ALIVE] != 0
        is_late = self.steps >= self.max_steps
        if self.openness.respawn_steps:
            wiped_out = outcome == Outcome.ATTACKERS_DEAD.value
            outcome[wiped_out] = np.where(is_late[wiped_out], Outcome.TIME_UP.value, Outcome.PLAYING.value)
            guards = slice(self.num_guards)
            result.reward[:, guards] += self.rules.wipeout_reward * (is_late[:, None] & was_alive[:, guards])
            self._respawn(died=was_alive & ~is_alive)
        if self.openness.ad_hoc:
            outcome[(outcome != Outcome.FORT_REACHED.value) & ~is_alive[:, 0]] = Outcome.FIRST_GUARD_DEAD.value
        self.first_return += result.reward[:, 0]
        return result

    def _respawn(self, died: np.ndarray) -> None:
        """Those whose wait is over start anew. Nobody is back in the step of its death, which would hide that."""
        back = self._waits == 1
        self._waits -= self._waits > 0
        self._waits[died] = np.maximum(self.openness.respawn_steps * self._blast[died], 1)
        (games,) = back.any(axis=1).nonzero()
        starts, luck = np.empty_like(self.state[games]), self.rng.random((len(games), back.shape[1], 2))
        start_games(starts, self.steps[games], np.arange(len(games)), luck, self.num_guards, self._record)
        self.state[back] = starts[back[games]]

    def state_dict(self) -> dict[str, np.ndarray]:
        """What it has beyond a `Game`."""
        return {"waits": self._waits.copy(), "first_return": self.first_return.copy()}

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        self._waits[:], self.first_return[:] = state["waits"], state["first_return"]
