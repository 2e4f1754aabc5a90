"""Many games of FortAttack, stepped together."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fortattack.game.kernel import as_record, start_games, step_games
from fortattack.game.rules import MAX_TEAM_SIZE, Action, Rules
from fortattack.utils.errors import InputError
from fortattack.utils.settings import check_count
from fortattack.utils.threads import parallel_map, split

# Below this many agents, waking a thread costs more than it saves.
_AGENTS_PER_THREAD = 10_000


@dataclass(frozen=True)
class StepResult:
    reward: np.ndarray  # float64 [games, agents]
    outcome: np.ndarray  # int [games], coded as `Outcome`


class Game:
    """A batch of games. Guards come first in every array, then attackers.

    `state` (float64 [games, agents, 6]: alive, x, y, heading, vx, vy) and `steps` (int [games], steps played
    so far) can be written in place. `step` resets nothing: pass the finished games to `reset`.
    """

    def __init__(
        self,
        num_games: int = 1,
        num_guards: int = 5,
        num_attackers: int = 5,
        max_steps: int = 100,
        seed: int | np.random.Generator | None = None,
        rules: Rules | None = None,
    ) -> None:
        self.num_games = check_count("num_games", num_games)
        self.num_guards = check_count("num_guards", num_guards, most=MAX_TEAM_SIZE)
        self.num_attackers = check_count("num_attackers", num_attackers, most=MAX_TEAM_SIZE)
        self.max_steps = check_count("max_steps", max_steps)
        if not (seed is None or isinstance(seed, np.random.Generator)):
            check_count("seed", seed, least=0)
        if not (rules is None or isinstance(rules, Rules)):
            raise InputError(f"rules must be a fortattack.Rules, not a {type(rules).__name__}")
        self.rng = np.random.default_rng(seed)
        self._rules = rules or Rules()
        self._record = as_record(self._rules)
        self._state = np.zeros((self.num_games, self.num_guards + self.num_attackers, 6))
        self._steps = np.zeros(self.num_games, np.int64)
        self._blast = np.zeros(self._state.shape[:2])  # for open teams
        self.reset()

    # The kernel checks no bounds, so assigning copies into the arrays and cannot change their shape or type.
    @property
    def state(self) -> np.ndarray:
        return self._state

    @state.setter
    def state(self, rows: ArrayLike) -> None:
        self._state[...] = rows

    @property
    def steps(self) -> np.ndarray:
        return self._steps

    @steps.setter
    def steps(self, counts: ArrayLike) -> None:
        self._steps[...] = counts

    @property
    def rules(self) -> Rules:
        return self._rules

    def reset(self, mask: ArrayLike | None = None) -> None:
        """Start anew the games where `mask` (bool [games]) is true, or all of them."""
        mask = np.ones(self.num_games, bool) if mask is None else np.asarray(mask)
        if mask.shape != (self.num_games,) or mask.dtype != bool:
            raise InputError(f"mask must be bool with shape ({self.num_games},), not {mask.dtype} {mask.shape}")
        (games,) = mask.nonzero()
        luck = self.rng.random((len(games), self._state.shape[1], 2))
        start_games(self._state, self._steps, games, luck, self.num_guards, self._record)

    def step(self, actions: ArrayLike) -> StepResult:
        """Play one step of every game. `actions` is int [games, agents]; those of the dead are ignored."""
        actions = self._checked(np.asarray(actions))
        reward, outcome = np.zeros(actions.shape), np.empty(self.num_games, np.int64)

        def step_part(games: slice) -> None:
            arrays = self._state[games], self._steps[games], actions[games], reward[games], outcome[games]
            step_games(*arrays, self._blast[games], self.num_guards, self.max_steps, self._record)

        parallel_map(step_part, split(self.num_games, least=_AGENTS_PER_THREAD // actions.shape[1]))
        return StepResult(reward, outcome)

    def _checked(self, actions: np.ndarray) -> np.ndarray:
        expected = self._state.shape[:2]
        if actions.shape != expected or actions.dtype.kind not in "iu":
            raise InputError(f"actions must be integers with shape {expected}, not {actions.dtype} {actions.shape}")
        actions = np.ascontiguousarray(actions, np.int64)
        unsigned = actions.view(np.uint64)  # a negative number turns huge, so one pass checks both ends
        if unsigned.max() >= len(Action):
            game, agent = np.argwhere(unsigned >= len(Action))[0]
            raise InputError(f"action {actions[game, agent]} of agent {agent} in game {game} is not from 0 to 7")
        return actions
