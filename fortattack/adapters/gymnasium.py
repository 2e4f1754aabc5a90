"""Games in Gymnasium's registry that have a tuple with a part for each agent. See docs/benchmark-games.md."""

import inspect
from dataclasses import replace
from enum import Enum
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from fortattack.adapters.extras import imported
from fortattack.envs.pettingzoo.tuples import TupleGame, has_tuples
from fortattack.utils.errors import InputError

__all__ = ["parallel_env"]

_PACKAGES = {"Foraging": "lbforaging", "rware": "rware"}  # by how their ids begin. They draw only on a display


def parallel_env(id: str, truncate: bool = True, **arguments: Any) -> TupleGame:
    """`id` and `arguments` are for `gymnasium.make`, so package:ID imports the package that registers the game.

    With `truncate`, the time limit of Foraging and RWARE is a truncation.
    """
    _checked_like(True, "truncate", truncate)
    name = str(id).rpartition(":")[2]
    if package := _PACKAGES.get(name.partition("-")[0]):
        imported(package, name, "foraging")
        if arguments.get("render_mode") == "rgb_array":
            raise InputError(f"{name} cannot draw without a display")
    try:
        game, arguments = _amended(gymnasium.spec(name), arguments) if package else (str(id), arguments)
        env = gymnasium.make(game, disable_env_checker=True, **arguments)  # the checker expects one reward
    except gymnasium.error.Error as error:
        raise InputError(f"Gymnasium cannot make {id}: {error}") from None
    if not has_tuples(env):
        raise InputError(f"{id} is not a game of several agents: both its spaces must be a Tuple with a part for each")
    return TupleGame(_TruncateAtTimeLimit(env, package) if package and truncate else env)


class _TruncateAtTimeLimit(gymnasium.Wrapper):
    """Both packages call their time limit a termination. Agents see no clock, so their last view still has a value."""

    def __init__(self, env: gymnasium.Env, package: str) -> None:
        super().__init__(env)
        self._package = package

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, rewards, terminated, truncated, info = self.env.step(action)
        if terminated and self._is_out_of_time():
            terminated, truncated = False, True
        return obs, rewards, terminated, truncated, info

    def _is_out_of_time(self) -> bool:
        game: Any = self.unwrapped
        if self._package == "lbforaging":
            return bool(game.field.any())  # its only other end is that no food is left
        return bool(game.max_steps) and game._cur_steps >= game.max_steps


def _amended(spec: EnvSpec, arguments: dict[str, Any]) -> tuple[EnvSpec, dict[str, Any]]:
    """The spec with the game's own arguments, and the rest. `make` would swallow `max_episode_steps`."""
    parameters = inspect.signature(load_env_creator(str(spec.entry_point))).parameters
    usual = {name: parameter.default for name, parameter in parameters.items()} | spec.kwargs
    own = {name: _checked_like(usual[name], name, value) for name, value in arguments.items() if name in usual}
    return replace(spec, kwargs=spec.kwargs | own), {name: arguments[name] for name in arguments.keys() - own}


def _checked_like(usual: Any, name: str, value: Any) -> Any:
    """The games check no types. RWARE would pay nothing for reward_type=0, and any word would turn a switch on."""
    if isinstance(usual, bool) and value not in (True, False):
        raise InputError(f"{name} cannot be {value!r}: expected true or false")
    if not isinstance(usual, Enum):
        return value
    for member in type(usual):
        if value in (member, member.value) or str(value).upper() == member.name:
            return member
    raise InputError(f"{name} cannot be {value!r}: choose from {', '.join(type(usual).__members__).lower()}")
