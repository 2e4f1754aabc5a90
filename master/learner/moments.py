"""Means and variances over living agents, on all ranks."""

import numpy as np
import torch
from torch import Tensor

from fortattack.envs.arena import select_games
from fortattack.utils.compiling import cached_njit
from fortattack.utils.threads import parallel_map, split
from master.cluster import Cluster
from models.network import Inputs, Network
from models.route import choose_route

_STEPS_PER_JOB = 2_000


def update_normalisers(network: Network, obs: Inputs, cluster: Cluster) -> None:
    """Blend `obs` [S, N, ...] into the moments by which the network scales what it sees. That changes its outputs."""
    if kernels := choose_route(network).kernels:
        arrays, jobs = {key: part.numpy() for key, part in obs.items()}, split(len(obs["alive"]), least=_STEPS_PER_JOB)
        found = parallel_map(lambda steps: kernels.moments(select_games(arrays, steps)), jobs)
        for parts in zip(*found, strict=True):
            normaliser, sums = parts[0][0], cluster.sum(torch.from_numpy(sum(sums for _, sums in parts)))
            normaliser.update(sums[0, 0], *_moments(sums))
        return
    for normaliser, rows in network.samples(obs):
        count = cluster.sum(torch.tensor(len(rows), device=rows.device))
        normaliser.update(count, *weighted_moments(rows, rows.new_ones(()), cluster))


def weighted_moments(values: Tensor, weights: Tensor, cluster: Cluster) -> tuple[Tensor, Tensor]:
    """Mean and variance [C] of `values` [S, C], under weights that broadcast to it. Both are 0 with no weight."""
    if values.is_cpu:
        arrays = (
            np.array(each.numpy(force=True), np.float32, copy=None, order="C", ndmin=2) for each in (values, weights)
        )
        sums = torch.from_numpy(_sums(*arrays))
    else:
        values, weights = values.double(), weights.expand_as(values).double()
        sums = torch.stack([weights, weights * values, weights * values**2]).sum(1)
    return _moments(cluster.sum(sums))


def equalise_spreads(values: Tensor, weights: Tensor, groups: Tensor, cluster: Cluster) -> Tensor:
    """`values` [..., N], scaled so that each of the `groups` (int [...]) has the spread that all have together."""
    count = 1 + max(cluster.gather(int(groups.max()) if groups.numel() else 0))
    is_member = groups[..., None, None] == torch.arange(count, device=groups.device)
    by_group = (weights[..., None] * is_member).reshape(-1, count)
    _, variances = weighted_moments(values.reshape(-1, 1).expand(-1, count), by_group, cluster)
    _, overall = weighted_moments(values.reshape(-1, 1), weights.reshape(-1, 1), cluster)
    factors = torch.where(variances > 0, (overall / variances).sqrt(), 1)
    return values * factors[groups][..., None]


def _moments(sums: Tensor) -> tuple[Tensor, Tensor]:
    """From what `_sums` gives."""
    mean, mean_square = sums[1:] / sums[0].clamp(min=1)
    return mean.float(), (mean_square - mean**2).clamp(min=0).float()


@cached_njit(nogil=True)
def _sums(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[3, C]: of the weights, the weighted values and their weighted squares. Torch takes ten times as long."""
    sums, weights = np.zeros((3, values.shape[1])), np.broadcast_to(weights, values.shape)
    for column in range(values.shape[1]):
        count = total = squares = 0.0
        for row in range(len(values)):
            value, weight = np.float64(values[row, column]), weights[row, column]
            count, total, squares = count + weight, total + weight * value, squares + weight * value * value
        sums[0, column], sums[1, column], sums[2, column] = count, total, squares
    return sums
