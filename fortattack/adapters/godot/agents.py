"""A Godot RL game's agents: their names, and which part of a message is whose."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gymnasium import spaces

from fortattack.adapters.godot.messages import EnvInfo, Nonsense, Reset, Step, parse
from fortattack.adapters.godot.values import action_row, head_space, idle_row, is_camera, read_observation, sensor_space
from fortattack.envs.pettingzoo.teams import form_teams
from fortattack.utils.errors import InputError


@dataclass(frozen=True)
class Agent:
    index: int  # in the game's lists
    observations: spaces.Dict
    actions: spaces.Dict


class AgentTable:
    """A game's agents, from its `env_info`. Replies list their values, or in B-ACE key them by the game's own names."""

    def __init__(self, env_info: bytes, most_numbers: int, copies: int | None = None, cameras: bool = True) -> None:
        self.agents = _agents(parse(env_info, EnvInfo), most_numbers)
        self.played, self._knows_copies = _first_copy(self.agents, copies or 1), copies is not None
        sensors = (part for agent in self.agents.values() for part in agent.observations.values())
        self.has_cameras = cameras and any(map(is_camera, sensors))
        self._keys: list[str] = []  # those names, by index
        self._done, self._ended = set[str](), set[str]()  # at the last step, and at any of this episode

    def rows(self, actions: Mapping[str, Any], living: list[str]) -> list[dict[str, Any]]:
        """The list of an `action` message."""
        given = {name: action_row(name, actions.get(name), self.agents[name].actions) for name in living}
        return [given.get(name) or idle_row(agent.actions) for name, agent in self.agents.items()]

    def read_reset(self, body: bytes) -> tuple[dict, dict]:
        self._ended = set()
        return self._seen(parse(body, Reset), self.played)

    def read_step(self, body: bytes, living: list[str]) -> tuple[dict, dict, dict, dict]:
        """The observations, rewards, ends and infos of the `living`."""
        reply = parse(body, Step)
        observations, infos = self._seen(reply, living)
        rewards = self._by_agent(reply.reward, "reward", living)
        if not all(abs(reward) < 1e38 for reward in rewards.values()):
            raise Nonsense("a reward that is NaN or too large for a float32")
        if isinstance(reply.done, list) and not self._knows_copies:  # a keyed reply may leave out the dead
            self._check_one_game(self._by_agent(reply.done, "done", self.played))
        return observations, rewards, self._by_agent(reply.done, "done", living), infos

    def _check_one_game(self, done: dict[str, bool]) -> None:
        """The protocol does not say which agents play together. But in one game, none ends twice before all do."""
        if all(done.values()):
            return
        before, self._done = self._done, {name for name in done if done[name]}
        if (self._done - before) & self._ended:
            raise InputError(
                "agents of the Godot game start again while others play on: if its scene holds several independent "
                "games, give their number as copies in env_args, or else copies=1"
            )
        self._ended |= self._done

    def _seen(self, reply: Reset, living: list[str]) -> tuple[dict, dict]:
        given = self._by_agent(reply.obs, "obs", living)
        observations = {
            name: read_observation(name, given[name], self.agents[name].observations, self.has_cameras)
            for name in living
        }
        infos: Any = {key: {} for key in self._keys} | reply.info if isinstance(reply.info, dict) else reply.info
        return observations, self._by_agent(infos or [{} for _ in self.agents], "info", living)

    def _by_agent(self, values: list | dict, what: str, living: list[str]) -> dict[str, Any]:
        if (isinstance(values, list) or not self._keys) and len(values) != len(self.agents):
            raise Nonsense(f"{len(values)} entries of {what} for {len(self.agents)} agents")
        if isinstance(values, list):
            return {name: values[self.agents[name].index] for name in living}
        self._keys = self._keys or _in_game_order(list(values))
        try:
            return {name: values[self._keys[self.agents[name].index]] for name in living}
        except KeyError as error:
            raise Nonsense(f"no {what} for its agent {error!s:.100}") from None


def _agents(info: EnvInfo, most_numbers: int) -> dict[str, Agent]:
    """By name: the agent's policy and a number, so that each policy is a team."""
    given = info.agent_policy_names or "agent", info.observation_space, info.action_space
    columns: list[Any] = [entry if isinstance(entry, list) else [entry] * info.n_agents for entry in given]
    for column, name in zip(columns, ("agent_policy_names", "observation_space", "action_space"), strict=True):
        if len(column) != info.n_agents:
            raise Nonsense(f"{len(column)} entries of {name} for {info.n_agents} agents")
    agents, members, numbers = {}, dict[str, int](), 0
    for index, (policy, sensors, heads) in enumerate(zip(*columns, strict=True)):
        numbers += sum(math.prod(part.shape) for part in sensors.values()) + sum(part.size for part in heads.values())
        if numbers > most_numbers:  # before any of them is allocated
            raise Nonsense("spaces too large for one message: raise max_message_bytes if they are right")
        team = f"{policy}s" if policy.lower() == "player" else policy  # player_0 and player_1 would be rivals
        members[team] = members.get(team, -1) + 1
        agents[f"{team}_{members[team]}"] = Agent(
            index,
            spaces.Dict([(name, sensor_space(name, sensor)) for name, sensor in sensors.items()]),
            spaces.Dict([(name, head_space(head)) for name, head in heads.items()]),
        )
    if len(form_teams(list(agents), {})) != len(set(columns[0])):
        raise Nonsense("agent_policy_names that are too alike to name teams: end each in a letter or digit of its own")
    return agents


def _first_copy(agents: dict[str, Agent], copies: int) -> list[str]:
    """The plugin lists agents in the order of the scene's tree, so a copy's are adjacent."""
    kinds = [(name.rpartition("_")[0], agent.observations, agent.actions) for name, agent in agents.items()]
    size = len(agents) // copies
    if kinds != kinds[:size] * copies:
        cure = "give the number of games in the scene, each with the same agents in the same order"
        raise InputError(f"the game's {len(agents)} agents do not make {copies} copies: {cure}")
    return list(agents)[:size]


def _in_game_order(keys: list[str]) -> list[str]:
    """The keys of a reply, as the list of actions goes. JSON writers that sort put agent_10 before agent_2."""
    numbered = len({key.rstrip("0123456789") for key in keys}) == 1
    return sorted(keys, key=lambda key: (len(key), key)) if numbered else keys
