import torch
from torch.testing import assert_close

from master.cluster import Cluster, using_threads
from master.learner.moments import update_normalisers, weighted_moments
from master.players.value_scale import ValueScale
from models import GeneralNetwork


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


def test_threads_share_out_the_steps_from_which_inputs_are_scaled():
    own = torch.randn(4001, 2, 3, generator=torch.Generator().manual_seed(0)) + torch.arange(4001)[:, None, None] / 1e3
    obs = {"own": own, "alive": own[..., 0] > 1}
    network = GeneralNetwork([{"agents": 2, "shapes": {"own": [3]}}], choices=[2], normalise=True)
    with using_threads(2):
        update_normalisers(network, obs, Cluster())
    ((normaliser, _),) = network.samples(obs)
    assert_close(normaliser.mean, own[obs["alive"]].mean(0))
