"""One agent of FortAttack behind Gymnasium's API. Registered as "FortAttack-v1"."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from fortattack.game.pettingzoo_env import FortAttackParallelEnv, check_action, check_agent
from fortattack.game.rules import Action, Rules
from fortattack.utils.errors import InputError


class FortAttackEnv(gymnasium.Env[np.ndarray, int]):
    """The user plays `agent`, and `others(observation) -> action` plays each other living agent, of both teams.

    Without `others` they play at random, seeded by `reset`. Observations, rewards and infos are those of
    `parallel_env`, so the episode terminates when `agent` dies, even if the game would go on.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(
        self,
        agent: str = "guard_0",
        others: Callable[[np.ndarray], Any] | None = None,
        num_guards: int = 5,
        num_attackers: int = 5,
        max_steps: int = 100,
        rules: Rules | None = None,
        render_mode: str | None = None,
    ) -> None:
        if others is not None and not callable(others):
            raise InputError(f"others cannot be {others!r}: expected a function from an observation to an action")
        self._env = FortAttackParallelEnv(num_guards, num_attackers, max_steps, rules, render_mode)
        self._others = self._random_action if others is None else others
        self._observations: dict[str, np.ndarray] = {}
        self.agent = check_agent(agent, self._env.action_spaces)
        self.game = self._env.game
        self.render_mode = render_mode
        self.observation_space = self._env.observation_space(agent)
        self.action_space = self._env.action_space(agent)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.game.rng = self.np_random
        self._observations, infos = self._env.reset()
        return self._observations[self.agent], infos[self.agent]

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        me = self.agent
        if me not in self._env.agents:
            raise InputError(f"no episode is under way for {me}: call reset")
        actions = {me: check_action(me, action)}  # checked first, so that a mistake costs the others no random draw
        actions |= {other: self._others(self._observations[other]) for other in self._env.agents if other != me}
        self._observations, rewards, terminations, truncations, infos = self._env.step(actions)
        return self._observations[me], rewards[me], terminations[me], truncations[me], infos[me]

    def render(self) -> Any:
        return self._env.render()

    def _random_action(self, observation: np.ndarray) -> int:
        return int(self.np_random.integers(len(Action)))
