"""Means and variances over living agents, on all ranks."""

import torch
from torch import Tensor

from master.cluster import Cluster


def weighted_moments(values: Tensor, weights: Tensor, cluster: Cluster) -> tuple[Tensor, Tensor]:
    """Mean and variance [C] of `values` [S, C], under weights that broadcast to it. Both are 0 with no weight."""
    values, weights = values.double(), weights.double().expand_as(values)
    weighted = values * weights
    count, total, squares = cluster.sum(torch.stack([weights.sum(0), weighted.sum(0), (weighted * values).sum(0)]))
    mean = total / count.clamp(min=1)
    return mean.float(), (squares / count.clamp(min=1) - mean**2).clamp(min=0).float()
