import pytest
import torch

from master.cluster import using_threads


@pytest.fixture(autouse=True)
def one_thread():
    with using_threads(1):
        yield


@pytest.fixture
def scene():
    """Makes a team's inputs at random. `living` and `opposing` are the chances of being alive."""

    def make(games, agents, others, living=0.7, opposing=0.7, seed=0):
        generator = torch.Generator().manual_seed(seed)

        def rows(size, chance):
            spread = torch.tensor([0, 1, 0.8, 20, 1, 1])
            values = (2 * torch.rand(games, size, 6, generator=generator) - 1) * spread
            values[..., 0] = torch.rand(games, size, generator=generator) < chance
            return values

        own, opponents = rows(agents, living), rows(others, opposing)
        time_left = torch.rand(games, generator=generator)
        return {"alive": own[..., 0] != 0, "own": own, "opponents": opponents, "time_left": time_left}

    return make
