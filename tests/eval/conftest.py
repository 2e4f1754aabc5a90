import pytest

from master.cluster import using_threads
from master.players.policy import NetworkPolicy
from master.runs.checkpoint import Checkpoint
from models.build import build_network


@pytest.fixture(autouse=True)
def one_thread():
    with using_threads(1):
        yield


@pytest.fixture
def make_run(tmp_path):
    """Makes a run of untrained checkpoints, 3 against 2."""

    def make(name="run", updates=(0,), teams=("guards", "attackers")):
        for update in updates:
            policy = NetworkPolicy(build_network({"kind": "published"}, seed=update))
            checkpoint = Checkpoint(dict.fromkeys(teams, policy.state_dict()), {"num_guards": 3, "num_attackers": 2})
            checkpoint.save(tmp_path / name / f"ep{update}.pt")
        return tmp_path / name

    return make
