"""Double DQN (van Hasselt and others, 2016) with a duelling head, n-step returns and prioritised replay."""

import copy
from typing import Any

import torch
from torch import Tensor

from master.config.defaults import default_learner
from master.config.settings import LearnerSettings
from master.learner.base import Terms
from master.learner.replaying import ReplayLearner
from master.learner.values import best_actions, check_discrete, epsilon_at, q_values
from master.players.policy import NetworkPolicy
from models.network import Inputs


class DQN(ReplayLearner):
    """Each agent learns Q for itself."""

    algo = "dqn"
    greedy_epsilon: float
    _saved_apart = ("target",)

    def __init__(self, policy: NetworkPolicy, settings: LearnerSettings | None = None, seed: Any = 0) -> None:
        check_discrete(policy, self.algo)
        super().__init__(policy, settings or default_learner(self.algo), seed)
        policy.trained_values = True, False
        self.greedy_epsilon = 1.0
        self.target = copy.deepcopy(policy.network).requires_grad_(False)

    def next_value(self, obs: Inputs) -> Tensor:
        """The live network chooses the action and the target network values it, so their errors do not add up."""
        best = best_actions(self.policy, self.policy.network(obs), obs)
        return q_values(self.policy, self.target(obs), best)

    def loss(self, batch: Inputs, target: Tensor) -> Terms:
        q = q_values(self.policy, self.policy.network(batch), batch["actions"])
        huber = torch.nn.functional.huber_loss(q, target, reduction="none")
        return huber, {"value_loss": huber, "q": self.to_reward(q), "error": (q - target).abs()}

    def update_targets(self) -> None:
        if self.steps % self.settings.target_interval == 0:
            self.target.load_state_dict(self.policy.network.state_dict())

    def update(self, progress: float) -> dict[str, float]:
        report = super().update(progress)
        self.greedy_epsilon = epsilon_at(progress, self.settings)
        return report | {"epsilon": self.greedy_epsilon}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"target": dict(self.target.state_dict())}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.target.load_state_dict(state["target"])
