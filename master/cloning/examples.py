"""From a team's recorded episodes to minibatches."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike

from fortattack.envs.arena import movers
from master.cloning.demonstrations import Demonstrations
from master.learner.optimiser import as_steps
from master.players.policy import NetworkPolicy
from models.network import Inputs

_STEPS_AT_ONCE = 1024  # in a pass with no gradient


@dataclass(frozen=True)
class Steps:
    """E episodes end to end, S steps in all. Beside what the team saw, `arrays` [S, N, ...] holds its `actions`,
    whether an agent `remembers` the step before, and the critic's `targets`: its own return, and its team's score.
    `weight` is true for the moves that are learnt from.
    """

    arrays: dict[str, np.ndarray]
    lengths: np.ndarray  # [E]

    @classmethod
    def of(cls, recordings: Sequence[Demonstrations], team: str, gamma: float) -> "Steps":
        lengths, records = np.concatenate([r.lengths for r in recordings]), [r.teams[team] for r in recordings]

        def joined(name: str) -> np.ndarray:
            parts = [record.arrays()[name] for record in records]
            return parts[0] if len(parts) == 1 else np.concatenate(parts)

        seen = {key: joined(f"seen/{key}") for key in records[0].seen}
        terminated, cut = joined("terminated"), joined("truncated").copy()
        cut[lengths.cumsum() - 1] = True
        waits = np.roll(seen["alive"] & ~movers(seen), -1, axis=0) & ~cut  # a move and the wait after it are one step
        own = discounted_returns(joined("reward"), movers(seen), terminated, cut, lengths, np.where(waits, 1, gamma))
        score = np.broadcast_to(np.repeat(joined("score"), lengths)[:, None], own.shape)
        remembers, targets = ~np.roll(terminated | cut, 1, axis=0), np.stack([own, score], axis=-1)
        imitated = np.concatenate([np.tile(record.header.imitated, (len(record.actions), 1)) for record in records])
        extras = {"actions": joined("actions"), "remembers": remembers, "targets": targets}
        return cls(seen | extras | {"weight": movers(seen) & imitated}, lengths)


def discounted_returns(
    reward: np.ndarray,
    alive: np.ndarray,
    terminated: np.ndarray,
    cut: np.ndarray,
    lengths: np.ndarray,
    gamma: ArrayLike,
) -> np.ndarray:
    """Returns [S, N] from arrays of that shape. Every episode's last step must be `terminated` or `cut`.

    PPO looks past a cut, so these do too. What would have followed is valued as the mean of all the returns.
    """
    discount = np.asarray(gamma, np.float32) * ~terminated
    returns, unseen, decay = reward.astype(np.float64), discount * cut, discount * ~cut
    ends = lengths.cumsum() - 1
    for back in range(1, lengths.max()):
        step = ends[lengths > back] - back
        returns[step] += decay[step] * returns[step + 1]
        unseen[step] += decay[step] * unseen[step + 1]
    known = (1 - unseen[alive]).sum()  # the mean solves: mean = (returns + unseen × mean).mean()
    return (returns + unseen * (returns[alive].sum() / known if known else 0)).astype(np.float32)


class Examples:
    """Some of the episodes, as single steps or, for a policy with memory, as sequences of up to `length` steps.

    A sequence starts from the memory that the one before it left, as of the last time that `recall` ran.
    """

    def __init__(self, steps: Steps, episodes: np.ndarray, policy: NetworkPolicy, length: int) -> None:
        self._arrays, self._policy, ends = steps.arrays, policy, steps.lengths.cumsum()[episodes]
        lengths = steps.lengths[episodes]
        self._length = min(length, lengths.max()) if policy.memory_size else 1
        counts = -(-lengths // self._length)
        # For each sequence: its place in its episode, its first step, and where that episode ends.
        self._place = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        self._first, self._end = np.repeat(ends - lengths, counts) + self._place * self._length, np.repeat(ends, counts)
        self._memory = policy.blank_memory(counts.sum(), self._arrays["alive"].shape[1])
        self.num_steps = int(lengths.sum())

    def minibatches(self, size: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Every sequence once, at random, in groups of about `size` steps."""
        return self._grouped(rng.permutation(len(self._first)), size)

    def __iter__(self) -> Iterator[Inputs]:
        return map(self.batch, self._grouped(np.arange(len(self._first)), _STEPS_AT_ONCE))

    def batch(self, sequences: np.ndarray) -> Inputs:
        """[sequences, N, ...]; or with memory [sequences, length, N, ...], with zeros past an episode's end."""
        first, end = self._first[sequences], self._end[sequences, None]
        if not self._policy.memory_size:
            return self._policy.to_device({key: array.take(first, 0) for key, array in self._arrays.items()})
        steps = first[:, None] + np.arange(min(self._length, (end[:, 0] - first).max()))
        batch = {key: array.take(np.minimum(steps, end - 1), 0) for key, array in self._arrays.items()}
        for array in batch.values():
            array[steps >= end] = 0
        return self._policy.to_device(batch | {"memory": self._memory[sequences]})

    @torch.no_grad()
    def recall(self) -> None:
        """Replay the episodes with the weights of now, to learn what each sequence starts from."""
        for place in range(1, self._place.max() + 1 if self._policy.memory_size else 0):
            for sequences in self._grouped(np.flatnonzero(self._place == place), _STEPS_AT_ONCE):
                memory = self._policy.network(as_steps(self.batch(sequences - 1))).memory
                assert memory is not None
                self._memory[sequences] = memory.cpu().numpy()

    def _grouped(self, sequences: np.ndarray, steps: int) -> list[np.ndarray]:
        groups = math.ceil(len(sequences) * self.num_steps / (len(self._first) * steps))
        return np.array_split(sequences, min(groups, len(sequences)))
