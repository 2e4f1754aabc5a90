"""What the messages of a Godot RL game mean. Nothing here trusts the game: whatever does not fit is `Nonsense`."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import numpy as np
from gymnasium import spaces
from msgspec import Meta, Struct

from fortattack.errors import InputError
from fortattack.outside.teams import form_teams

Reply = TypeVar("Reply", bound=Struct)
Size = Annotated[int, Meta(ge=1)]
Name = Annotated[str, Meta(pattern=r"^[^\x00-\x1f\x7f-\x9f\u2028\u2029]{1,100}\Z")]


class Nonsense(Exception):
    """The message completes "the game sent ..."."""


class Sensor(Struct):
    space: Literal["box", "discrete"]
    size: Size | Annotated[list[Size], Meta(min_length=1, max_length=8)]

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size,) if isinstance(self.size, int) else tuple(self.size)


class Head(Struct):
    action_type: Literal["discrete", "continuous"]
    size: Size


Sensors = Annotated[dict[Name, Sensor], Meta(min_length=1)]
Heads = Annotated[dict[Name, Head], Meta(min_length=1)]


class EnvInfo(Struct, tag="env_info"):
    n_agents: Annotated[int, Meta(ge=1, le=4096)]
    observation_space: Sensors | list[Sensors]  # one for all agents, or one for each
    action_space: Heads | list[Heads]
    agent_policy_names: list[Name] = []


class Reset(Struct, tag="reset"):
    obs: list[Any] | dict[str, Any]
    info: list[dict[str, Any]] | dict[str, dict[str, Any]] = []


class Step(Reset, tag="step", kw_only=True):
    reward: list[float] | dict[str, float]
    done: list[bool] | dict[str, bool]


class Call(Struct):
    returns: Any


@dataclass(frozen=True)
class Agent:
    index: int  # in the game's lists
    observations: spaces.Dict
    actions: spaces.Dict


class Cast:
    """A game's agents, from its `env_info`. Replies list their values, or in B-ACE key them by the game's own names."""

    def __init__(self, env_info: bytes, most_numbers: int) -> None:
        self.agents = _agents(parse(env_info, EnvInfo), most_numbers)
        self._keys: list[str] = []  # those names, by index

    def rows(self, actions: Mapping[str, Any], living: list[str]) -> list[dict[str, Any]]:
        """The list of an `action` message."""
        given = {name: _action(name, actions.get(name), self.agents[name].actions) for name in living}
        return [given.get(name) or _zeros(agent.actions) for name, agent in self.agents.items()]

    def read_reset(self, body: bytes) -> tuple[dict, dict]:
        return self._seen(parse(body, Reset), list(self.agents))

    def read_step(self, body: bytes, living: list[str]) -> tuple[dict, dict, dict, dict]:
        """The observations, rewards, ends and infos of the `living`."""
        reply = parse(body, Step)
        observations, infos = self._seen(reply, living)
        rewards = self._by_agent(reply.reward, "reward", living)
        if not all(abs(reward) < 1e38 for reward in rewards.values()):
            raise Nonsense("a reward that is NaN or too large for a float32")
        return observations, rewards, self._by_agent(reply.done, "done", living), infos

    def _seen(self, reply: Reset, living: list[str]) -> tuple[dict, dict]:
        given = self._by_agent(reply.obs, "obs", living)
        observations = {name: _observation(name, given[name], self.agents[name].observations) for name in living}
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


def parse(body: bytes, kind: type[Reply]) -> Reply:
    try:
        return msgspec.json.decode(body.decode(), type=kind, strict=False)  # Godot may write 2 as 2.0
    except msgspec.ValidationError as error:
        raise Nonsense(f"a reply that does not fit the protocol: {repr(str(error))[1:-1]:.200}") from None
    except UnicodeDecodeError as error:
        raise Nonsense(f"a reply that is not UTF-8, at byte {error.start}") from None
    except (msgspec.DecodeError, RecursionError) as error:
        at = int(found[1]) if (found := re.search(r"byte (\d+)", str(error))) else 0
        raise Nonsense(f"a reply that is not JSON, near {body[max(at - 30, 0) : at + 30]!r}") from None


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
        team = policy + "s" * (policy.lower() == "player")  # player_0 and player_1 would be taken for rivals
        members[team] = members.get(team, -1) + 1
        agents[f"{team}_{members[team]}"] = Agent(
            index,
            spaces.Dict([(name, _sensor_space(name, sensor)) for name, sensor in sensors.items()]),
            spaces.Dict([(name, _head_space(head)) for name, head in heads.items()]),
        )
    if len(form_teams(list(agents), {})) != len(set(columns[0])):
        raise Nonsense("agent_policy_names that are too alike to name teams: end each in a letter or digit of its own")
    return agents


def _in_game_order(keys: list[str]) -> list[str]:
    """The keys of a reply, as the list of actions goes. JSON writers that sort put agent_10 before agent_2."""
    numbered = len({key.rstrip("0123456789") for key in keys}) == 1
    return sorted(keys, key=lambda key: (len(key), key)) if numbered else keys


def _observation(agent: str, given: Any, space: spaces.Dict) -> dict[str, Any]:
    observation = {}
    for name, part in space.spaces.items():
        if not isinstance(given, Mapping) or name not in given:
            raise Nonsense(f"an observation of {agent} that has no {name!r}")
        try:
            observation[name] = _value(given[name], part)
        except (ValueError, TypeError, OverflowError) as error:
            raise Nonsense(f"an observation of {agent} whose {name!r} does not fit: {error!s:.200}") from None
    return observation


def _value(given: Any, space: Any) -> Any:
    if isinstance(space, spaces.Discrete):
        choice = given[0] if isinstance(given, list) and len(given) == 1 else given
        if not (isinstance(choice, int | float) and 0 <= choice < int(space.n) and choice == int(choice)):
            raise ValueError(f"expected a whole number from 0 to {space.n - 1}")
        return int(choice)
    with np.errstate(over="ignore"):
        array = np.array(bytearray.fromhex(given) if space.dtype == np.uint8 else given, space.dtype, ndmin=1)
    if array.shape not in (space.shape, (math.prod(space.shape),)):
        raise ValueError(f"its shape is {list(array.shape)}, not {list(space.shape)}")
    if not np.isfinite(array).all():
        raise ValueError("it holds null, NaN or infinity")
    return array.reshape(space.shape)


def _action(agent: str, given: Any, space: spaces.Dict) -> dict[str, Any]:
    """Numbers are clipped, as games count on that."""
    row = {}
    for head, part in space.spaces.items():
        try:
            value = _value(np.asarray(given[head]).tolist(), part)
        except (LookupError, ValueError, TypeError, OverflowError):
            raise InputError(f"the action of {agent} must be a dict whose {head!r} is in {part}") from None
        row[head] = value if isinstance(value, int) else value.clip(-1, 1).tolist()
    return row


def _zeros(space: spaces.Dict) -> dict[str, Any]:
    return {head: [0.0] * part.shape[0] if part.shape else 0 for head, part in space.items()}


def _sensor_space(name: str, sensor: Sensor) -> spaces.Space:
    if sensor.space == "discrete":
        return spaces.Discrete(math.prod(sensor.shape))
    if "2d" in name:  # the protocol's mark of a picture, which comes as hexadecimal text
        return spaces.Box(0, 255, sensor.shape, np.uint8)
    return spaces.Box(-np.inf, np.inf, sensor.shape, np.float32)


def _head_space(head: Head) -> spaces.Space:
    return spaces.Discrete(head.size) if head.action_type == "discrete" else spaces.Box(-1, 1, (head.size,), np.float32)
