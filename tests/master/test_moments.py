import torch
from torch.testing import assert_close

from master.cluster import Cluster
from master.learner.moments import weighted_moments
from master.players.value_scale import ValueScale


def test_moments_count_only_what_has_weight():
    values, weights = torch.tensor([[1.0, 5], [3, 5], [1e6, 5]]), torch.tensor([[1, 0], [1, 0], [0, 0]])
    mean, variance = weighted_moments(values, weights, Cluster())
    assert (mean.tolist(), variance.tolist()) == ([2, 0], [1, 0])


def test_the_scale_pools_the_rollouts_that_it_has_seen():
    rollouts = torch.randn(5, 40, 2, generator=torch.Generator().manual_seed(0)) + 3 * torch.arange(5)[:, None, None]
    scale, everything = ValueScale(), rollouts.flatten(0, 1)
    for returns in rollouts:
        scale.update(returns.mean(0), returns.var(0, correction=0))
    standard = scale.standardise(everything)
    assert_close(standard.mean(0), torch.zeros(2))
    assert_close(standard.var(0, correction=0), torch.ones(2))
    assert_close(scale.restore(standard), everything)


def test_constant_returns_stay_finite():
    scale = ValueScale()
    scale.update(torch.full((2,), 7.0), torch.zeros(2))
    assert scale.standardise(torch.full((2,), 7.0)).tolist() == [0, 0]
