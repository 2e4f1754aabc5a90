"""One PettingZoo game in a worker: who is alive, and what each step writes to the shared arrays."""

from typing import Any

import numpy as np

from fortattack.envs.pettingzoo.agent_rows import AgentRows
from fortattack.envs.pettingzoo.api import Table, check_step, reward_of
from fortattack.envs.pettingzoo.memory import Arrays
from fortattack.envs.pettingzoo.turns import NOT_ITS_TURN
from fortattack.envs.pettingzoo.views import joins_observations, write_state
from fortattack.envs.pettingzoo.winner import told_score
from fortattack.utils.errors import InputError

_ALL = "__all__"  # RLlib's key, beside the agents' own, for the end of the episode


class EnvCopy:
    """Before each step the arena zeroes "reward" and "truncated". From those and "alive" it works out the rest."""

    def __init__(
        self, env: Any, agents: list[AgentRows], arrays: Arrays, index: int, max_steps: int, scores: bool
    ) -> None:
        self.env, self.agents = env, {rows.key: rows for rows in agents}
        self._max_steps, self._scores, self._steps = max_steps, scores, 0
        self._alive, self._truncated, self._told = (arrays[name][index] for name in ("alive", "truncated", "told"))
        self._reward = arrays["reward"][index].data  # a memoryview takes single numbers faster than an array does
        self._told.fill(np.nan)
        self._state, self._waiting = (arrays[name][index] if name in arrays else None for name in ("state", "waiting"))
        self._joins = False  # whether the state is the observations, end to end
        self.living: list[AgentRows] = []
        self._ended: list[AgentRows] = []  # by the last step, so they still show their final observations
        self._names: list[Any] = []  # as `env.agents` last was
        self._listed: list[AgentRows] = []  # their agents: the living, and any that the game ended but still lists

    def begin(self, observations: Table, infos: Table) -> None:
        """Take in what `env.reset` gave."""
        self._list_agents()
        if not self._listed:
            raise InputError("the game has no agents after reset: env.agents must list those that act first")
        shown = {rows for rows in self._listed if observations.get(rows.key) is not NOT_ITS_TURN}
        for rows in {*self.living, *self._ended} - shown:
            rows.clear()
        self._steps, self._ended = 0, []
        self._set_living(self._listed)
        self._show(observations, infos)
        if self._state is not None:
            write_state(self.env, self._state)
            self._joins = joins_observations(self.env, observations, self._state)

    def step(self, actions: list[Any]) -> None:
        result = self.env.step({rows.key: actions[rows.place] for rows in self._listed})
        if not self._steps:
            check_step(result)
        observations, rewards, terminations, truncations, infos = result
        self._steps += 1
        self._pay(rewards)
        for rows in self._ended:
            rows.clear()
        self._ended = []
        if (
            any(terminations.values())
            or any(truncations.values())
            or list(self.env.agents) != self._names
            or len(self.living) < len(self._listed)
            or self._steps >= self._max_steps
        ):
            self._settle(observations, terminations, truncations)
        self._show(observations, infos)
        if self._joins and len(self.living) == len(self.agents):
            np.concatenate([*observations.values()], axis=None, out=self._state)
        elif self._state is not None:
            write_state(self.env, self._state, needed=bool(self.living) or self._truncated.any())
        if self._scores and not self.living:
            self._tell_scores(infos)

    def _settle(self, observations: Table, terminations: Table, truncations: Table) -> None:
        """Work out who has ended and who has been born."""
        acted, lingering = self.living, set(self._listed).difference(self.living)
        self._list_agents()
        if terminations.get(_ALL) or truncations.get(_ALL):  # for those of whom the game says nothing else
            silent = [key for key in self.agents if not (terminations.get(key) or truncations.get(key))]
            terminations = {**terminations, **dict.fromkeys(silent, terminations.get(_ALL))}
            truncations = {**truncations, **dict.fromkeys(silent, truncations.get(_ALL))}
        staying = [
            rows
            for rows in self._listed
            if not (terminations.get(rows.key) or truncations.get(rows.key))
            and (rows not in lingering or observations.get(rows.key) is not None)
        ]
        stays, time_up = set(staying), self._steps >= self._max_steps
        self._ended = [rows for rows in acted if time_up or rows not in stays]
        for rows in self._ended:
            self._truncated[rows.slot] = rows in stays or (truncations.get(rows.key) and not terminations.get(rows.key))
        self._set_living([] if time_up else staying)

    def _show(self, observations: Table, infos: Table) -> None:
        for rows in self.living:
            if (observation := observations.get(rows.key)) is None:
                raise InputError(f"{rows.name} is in env.agents, but the game gave it no observation")
            rows.wait() if observation is NOT_ITS_TURN else rows.show(observation, infos.get(rows.key))
        for rows in self._ended:
            observation = observations.get(rows.key)
            if observation is not None and observation is not NOT_ITS_TURN:  # or else its last one stands in
                rows.show(observation, infos.get(rows.key))
        if self._waiting is not None:
            self._waiting.fill(False)
            self._waiting[[rows.slot for rows in self.living if observations[rows.key] is NOT_ITS_TURN]] = True

    def _pay(self, rewards: Table) -> None:
        for agent, reward in rewards.items():
            try:
                self._reward[self.agents[agent].slot] = reward
            except (KeyError, TypeError):
                self._reward[self._rows_of(agent).slot] = reward_of(agent, reward)

    def _tell_scores(self, infos: Table) -> None:
        teams: dict[str, dict[str, Any]] = {}
        for rows in self.agents.values():
            teams.setdefault(rows.team, {})[rows.name] = infos.get(rows.key)
        self._told[:] = [np.nan if (score := told_score(*entry)) is None else score for entry in teams.items()]

    def _list_agents(self) -> None:
        self._names = list(self.env.agents)
        self._listed = [self._rows_of(agent) for agent in self._names]

    def _set_living(self, agents: list[AgentRows]) -> None:
        self.living = agents
        self._alive.fill(False)
        self._alive[[rows.slot for rows in agents]] = True

    def _rows_of(self, agent: Any) -> AgentRows:
        if agent not in self.agents:
            raise InputError(f"{agent} is not in the game's possible_agents: list there every agent that can appear")
        return self.agents[agent]
