"""What one team saw and did for T steps of B games, in arrays allocated once."""

import copy
import functools

import numpy as np

from fortattack.envs.arena import Observation, TeamStep, movers
from fortattack.envs.spaces import Actions
from fortattack.utils.arrays import team_sum
from master.rollout.collector import Move


class Rollout:
    """One team's observations, actions and rewards [T, B, ...]. Of each observation it keeps the keys of `first`."""

    def __init__(self, num_steps: int, first: Observation, actions: Actions) -> None:
        shape = (num_steps, *first["alive"].shape)  # [T, B, N]
        self.observations = {key: np.zeros((num_steps, *array.shape), array.dtype) for key, array in first.items()}
        self.seats = np.zeros(shape, np.int16)  # who played each slot, as an index into the team's roster
        self.actions = np.zeros((*shape, *actions.shape), actions.dtype)
        self.log_prob = np.zeros(shape, np.float32)
        self.values = np.zeros((*shape, 2), np.float32)  # the agent's own return, and its team's score
        self.next_values = np.zeros((*shape, 2), np.float32)  # of the state that each step led to
        self.reward = np.zeros(shape, np.float32)
        self.terminated = np.zeros(shape, bool)
        self.truncated = np.zeros(shape, bool)
        self.alive_after = np.zeros(shape, bool)  # at the next step, which may be in a new life or episode
        self.waits = np.zeros(shape, bool)  # lives on, but is out of turn at the next step
        self.done = np.zeros(shape[:2], bool)
        self.score = np.zeros(shape[:2], np.float32)
        self.first_memory = np.zeros((*shape[1:], 0), np.float32)  # [B, N, width], before the first step
        self.memory = np.zeros((*shape, 0), np.float32)  # [T, B, N, width], after each step
        self.extras: dict[str, np.ndarray] = {}  # [T, B, ...]: what its learner has asked to find in every batch
        self.final_obs: dict[int, Observation] = {}  # by step: what it ended in, if the next step does not show that

    @property
    def alive(self) -> np.ndarray:
        """[T, B, N], before each step: an agent's last move is one that it made."""
        return self.observations["alive"]

    @property
    def takes_turns(self) -> bool:
        return "waiting" in self.observations

    @property
    def acting(self) -> np.ndarray:
        """bool [T, B, N]: who made a move at each step. That is the living, less those out of turn."""
        return movers(self.observations)

    @property
    def remembers(self) -> np.ndarray:
        """bool [T, B, N]: whether an agent comes to a step with its memory."""
        ended = self.terminated | self.truncated | self.done[..., None]
        return np.concatenate([np.ones_like(ended[:1]), ~ended[:-1]])

    def played_by(self, seats: list[int]) -> np.ndarray:
        """bool [T, B, N]"""
        return functools.reduce(np.logical_or, (self.seats == seat for seat in seats))

    def following(self, memory_size: int = 0) -> Observation:
        """[T, B, ...]: what each step led to. After a termination, that may be the next episode's start."""
        shifted = {key: np.roll(array, -1, axis=0) for key, array in self.observations.items()}
        for step, seen in self.final_obs.items():
            for key, array in shifted.items():
                array[step] = seen[key]
        if memory_size:
            shifted["memory"] = self.memory[..., :memory_size] * ~self.terminated[..., None]
        return shifted

    def batch(self, moves: np.ndarray, memory_size: int = 0, **more: np.ndarray) -> dict[str, np.ndarray]:
        """The steps that hold any of `moves` (bool [T, B, N]), as a network takes them: [S, N, ...].

        The keys are the observation's, "actions", "weight" (1 for those moves, else 0) and those of `more`, which
        are [T, B, N, ...]. For a network with memory it holds sequences [S, T, N, ...], and their first "memory".
        """
        arrays = self.observations | self.extras | {"actions": self.actions, "weight": moves.astype(np.float32)} | more
        if not memory_size:
            steps = np.flatnonzero(team_sum(moves))
            return {
                key: array.reshape(self.done.size, *array.shape[2:]).take(steps, 0) for key, array in arrays.items()
            }
        games, arrays = np.flatnonzero(moves.any(axis=(0, 2))), arrays | {"remembers": self.remembers}
        sequences = {key: np.ascontiguousarray(array.swapaxes(0, 1)[games]) for key, array in arrays.items()}
        return sequences | {"memory": self.first_memory[games, :, :memory_size]}

    def part(self, games: slice) -> "Rollout":
        """A view, through which to `store` the steps of these games."""
        part = copy.copy(self)
        for name, array in vars(self).items():
            if isinstance(array, np.ndarray) and name != "first_memory":
                setattr(part, name, array[:, games])
        part.observations = {key: array[:, games] for key, array in self.observations.items()}
        return part

    def begin(self, memory: np.ndarray) -> None:
        self.first_memory, self.final_obs = memory.copy(), {}
        if self.memory.shape[1:] != memory.shape:
            self.memory = np.zeros((len(self.done), *memory.shape), np.float32)

    def store(self, step: int, move: Move, result: TeamStep, done: np.ndarray) -> None:
        for key, array in self.observations.items():
            array[step] = move.seen[key]
        self.seats[step], self.actions[step] = move.seats, move.actions
        self.log_prob[step], self.values[step], self.memory[step] = move.log_prob, move.values, move.memory
        self.reward[step], self.terminated[step] = result.reward, result.terminated
        self.truncated[step], self.done[step], self.score[step] = result.truncated, done, result.score

    def store_final(self, step: int, move: Move) -> None:
        """Keep what a step with a truncation led to, before any reset."""
        self.next_values[step], self.final_obs[step] = move.values, move.seen

    def close(self, last: Move) -> None:
        """Fill in what each step led to, given the move that would follow the last."""
        self.alive_after[:-1], self.alive_after[-1] = self.alive[1:], last.seen["alive"]
        self.terminated |= self.alive & ~self.alive_after & ~self.truncated  # a game may leave a death unmarked
        if self.takes_turns:
            self.waits[:-1], self.waits[-1] = self.observations["waiting"][1:], last.seen["waiting"]
            self.waits &= self.alive & ~(self.terminated | self.truncated)
        self.final_obs.setdefault(len(self.values) - 1, last.seen)
        final = self.next_values[truncated := np.unravel_index(np.flatnonzero(self.truncated), self.truncated.shape)]
        self.next_values[:-1], self.next_values[-1] = self.values[1:], last.values
        self.next_values[truncated] = final  # from `store_final`
