"""A training reward for VMAS's football, whose own pays too seldom for random play to find the way to a goal."""

import numpy as np


def chase(team: str, obs: dict[str, np.ndarray], reward: np.ndarray, next_obs: dict[str, np.ndarray]) -> np.ndarray:
    """The game's reward, and each player's own for getting behind the ball and staying there."""
    before, after = _distance(obs["own"]), _distance(next_obs["own"])
    return reward + 10 * (before - after) - 0.3 * after.clip(max=0.5)


def _distance(seen: np.ndarray) -> np.ndarray:
    """[B, N]: to the spot from which a player would push the ball at the goal."""
    from_ball, ball_from_goal = seen[..., 2] + 1j * seen[..., 3], seen[..., 6] + 1j * seen[..., 7]
    return abs(from_ball - 0.05 * ball_from_goal / (abs(ball_from_goal) + 1e-6))
