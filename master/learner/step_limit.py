"""A ceiling on the learning rate, which keeps each update's change of the policy near a target.

The same step in the weights moves a narrow Gaussian, or a sharp trained policy, far more than a fresh one.
"""

import math

_FIRST_SHARE = 0.1  # of the rate, for a policy that is trained already
_DEEPEST_CUT, _GREATEST_RISE = 0.3, 1.3  # in one update
_NO_LIMIT = 1e30


class StepLimit:
    """`lr` is the ceiling. With a `target_kl` of 0 there is none."""

    def __init__(self, target_kl: float, lr: float, is_trained: bool) -> None:
        self._target_kl = target_kl
        self.lr = _FIRST_SHARE * lr if target_kl and is_trained else _NO_LIMIT

    def update(self, lr: float, kl: float, clip_fraction: float) -> None:
        """Take in that an update at `lr` moved the policy by `kl`, which grows about as the square of the rate.

        A few moves of a very narrow Gaussian can make that any size. So it counts as no more than the share of moves
        whose probability changed much at all.
        """
        if self._target_kl:
            moved = max(min(kl, max(clip_fraction, self._target_kl)), 1e-12)
            self.lr = lr * min(max(math.sqrt(self._target_kl / moved), _DEEPEST_CUT), _GREATEST_RISE)
