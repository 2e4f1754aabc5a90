"""An auxiliary loss: fortattack train --algo examples/plugins/opponent_model.py:OpponentModel --algo-args weight=0.1"""

import torch
from torch import Tensor

from master import PPO, LearnerSettings, NetworkPolicy
from models import Output


class OpponentModel(PPO):
    """PPO whose hidden state must also foretell which actions the opponents take at this step.

    `options` is how many actions an opponent has, if that is not as many as our agents have.
    """

    needs_others = True

    def __init__(
        self, policy: NetworkPolicy, settings: LearnerSettings, seed: int, weight: float = 0.1, options: int = 0
    ) -> None:
        super().__init__(policy, settings, seed)
        self.weight = weight
        self.head = torch.nn.Linear(policy.network.architecture.width, options or policy.actions.choices[0])

    def extra_loss(self, batch: dict[str, Tensor], output: Output) -> Tensor:
        """The cross-entropy of each agent's guess, averaged over the opponents who moved."""
        log_probs = self.head(output.hidden).log_softmax(-1)  # [S, N, options]
        actions = batch["their_actions"][:, None].expand(-1, log_probs.shape[1], -1)  # [S, N, M]
        moved = batch["their_moves"][:, None]  # [S, 1, M]
        surprise = -(log_probs.gather(-1, actions) * moved).sum(-1) / moved.sum(-1).clamp(min=1)
        return self.weight * surprise
