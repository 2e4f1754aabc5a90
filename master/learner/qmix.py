"""QMIX (Rashid and others, 2018): a team's Q is a monotonic function of its agents', chosen by the global state."""

from typing import Any

from torch import Tensor, nn

from master.config.settings import LearnerSettings
from master.learner.vdn import VDN
from master.players.policy import NetworkPolicy
from models.network import Inputs

_MIXING, _HYPER = 32, 64  # the widths of the mixing network and of the hypernetworks, as in PyMARL


class QMIX(VDN):
    """It is trained as `VDN` is, and differs in its mixer alone."""

    algo = "qmix"
    needs_state = True

    def __init__(self, policy: NetworkPolicy, settings: LearnerSettings | None = None, seed: Any = 0) -> None:
        super().__init__(policy, settings, seed)

        def hypernetwork(outputs: int) -> nn.Module:
            return nn.Sequential(nn.Linear(policy.state_size, _HYPER), nn.ReLU(), nn.Linear(_HYPER, outputs))

        self.w1, self.b1 = hypernetwork(policy.agents * _MIXING), nn.Linear(policy.state_size, _MIXING)
        self.w2, self.b2 = hypernetwork(_MIXING), hypernetwork(1)

    def mix(self, q: Tensor, batch: Inputs) -> Tensor:
        state = batch["state"]
        w1 = self.w1(state).abs().unflatten(-1, (-1, _MIXING))  # [S, N, mixing]
        hidden = nn.functional.elu((q[..., None] * w1).sum(1) + self.b1(state))
        return (hidden * self.w2(state).abs()).sum(-1) + self.b2(state)[:, 0]
