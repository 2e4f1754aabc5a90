"""A Gymnasium game whose spaces are tuples with a part for each agent, as a PettingZoo game."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Space, Tuple, flatten

from fortattack.utils.errors import InputError


def has_tuples(env: Any) -> bool:
    spaces = [getattr(env, name, None) for name in ("observation_space", "action_space")]
    return all(isinstance(space, Tuple) for space in spaces) and len(spaces[0]) == len(spaces[1])  # type: ignore[arg-type]


class TupleGame:
    """Its agents are agent_0, agent_1 and so on. One that has ended stays so, and is given its last action again."""

    def __init__(self, env: Any) -> None:
        self.unwrapped, self._env = getattr(env, "unwrapped", env), env
        self.metadata = getattr(env, "metadata", {})
        self.possible_agents = [f"agent_{index}" for index in range(len(env.action_space))]
        self.agents: list[str] = []
        self._actions: dict[str, Any] = {}
        self._seen: Any = ()

    def observation_space(self, agent: str) -> Space:
        return self._env.observation_space[self.possible_agents.index(agent)]

    def action_space(self, agent: str) -> Space:
        return self._env.action_space[self.possible_agents.index(agent)]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict, dict]:
        result = self._env.reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
            raise InputError("the game's reset returns only observations, as in Gym: return (observations, info)")
        self.agents, self._seen = list(self.possible_agents), result[0]
        return self._by_agent(result[0], "observations"), dict.fromkeys(self.agents, result[1])

    def step(self, actions: dict[str, Any]) -> tuple[dict, ...]:
        self._actions |= actions
        result = self._env.step(tuple(self._actions[agent] for agent in self.possible_agents))
        if len(result) != 5:
            cure = "return (observations, rewards, terminated, truncated, info)"
            raise InputError(f"the game's step returns {len(result)} values, as in Gym: {cure}")
        self._seen = result[0]
        obs, infos = self._by_agent(result[0], "observations"), dict.fromkeys(self.agents, result[4])
        rewards, terminated, truncated = (
            self._by_agent(value if np.ndim(value) else [value] * len(self.possible_agents), name)
            for name, value in zip(("rewards", "terminated", "truncated"), result[1:4], strict=True)
        )
        self.agents = [agent for agent in self.agents if not (terminated[agent] or truncated[agent])]
        return obs, rewards, terminated, truncated, infos

    def state(self) -> Any:
        """All the observations, end to end."""
        return flatten(self._env.observation_space, tuple(self._seen))

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()

    def _by_agent(self, values: Any, what: str) -> dict[str, Any]:
        if len(values) != len(self.possible_agents):
            raise InputError(f"the game gave {len(values)} {what}: expected {len(self.possible_agents)}, one an agent")
        return {agent: value for agent, value in zip(self.possible_agents, values, strict=True) if agent in self.agents}
