"""A turn-based (AEC) PettingZoo game as a parallel one, in which each step is one agent's move."""

import math
from typing import Any

from fortattack.envs.pettingzoo import api
from fortattack.envs.pettingzoo.api import Table
from fortattack.utils.errors import InputError

NOT_ITS_TURN = object()  # in place of an observation


class TurnBased:
    """Only the mover's action reaches the game, and only the mover and those who have just ended are shown anything:
    out of turn, many games' `observe` gives away the mover's cards. Everyone is paid at the step that earned it,
    and the first step also pays what `reset` did.
    """

    def __init__(self, env: Any) -> None:
        self._env = env

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)

    def reset(self, **keywords: Any) -> tuple[Table, Table]:
        self._env.reset(**keywords)
        api.check_turn_based(self._env)
        self.agents: list[Any] = []
        self._unpaid = {agent: self._told(agent) for agent in self._env.agents}  # by `reset`, such as an ante
        self._earned = dict(self._unpaid)  # by agent, in the whole episode
        self._earned_before: dict[Any, float] = {}  # the same, as it was before the agent's latest move
        observations, _, _, infos = self._next_turn()
        return observations, infos

    def step(self, actions: Table) -> tuple[Table, ...]:
        self._earned_before[self._mover] = self._earned.get(self._mover, 0.0)
        self._env.step(actions[self._mover])
        rewards = {agent: api.reward_of(agent, reward) for agent, reward in self._env.rewards.items()}
        for agent, reward in rewards.items():
            self._earned[agent] = self._earned.get(agent, 0.0) + reward
        while self._unpaid:
            agent, reward = self._unpaid.popitem()
            rewards[agent] = rewards.get(agent, 0.0) + reward
        observations, *rest = self._next_turn()
        return observations, rewards, *rest

    def _next_turn(self) -> tuple[Table, Table, Table, Table]:
        """The observations, terminations, truncations and infos, with the game brought to its next real move."""
        env, playing, listed = self._env, self.agents, self._env.agents  # each look through the wrappers is slow
        terminations, truncations, infos = dict(env.terminations), dict(env.truncations), dict(env.infos)
        ended = [agent for agent in listed if terminations.get(agent) or truncations.get(agent)]
        self.agents = [agent for agent in listed if agent not in ended]
        observations = {agent: self._observe(agent) for agent in ended if agent in playing}
        for agent in ended:
            self._earned_before.pop(agent, None)  # `env.last()` counts afresh in a new life
        if self.agents:
            self._mover = self._dismiss(ended.copy())
            observations |= dict.fromkeys(self.agents, NOT_ITS_TURN)
            observations[self._mover] = self._observe(self._mover)
            infos |= env.infos if ended else {}  # the mover's mask may have been set since
        return observations, terminations, truncations, infos

    def _dismiss(self, ended: list[Any]) -> Any:
        """Those who have ended take their turn to leave, with no action. Returns the agent that is then to move."""
        env = self._env
        while (agent := env.agent_selection) in ended:
            ended.remove(agent)
            env.step(None)
            if agent in env.agents and not (env.terminations[agent] or env.truncations[agent]):
                self.agents.append(agent)  # it is born again at once
        if agent not in self.agents:
            raise InputError(
                f"the game gives the turn to {agent}, which is not playing: have step() call _was_dead_step for an "
                "agent that has ended, and choose agent_selection from env.agents"
            )
        return agent

    def _observe(self, agent: Any) -> Any:
        """`env.last()` keeps a second account of the rewards. Some games never fill it, and some never empty it."""
        if agent in self._earned_before:
            told, total = self._told(agent), self._earned.get(agent, 0.0)
            recent = total - self._earned_before[agent]
            if told and not any(math.isclose(told, ours, rel_tol=1e-3, abs_tol=1e-3) for ours in (recent, total)):
                raise InputError(
                    f"env.last() pays {agent} {told:g}, but env.rewards gave it {recent:g} since its move: at each "
                    "step, set env.rewards to that step's alone, and then call _accumulate_rewards"
                )
        return self._env.observe(agent)

    def _told(self, agent: Any) -> float:
        """The reward that `env.last()` would give."""
        return api.reward_of(agent, getattr(self._env, "_cumulative_rewards", {}).get(agent, 0))
