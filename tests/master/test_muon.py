import pytest
import torch
from torch.testing import assert_close

from master.learner.adam import Adam
from master.learner.muon import Muon, orthogonalised


@pytest.mark.parametrize("shape", [(20, 50), (50, 20)])
def test_every_direction_of_a_matrix_comes_out_about_as_long(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape, generator=torch.Generator().manual_seed(0)), False)
    lengths = left.T @ orthogonalised(left * torch.logspace(-1, 0.5, 20) @ right) @ right.T
    assert_close(lengths, lengths.diag().diag(), atol=1e-4, rtol=0)
    assert lengths.diag().min() > 0.6 and lengths.diag().max() < 1.3


def test_hidden_matrices_follow_torchs_muon_and_the_rest_follow_adam():
    ours, adams, torchs = ([torch.nn.Parameter(torch.zeros(shape)) for shape in ((24, 32), (4, 32))] for _ in range(3))
    muon, adam, generator = Muon(ours), Adam(adams), torch.Generator().manual_seed(0)
    reference = torch.optim.Muon(torchs[:1], 0.2, weight_decay=0, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    for gradient in torch.randn(5, 28 * 32, generator=generator):
        torchs[0].grad = gradient[: 24 * 32].view(24, 32).clone()
        reference.step()
        muon.step(gradient, 0.1)
        adam.step(gradient, 0.1)
    assert_close(ours[0], torchs[0], atol=0.03, rtol=0)  # torch iterates in bfloat16
    assert_close(ours[1], adams[1], atol=0, rtol=0)


def test_a_gradient_of_zero_moves_nothing():
    weight = torch.nn.Parameter(torch.ones(20, 20))
    Muon([weight]).step(torch.zeros(400), 0.1)
    assert (weight == 1).all()
