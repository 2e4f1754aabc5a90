"""Value decomposition (Sunehag and others, 2018), trained as in PQN (Gallici and others, 2025).

A team's Q is the sum of its agents'. It learns from the λ-returns of the last rollout alone, with no replay and no
target network.
"""

import copy
from typing import Any

import numpy as np
from msgspec.structs import replace
from torch import Tensor

from fortattack.envs.arena import movers
from master.config.defaults import default_learner
from master.config.settings import LearnerSettings
from master.learner.backlog import Rows, settled_batch
from master.learner.base import Terms
from master.learner.returns import return_streams
from master.learner.values import ValueLearner, best_actions, check_discrete, epsilon_at, q_values, rewards_with_wins
from master.players.policy import NetworkPolicy
from master.rollout.buffer import Rollout
from models.network import Inputs, Output
from models.plugins.interface import checked


class VDN(ValueLearner):
    """The team's reward is the mean of its agents', and its return goes on for as long as any of them does."""

    algo = "vdn"
    greedy_epsilon: float

    def __init__(self, policy: NetworkPolicy, settings: LearnerSettings | None = None, seed: Any = 0) -> None:
        check_discrete(policy, self.algo)
        super().__init__(policy, settings or default_learner(self.algo), seed)
        self.greedy_epsilon = 1.0
        self._rows: Rows = {}

    def mix(self, q: Tensor, batch: Inputs) -> Tensor:
        """The team's Q [S] from its agents' [S, N], which are 0 for those who made no move.

        Override it to mix in another way. It must rise with each agent's Q, as each chooses its action alone.
        """
        return q.sum(-1)

    def loss(self, batch: Inputs) -> Terms:
        team_q = self._team_q(self.policy.network(batch), batch["actions"], batch)
        error = 0.5 * (team_q - self.from_reward(batch["returns"][:, 0])).square()
        return error, {"value_loss": error, "q": self.to_reward(team_q)}

    def wrap_horizon(self, rollout: Rollout, played: np.ndarray) -> None:
        # G = r + γ ((1 − λ) max Q' + λ G') is an actor-critic's λ-return, with max Q for the value of a state.
        best = np.broadcast_to(self._best_next_q(rollout, played)[..., None, None], rollout.values.shape)
        rollout = copy.copy(rollout)
        rollout.values, rollout.next_values = np.roll(best, 1, axis=0), best
        rollout.reward = rewards_with_wins(rollout, self.settings, winners=played)
        # Random moves say little about the best ones. So λ shrinks with ε, to one-step Q-learning at ε = 1.
        trace = self.settings.gae_lambda * (1 - self.greedy_epsilon)
        settings = replace(self.settings, gae_lambda=trace, shared_return=True, team_reward=0.0)

        self.backlog.notice_late_pay(rollout, played)
        streams = return_streams(rollout, played, settings, self.backlog.pays_dead)
        rows = settled_batch(self.backlog, rollout, played, streams, settings, self.policy.memory_size)
        self._rows = rows | {"returns": np.ascontiguousarray(rows["targets"][..., 0])}

    def update(self, progress: float) -> dict[str, float]:
        self.track(self._rows, self.policy.to_device({"returns": self._rows["returns"]})["returns"])
        batch, lr = self.as_inputs(self._rows), self.settings.lr * self.settings.lr_share(progress)
        for rows in self.minibatches(batch):
            self.descend(self.loss, batch, rows, lr)
        self.greedy_epsilon = epsilon_at(progress, self.settings)
        return self.report() | {"epsilon": self.greedy_epsilon, "lr": lr}

    def _team_q(self, output: Output, actions: Tensor, batch: Inputs) -> Tensor:
        """[S]. An agent's Q is a share of its network's output, so a larger team's sum is no noisier."""
        q = q_values(self.policy, output, actions) * batch["weight"] / actions.shape[1]
        team_q = self.mix(q, batch)
        if team_q.shape != q.shape[:1]:
            checked(team_q, q.shape[:1], f"for q of shape {list(q.shape)}, {type(self).__name__}'s mix")
        return team_q

    def _best_next_q(self, rollout: Rollout, played: np.ndarray) -> np.ndarray:
        """[T, B]: the team's highest Q after each step, in units of reward."""
        obs = rollout.following(self.policy.memory_size)
        moving, living = movers(obs) & played, obs["alive"] & played
        # A turn-based game may be cut short on another team's turn. One agent's Q then stands for the team's.
        moving |= living & (living.cumsum(-1) == 1) & ~moving.any(-1, keepdims=True)
        steps = {key: array.reshape(rollout.done.size, *array.shape[2:]) for key, array in obs.items()}
        batch = self.as_inputs(steps | {"weight": moving.reshape(rollout.done.size, -1).astype(np.float32)})
        if "memory" in batch:  # each step is a sequence of its own
            batch = {key: tensor if key == "memory" else tensor[:, None] for key, tensor in batch.items()}

        def best_q(part: Inputs) -> Tensor:
            output = self.policy.network(part)
            return self.to_reward(self._team_q(output, best_actions(self.policy, output, part), part))

        return self.evaluate(best_q, batch).cpu().numpy().reshape(rollout.done.shape)
