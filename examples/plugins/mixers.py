"""A value mixer: fortattack train --algo examples/plugins/mixers.py:Weighted --algo-args width=32"""

from torch import Tensor, nn

from master import VDN, LearnerSettings, NetworkPolicy


class Weighted(VDN):
    """The team's Q is a sum of its agents', with positive weights and a bias that the global state chooses."""

    needs_state = True

    def __init__(self, policy: NetworkPolicy, settings: LearnerSettings, seed: int, width: int = 64) -> None:
        super().__init__(policy, settings, seed)
        self.chooser = nn.Sequential(
            nn.Linear(policy.state_size, width), nn.ReLU(), nn.Linear(width, policy.agents + 1)
        )

    def mix(self, q: Tensor, batch: dict[str, Tensor]) -> Tensor:
        chosen = self.chooser(batch["state"])  # [S, N + 1]
        return (nn.functional.softplus(chosen[:, 1:]) * q).sum(-1) + chosen[:, 0]
