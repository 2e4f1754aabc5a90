"""From a rollout to what an actor-critic learns from it."""

import numpy as np

from master.config.settings import LearnerSettings
from master.learner.returns import advantages
from master.rollout.buffer import Rollout


def estimate_targets(rollout: Rollout, played: np.ndarray, settings: LearnerSettings) -> tuple[np.ndarray, np.ndarray]:
    """Advantages [T, B, N] and the critic's targets [T, B, N, 2] for the slots in `played` (bool [T, B, N]).

    There are two streams. An agent's own return ends when it dies. The team's score comes at the episode's end
    and is not discounted, so a decoy is credited with the win that its death bought.

    In a turn-based game, a move and the wait after it are one step: the values in between cancel out, and whatever
    the others' moves earn the agent reaches its own in full.
    """
    value, next_value = rollout.values[..., 0], rollout.next_values[..., 0]
    discount, gae_lambda = (
        discounts(rollout, settings.gamma),
        np.maximum(rollout.waits, np.float32(settings.gae_lambda)),
    )
    reward, next_value = np.where(rollout.pending, (np.zeros_like(value), value), (rollout.reward, next_value))
    own = advantages(reward, value, next_value, discount, ~rollout.truncated, gae_lambda)

    team, team_target = (np.broadcast_to(x[..., None], own.shape) for x in _team_stream(rollout, played, settings))
    mixed = (1 - settings.team_reward) * own + settings.team_reward * settings.win_reward * team
    return mixed, np.stack([own + value, team_target], axis=-1)


def discounts(rollout: Rollout, gamma: float) -> np.ndarray:
    """[T, B, N]: 0 at an agent's termination, 1 while it waits for its turn, and otherwise `gamma`."""
    return np.maximum(rollout.waits, np.float32(gamma)) * ~rollout.terminated


def _team_stream(rollout: Rollout, played: np.ndarray, settings: LearnerSettings) -> tuple[np.ndarray, np.ndarray]:
    """Advantages and targets [T, B] for the team's score.

    The team's value is the mean of its living agents' estimates, so it rests on all that they see. With none
    left it is 0, a loss; should the team win after all, the trace still carries that back.
    """

    def consensus(values: np.ndarray, voters: np.ndarray) -> np.ndarray:
        weights = voters.astype(np.float32)
        return np.einsum("tbn,tbn->tb", values[..., 1], weights) / np.maximum(np.einsum("tbn->tb", weights), 1)

    acting = rollout.alive & played
    value, next_value = consensus(rollout.values, acting), consensus(rollout.next_values, acting & ~rollout.terminated)
    discount = (~rollout.done).astype(np.float32)  # a game that is cut short is scored too
    team = advantages(rollout.score * rollout.done, value, next_value, discount, ~rollout.done, settings.gae_lambda)
    return team, team + value
