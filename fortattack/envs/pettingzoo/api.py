"""Checks that a game follows PettingZoo's API. Each names the older or foreign form that it finds, and the cure."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from fortattack.utils.errors import InputError

Table = Mapping[Any, Any]  # by agent
_OLD = "as in the older API"


def check_methods(env: Any, name: str) -> None:
    """`name` is that of the factory which made `env`."""
    made = f"{name} made a {type(env).__name__}"
    for method in ("reset", "step", "observation_space", "action_space"):
        if callable(found := getattr(env, method, None)):
            continue
        if method.endswith("space") and (found is not None or hasattr(env, f"{method}s")):
            form = f"{method}s is a table, {_OLD}" if found is None else f"{method} is one space, as in Gym and RLlib"
            raise InputError(f"{made} whose {form}: give it PettingZoo's method {method}(agent)")
        raise InputError(f"{made} with no {method}(): expected a PettingZoo ParallelEnv or AECEnv")


def check_turn_based(env: Any) -> None:
    """After its reset."""
    if hasattr(env, "terminations") and hasattr(env, "truncations"):
        missing = [name for name in ("agents", "agent_selection", "rewards", "infos") if not hasattr(env, name)]
        if missing:
            raise InputError(f"the turn-based game has no {missing[0]} after reset: set it there")
    else:
        form = f"has dones, {_OLD}" if hasattr(env, "dones") else "does not say who has ended"
        raise InputError(f"the turn-based game {form}: have reset and step keep the dicts terminations and truncations")


def reset(env: Any, **keywords: Any) -> tuple[Table, Table]:
    """The first observations and infos. Wrappers pass keywords on, so only a call shows which the game takes."""
    try:
        result = env.reset(**keywords)
    except TypeError as error:
        if found := re.search(r"reset\(\) got an unexpected keyword argument '(seed|options)'", str(error)):
            cure = "declare it as reset(self, seed=None, options=None)"
            raise InputError(f"the game's reset takes no {found[1]}, {_OLD}: {cure}") from None
        raise
    if isinstance(result, Mapping):
        raise InputError(f"the game's reset returns only observations, {_OLD}: return (observations, infos)")
    _check_tables(result, "reset", "observations", "infos")
    if not hasattr(env, "agents"):
        raise InputError("the game has no env.agents after reset: list there the agents that are playing")
    return result


def check_step(result: Any) -> None:
    if isinstance(result, tuple | list) and len(result) == 4:
        cure = "return (observations, rewards, terminations, truncations, infos)"
        raise InputError(f"the game's step returns 4 values with dones, {_OLD}: {cure}")
    _check_tables(result, "step", "observations", "rewards", "terminations", "truncations", "infos")


def render(env: Any) -> Any:
    """The game's picture, or None if it has none."""
    try:
        return env.render() if hasattr(env, "render") else None
    except NotImplementedError:
        return None
    except TypeError as error:
        if re.search(r"render\(\) missing .* 'mode'", str(error)):
            cure = "take render_mode in the constructor, and no argument in render"
            raise InputError(f"the game's render needs a mode, {_OLD}: {cure}") from None
        raise


def reward_of(agent: Any, reward: Any) -> float:
    if type(reward) in (int, float):
        return reward
    array = np.asarray(reward)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise InputError(f"the reward of {agent} cannot be {reward!r}: expected one number")
    return float(array.item())


def unsupported(space: Any, agent: str, role: str, supported: str) -> InputError:
    """The refusal of an agent's "observation" or "action" space."""
    kind = type(space)
    if any(base.__module__.startswith("gym.") for base in kind.__mro__):
        form = f"the {role} space of {agent} is a {kind.__name__} of the old gym.spaces"
        return InputError(f"{form}: import it from gymnasium.spaces instead")
    # A space's own text is long, and may have several lines.
    details = f" of {space.dtype} {list(space.shape)}" if kind.__name__ == "Box" else ""
    return InputError(f"{agent} has an unsupported {role} space, {kind.__name__}{details}: use {supported}")


def _check_tables(result: Any, method: str, *names: str) -> None:
    expected = f"the game's {method} must return {len(names)} dicts by agent"
    if not isinstance(result, tuple | list) or len(result) != len(names):
        raise InputError(f"{expected}: {', '.join(names)}")
    for name, table in zip(names, result, strict=True):
        if isinstance(table, bool | int | float | np.generic):
            cure = "give dict.fromkeys(agents, value), for the agents that acted"
            raise InputError(f"{expected}, but gave its {name} as one value for all, {table}: {cure}")
        if not isinstance(table, Mapping):
            raise InputError(f"{expected}, but gave its {name} as a {type(table).__name__}: key them by agent")
