"""Means and variances over living agents, on all ranks."""

import torch
from torch import Tensor

from master.cluster import Cluster


def weighted_moments(values: Tensor, weights: Tensor, cluster: Cluster) -> tuple[Tensor, Tensor]:
    """Mean and variance [C] of `values` [S, C], under weights that broadcast to it. Both are 0 with no weight."""
    # With the samples last, as torch is ten times slower along an axis of two.
    values, weights = (
        torch.atleast_2d(each).T.to(torch.float64, memory_format=torch.contiguous_format) for each in (values, weights)
    )
    weighted = values * weights
    sums = weights.expand_as(values).sum(1), weighted.sum(1), (weighted * values).sum(1)
    count, total, squares = cluster.sum(torch.stack(sums))
    mean, mean_square = torch.stack([total, squares]) / count.clamp(min=1)
    return mean.float(), (mean_square - mean**2).clamp(min=0).float()
