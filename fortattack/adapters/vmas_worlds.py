"""Keeps the games of a VMAS scenario independent. Some scenarios draw one goal, or one layout, for a whole batch."""

import pickle
from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Any

import numpy as np

from fortattack.adapters.extras import imported

MakeEnv = Callable[[int], Any]  # from a number of games to a VMAS environment
_PROBE_GAMES = 23  # a prime that is no size of anything else, so a draw for each game shows by its size
_PROBE_SEEDS = range(3)


class Sharing(Enum):
    """What the games of one batch share."""

    NOTHING = auto()
    A_JOINT_RESET = auto()  # games that are reset together share a draw, so each must be reset by itself
    THE_WORLD = auto()  # a draw is kept outside the batch's tensors, so each game needs a world of its own


def find_sharing(make: MakeEnv) -> Sharing:
    """Try the scenario, in small batches of its own."""
    if _lone_reset_disturbs_others(make):
        return Sharing.THE_WORLD
    if not _joint_reset_shares_a_draw(make):
        return Sharing.NOTHING
    return Sharing.THE_WORLD if _lone_reset_skips_a_draw(make) else Sharing.A_JOINT_RESET


class SeparateWorlds:
    """Environments of one game each, with the methods of one VMAS environment that the adapter calls."""

    def __init__(self, make: MakeEnv, num_games: int) -> None:
        self.envs = [make(1) for _ in range(num_games)]

    def seed(self, seed: int) -> None:
        self.envs[0].seed(seed)  # all environments draw from one generator

    def reset_at(self, game: int, return_observations: bool) -> None:
        self.envs[game].reset(return_observations=return_observations)

    def step(self, actions: list[np.ndarray]) -> Any:
        return _joined([env.step([each[[game]] for each in actions]) for game, env in enumerate(self.envs)])

    def get_from_scenario(self, *wanted: bool) -> Any:
        return _joined([env.get_from_scenario(*wanted) for env in self.envs])


def _joined(results: list[Any]) -> Any:
    """Concatenate the tensors of results that are nested alike."""
    if isinstance(first := results[0], dict):
        return {key: _joined([each[key] for each in results]) for key in first}
    if isinstance(first, list | tuple):
        return [_joined(list(parts)) for parts in zip(*results, strict=True)]
    return _torch().cat(results)


def _lone_reset_skips_a_draw(make: MakeEnv) -> bool:
    """In a batch of one, resetting that game should use the same random numbers as resetting all."""
    env = make(1)
    env.seed(0)
    env.reset(return_observations=False)
    after_joint_reset = _generators(env)
    env.seed(0)
    env.reset_at(0, return_observations=False)
    return _generators(env) != after_joint_reset


def _lone_reset_disturbs_others(make: MakeEnv) -> bool:
    """Whether the first game's next step depends on the luck with which the second was reset."""
    views = []
    for seed in _PROBE_SEEDS:
        env = make(2)
        env.seed(seed)
        env.reset_at(1, return_observations=False)
        env.seed(0)
        obs = env.step(env.get_random_actions())[0]
        views.append(flatten(dict(enumerate(obs)))[0])
    return not np.allclose(views, views[0], atol=1e-5, equal_nan=True)


def _joint_reset_shares_a_draw(make: MakeEnv) -> bool:
    """Whether resetting all games draws anything but tensors with a part for each game."""
    torch, env = _torch(), make(_PROBE_GAMES)
    sizes = []

    class DrawWatcher(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined]
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            before = torch.get_rng_state()
            result = function(*args, **(kwargs or {}))
            if isinstance(result, torch.Tensor) and not torch.equal(before, torch.get_rng_state()):
                sizes.append(result.numel())
            return result

    _, *others_before = _generators(env)
    with DrawWatcher():
        env.reset(return_observations=False)
    _, *others_after = _generators(env)
    return others_after != others_before or any(size % _PROBE_GAMES for size in sizes)


def flatten(seen: Any) -> np.ndarray:
    """[B, size] from a tensor, or from nested dicts of them."""
    if isinstance(seen, Mapping):
        return np.hstack([flatten(part) for part in seen.values()])
    return seen.numpy().reshape(len(seen), -1)


def _generators(env: Any) -> list[bytes]:
    """The states of the torch, NumPy and Python generators that VMAS swaps in while it runs."""
    of_torch, *others = env.vmas_random_state
    return [of_torch.numpy().tobytes(), *map(pickle.dumps, others)]


def _torch() -> Any:
    """VMAS brings it. Nothing else in this package needs it."""
    return imported("torch", "VMAS", "vmas")
