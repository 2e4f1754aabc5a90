from contextlib import closing
from pathlib import Path

import pytest

from master import Training
from master.cluster import using_threads
from master.players.policy import NetworkPolicy
from master.rollout.waves import frozen
from master.runs.checkpoint import Checkpoint
from models.architecture import Architecture
from models.build import build_network
from tests.inline import inline_workers


@pytest.fixture(autouse=True)
def one_thread():
    with using_threads(1):
        yield


@pytest.fixture
def make_run(tmp_path):
    """Makes a run of untrained checkpoints, 3 against 2."""

    def make(name="run", updates=(0,), teams=("guards", "attackers")):
        for update in updates:
            policy = NetworkPolicy(build_network(Architecture(published=True), seed=update))
            checkpoint = Checkpoint(dict.fromkeys(teams, policy.state_dict()), {"num_guards": 3, "num_attackers": 2})
            checkpoint.save(tmp_path / name / f"ep{update}.pt")
        return tmp_path / name

    return make


@pytest.fixture(scope="session")
def untrained():
    """Makes a venue of a game in the tests' folder, and a player for each team whose attention is far from uniform."""

    def make(game, arguments=None, teams=None, **settings):
        name, tables = str(Path(__file__).parents[1] / game), {t: {"agents": a} for t, a in (teams or {}).items()}
        sizes = {"width": 16, "num_games": 1, "workers": 1, "threads": 1, "test": True}
        game = {"env_name": name, "env_args": arguments or {}, "teams": tables}
        with inline_workers(), closing(Training(**game, **sizes, **settings)) as training:
            players = {team: frozen(roster.players[0], "net") for team, roster in training.master.rosters.items()}
        for player in players.values():
            for weights in player.policy.network.parameters():
                weights.data *= 3
        return {"venue": training.venue, "teams": players}

    return make
