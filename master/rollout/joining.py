"""Several teams' games as one batch, for a learner that plays for them all.

Smaller teams are filled up with dead agents, and with rows of zeros, which are nobody.
"""

import copy
from collections.abc import Sequence

import numpy as np

from fortattack.envs.arena import Arena, Observation, select_games
from fortattack.utils.errors import InputError
from master.players.policy import Policy
from master.players.symmetry import unlike_spaces
from master.rollout.buffer import Rollout


def joined_rollout(rollouts: Sequence[Rollout]) -> Rollout:
    """K closed rollouts [T, B, ...] as one [T, K × B, ...]."""
    if len(rollouts) == 1:
        return rollouts[0]
    whole = copy.copy(rollouts[0])
    for name in (name for name, value in vars(rollouts[0]).items() if isinstance(value, np.ndarray)):
        setattr(whole, name, joined([getattr(each, name) for each in rollouts], axis=int(name != "first_memory")))
    whole.observations = _joined_obs([each.observations for each in rollouts], axis=1)
    whole.final_obs = {
        step: _joined_obs([each.final_obs[step] for each in rollouts], axis=0) for step in whole.final_obs
    }
    return whole


def joined(arrays: Sequence[np.ndarray], axis: int) -> np.ndarray:
    """End to end along `axis`, with zeros wherever one is shorter along another."""
    if len(arrays) == 1:
        return arrays[0]
    largest = np.max([array.shape for array in arrays], axis=0)
    gaps = [[(0, gap) for gap in largest - array.shape] for array in arrays]
    padded = [np.pad(array, gap) if np.any(gap) else array for array, gap in zip(arrays, gaps, strict=True)]
    return np.concatenate(padded, axis)


def check_joinable(policy: Policy, arena: Arena, teams: Sequence[str]) -> None:
    """Refuse teams that differ in more than size, and a network that would notice being given a larger team."""
    if difference := unlike_spaces(arena, teams):
        raise InputError(f"one learner cannot play for several teams, as {difference}: give each its own")
    if len({arena.team_sizes[team] for team in teams}) == 1:
        return
    policy.adapt(arena.spaces[teams[0]])
    apart = [select_games(arena.observe(team), slice(1)) for team in teams]
    together = _outputs(policy, _joined_obs(apart, axis=0))
    for obs, padded in zip(apart, together, strict=True):
        (alone,), (alive,) = _outputs(policy, obs), obs["alive"]
        if not np.allclose(alone[alive], padded[: len(alive)][alive], rtol=1e-4, atol=1e-5):
            sizes = " and ".join(f"{arena.team_sizes[team]} {team}" for team in teams)
            raise InputError(
                f"one network plays {sizes} only if it ignores rows of zeros: mask them, or equal the sizes"
            )


def _outputs(policy: Policy, obs: Observation) -> np.ndarray:
    insight = policy.explain(obs, policy.blank_memory(*obs["alive"].shape))
    return np.concatenate([part for part in (insight.probs, insight.values) if part is not None], axis=-1)


def _joined_obs(parts: Sequence[Observation], axis: int) -> Observation:
    """A team of one has no rows of teammates, so it gets empty ones."""
    whole = {}
    for key, other in {key: array for part in parts for key, array in part.items()}.items():
        arrays = [part[key] if key in part else np.zeros((*part["alive"].shape, 0, 0), other.dtype) for part in parts]
        whole[key] = joined(arrays, axis)
    return whole
