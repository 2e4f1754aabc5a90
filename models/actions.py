"""The action head: the only place that knows what kind of thing an action is."""

import torch
from torch import Tensor


class Categorical:
    """One of several actions for each agent, from logits [..., actions].

    An action that `mask` forbids is never drawn. A mask that allows nothing allows action 0.
    """

    def __init__(self, logits: Tensor, mask: Tensor | None = None) -> None:
        if mask is not None:
            mask = torch.cat([mask[..., :1] | ~mask.any(-1, keepdim=True), mask[..., 1:]], dim=-1)
            logits = logits.masked_fill(~mask, -1e30)
        # Actions first: torch is ten times faster along a long stride than along a few adjacent floats.
        self._log_probs = logits.movedim(-1, 0).log_softmax(0)

    def probs(self) -> Tensor:
        """[..., actions]"""
        return self._log_probs.exp().movedim(0, -1)

    def sample(self, noise: Tensor) -> Tensor:
        """Actions [...] from `noise` [...], uniform in [0, 1), so that the caller owns all randomness."""
        cumulative = self._log_probs.exp().cumsum(0)
        return (cumulative[:-1] < (1 - noise) * cumulative[-1]).sum(0)

    def log_prob(self, actions: Tensor) -> Tensor:
        return self._log_probs.gather(0, actions[None])[0]

    def entropy(self) -> Tensor:
        return -(self._log_probs.exp() * self._log_probs).sum(0)
