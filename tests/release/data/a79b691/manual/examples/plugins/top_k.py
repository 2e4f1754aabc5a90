"""A network body: fortattack train --network examples/plugins/top_k.py:TopK --network-args k=2"""

import torch
from torch import Tensor, nn


class TopK(nn.Module):
    """Each agent attends to its `k` highest-scoring opponents only, and to the mean of its teammates."""

    def __init__(self, shapes: dict[str, tuple[int, ...]], width: int, k: int = 1) -> None:
        super().__init__()
        self.k = k
        self.own, self.teammate, self.opponent = (
            nn.Sequential(nn.Linear(shapes[key][-1], width), nn.ReLU()) for key in ("own", "teammates", "opponents")
        )
        self.query, self.mix = nn.Linear(width, width), nn.Linear(3 * width, width)

    def forward(self, obs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        own, opponents = self.own(obs["own"]), self.opponent(obs["opponents"])  # [B, N, W] and [B, N, M, W]
        present = (obs["opponents"] != 0).any(-1)  # a row of zeros is nobody
        scores = (opponents * self.query(own)[:, :, None]).mean(-1).masked_fill(~present, -1e9)
        kept = scores >= scores.topk(min(self.k, scores.shape[-1])).values[..., -1:]
        attention = scores.masked_fill(~kept, -1e9).softmax(-1) * present

        here = (obs["teammates"] != 0).any(-1, keepdim=True)
        team = (self.teammate(obs["teammates"]) * here).sum(2) / here.sum(2).clamp(min=1)
        return self.mix(torch.cat([own, (attention[..., None] * opponents).sum(2), team], -1)).relu(), attention
