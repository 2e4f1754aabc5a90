"""Games in Gymnasium's registry that have a tuple with a part for each agent. See docs/benchmark-games.md."""

from typing import Any

import gymnasium

from fortattack.adapters.extras import imported
from fortattack.envs.pettingzoo.tuples import TupleGame, has_tuples
from fortattack.utils.errors import InputError

__all__ = ["parallel_env"]

_PACKAGES = {"Foraging": "lbforaging", "rware": "rware"}  # by how their ids begin. They draw only on a display


def parallel_env(id: str, **arguments: Any) -> TupleGame:
    """`id` and `arguments` are for `gymnasium.make`, so package:ID imports the package that registers the game."""
    name = str(id).rpartition(":")[2]
    if package := _PACKAGES.get(name.partition("-")[0]):
        imported(package, name)
        if arguments.get("render_mode") == "rgb_array":
            raise InputError(f"{name} cannot draw without a display")
    try:
        env = gymnasium.make(str(id), disable_env_checker=True, **arguments)  # the checker expects one reward
    except gymnasium.error.Error as error:
        raise InputError(f"Gymnasium cannot make {id}: {error}") from None
    if not has_tuples(env):
        raise InputError(f"{id} is not a game of several agents: both its spaces must be a Tuple with a part for each")
    return TupleGame(env)
