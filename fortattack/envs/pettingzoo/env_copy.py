"""One PettingZoo game in a worker: who is alive, and what each step writes to the shared arrays."""

from typing import Any

import numpy as np

from fortattack.envs.pettingzoo.agent_rows import AgentRows
from fortattack.envs.pettingzoo.api import Table, check_step, reward_of
from fortattack.envs.pettingzoo.layout import Layout
from fortattack.envs.pettingzoo.memory import Arrays, Fields
from fortattack.envs.pettingzoo.turns import NOT_ITS_TURN
from fortattack.envs.pettingzoo.views import joins_observations, write_state
from fortattack.envs.pettingzoo.winner import told_score
from fortattack.utils.errors import InputError

_ALL = "__all__"  # RLlib's key, beside the agents' own, for the end of the episode


def shared_fields(layout: Layout, games: int) -> Fields:
    """All the arrays that an arena shares with its workers."""
    fields = layout.fields(games)
    return fields | {"reborn": fields["alive"]}


class EnvCopy:
    """Before each step the arena zeroes "reward", "truncated" and "reborn". With "alive", they tell it the rest."""

    def __init__(
        self, env: Any, agents: list[AgentRows], arrays: Arrays, index: int, max_steps: int, scores: bool
    ) -> None:
        self.env, self.agents = env, {rows.key: rows for rows in agents}
        self._max_steps, self._scores, self._steps = max_steps, scores, 0
        self._alive, self._truncated, self._told = (arrays[name][index] for name in ("alive", "truncated", "told"))
        self._reborn = arrays["reborn"][index]  # ended by the step, and alive again after it
        self._reward = arrays["reward"][index].data  # a memoryview takes single numbers faster than an array does
        self._told.fill(np.nan)
        self._state, self._waiting = (arrays[name][index] if name in arrays else None for name in ("state", "waiting"))
        self._joins = False  # whether the state is the observations, end to end
        self.living: list[AgentRows] = []
        self._ended: list[AgentRows] = []  # by the last step, so they still show their final observations
        self._names: list[Any] = []  # as `env.agents` last was
        self._listed: list[AgentRows] = []  # their agents: the living, and any that the game ended but still lists
        self._relisted: list[AgentRows] = []  # those of them that the last step ended
        self.revives: bool | None = None  # whether this game means such agents to be born again, once that is known

    def begin(self, observations: Table, infos: Table) -> None:
        """Take in what `env.reset` gave."""
        self._list_agents()
        if not self._listed:
            raise InputError("the game has no agents after reset: env.agents must list those that act first")
        shown = {rows for rows in self._listed if observations.get(rows.key) is not NOT_ITS_TURN}
        for rows in {*self.living, *self._ended} - shown:
            rows.clear()
        self._steps, self._ended, self._relisted = 0, [], []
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
            or self._relisted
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
        acted = self.living
        in_doubt = {*self._listed} - {*acted} | {*self._relisted}  # these are dead unless they are shown something
        self._list_agents()
        if terminations.get(_ALL) or truncations.get(_ALL):  # for those of whom the game says nothing else
            silent = [key for key in self.agents if not (terminations.get(key) or truncations.get(key))]
            terminations = {**terminations, **dict.fromkeys(silent, terminations.get(_ALL))}
            truncations = {**truncations, **dict.fromkeys(silent, truncations.get(_ALL))}
        if _ALL in terminations and self.revives is None:
            self.revives = False  # RLlib's games list their dead
        flagged = {rows for key, rows in self.agents.items() if terminations.get(key) or truncations.get(key)}
        listed = {*self._listed}
        shown = {rows for rows in listed if observations.get(rows.key) is not None}
        going_on = listed - flagged - (in_doubt - shown)
        reborn = self._find_reborn(going_on, ended=flagged & shown)

        time_up = self._steps >= self._max_steps
        self._set_living([] if time_up else [rows for rows in self._listed if rows in going_on or rows in reborn])
        self._ended = [rows for rows in acted if not self._alive[rows.slot]]
        for rows in acted:
            if rows in going_on:
                self._truncated[rows.slot] = time_up
            else:
                self._truncated[rows.slot] = truncations.get(rows.key) and not terminations.get(rows.key)
                self._reborn[rows.slot] = self._alive[rows.slot]

    def _find_reborn(self, going_on: set[AgentRows], ended: set[AgentRows]) -> set[AgentRows]:
        """Of those that the game has `ended` but still lists and shows, the ones that begin a new life at once.

        Some games mean that, and others list their dead. Only the next step tells which, so it is taken for a new
        life until this game has shown otherwise. If nobody else is `going_on`, the episode is over.
        """
        if going_on.intersection(self._relisted):
            self.revives = True
        elif going_on and self._relisted and self.revives is None:
            self.revives = False
        self._relisted = [rows for rows in self.living if rows in ended]
        takes_turns = self._waiting is not None  # `TurnBased` never lists the dead
        return ended if going_on and (takes_turns or self.revives is not False) else set()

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
