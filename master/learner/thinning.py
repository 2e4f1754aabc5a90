"""Learning from a sample of a batch's moves, in which the surprising ones are likelier.

Most moves have an advantage near zero, so they add little to the gradient of the actor or of the critic. A move that is
kept with chance p counts 1 / p times, which leaves the expected gradient as it was.
"""

import numpy as np
import torch

from models.network import Inputs

_LEAST_SURPRISE = 0.3  # in standard deviations of the advantages. The entropy bonus needs the dull moves too.


def thin(batch: Inputs, share: float, rng: np.random.Generator) -> Inputs:
    """The batch with a `weight` of 0 for all but about `share` of its moves. With memory, whole sequences are drawn."""
    weight, squares = batch["weight"], batch["advantage"].square()
    if "memory" in batch:  # [S, T, N] -> [S, 1, N]
        squares = (squares * weight).sum(1, keepdim=True) / weight.sum(1, keepdim=True).clamp(min=1)
    surprise = (squares + _LEAST_SURPRISE**2).sqrt()
    mean = (surprise * weight).sum() / weight.sum().clamp(min=1)
    chance = (share * surprise / mean.clamp(min=_LEAST_SURPRISE)).clamp(max=1)
    luck = torch.from_numpy(rng.random(tuple(chance.shape), np.float32)).to(chance.device)
    return batch | {"weight": weight * (luck < chance) / chance}
