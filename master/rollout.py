"""What one team saw and did for T steps of B games, in arrays allocated once."""

import numpy as np

from fortattack.arena import Observation, TeamStep
from master.collector import Turn


class Rollout:
    def __init__(self, num_steps: int, first: Observation) -> None:
        shape = (num_steps, *first["alive"].shape)  # [T, B, N]
        self.observations = {key: np.zeros((num_steps, *array.shape), array.dtype) for key, array in first.items()}
        self.seats = np.zeros(shape, np.int16)  # who played each slot, as an index into the team's roster
        self.actions = np.zeros(shape, np.int64)
        self.log_prob = np.zeros(shape, np.float32)
        self.values = np.zeros((*shape, 2), np.float32)  # the agent's own return, and its team's score
        self.next_values = np.zeros((*shape, 2), np.float32)  # of the state that each step led to
        self.reward = np.zeros(shape, np.float32)
        self.terminated = np.zeros(shape, bool)
        self.truncated = np.zeros(shape, bool)
        self.done = np.zeros(shape[:2], bool)
        self.score = np.zeros(shape[:2], np.float32)

    @property
    def alive(self) -> np.ndarray:
        """[T, B, N], before each step: an agent's last move is one that it made."""
        return self.observations["alive"]

    def store(self, step: int, turn: Turn, result: TeamStep, done: np.ndarray) -> None:
        for key, array in turn.seen.items():
            self.observations[key][step] = array
        self.seats[step], self.actions[step] = turn.seats, turn.actions
        self.log_prob[step], self.values[step] = turn.log_prob, turn.values
        self.reward[step], self.terminated[step] = result.reward, result.terminated
        self.truncated[step], self.done[step], self.score[step] = result.truncated, done, result.score

    def close(self, last_values: np.ndarray) -> None:
        """Fill `next_values`, given the values [B, N, 2] after the last step. Truncated steps have theirs already."""
        following = np.concatenate([self.values[1:], last_values[None]])
        np.copyto(self.next_values, following, where=~self.truncated[..., None])
