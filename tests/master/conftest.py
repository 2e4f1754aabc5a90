import pytest

from fortattack import Game
from fortattack.game.arena import FortArena
from master import PPO, LearnerSettings, Master, NetworkPolicy, Player, Roster
from master.cluster import using_threads
from master.config.settings import LeagueSettings
from master.league.league import League
from models import TeamNetwork

# Spelled out, so that tuning the defaults changes no test.
LEARNER = {
    "lr": 1e-3,
    "lr_schedule": "constant",
    "gamma": 0.99,
    "gae_lambda": 0.9,
    "clip_param": 0.2,
    "entropy_coef": 0.01,
    "value_loss_coef": 0.5,
    "max_grad_norm": 0.5,
    "ppo_epoch": 1,
    "num_mini_batch": 2,
    "clipped_value_loss": True,
    "normalize_values": True,
    "advantage_norm": "team",
    "team_reward": 0.25,
    "win_reward": 20,
}
LEAGUE = {
    "matchmaker": "uniform",
    "pool_size": 3,
    "snapshot_interval": 10**6,
    "pool_share": 0.4,
    "exploiter_share": 0,
    "exploiter_interval": 10**6,
}


@pytest.fixture
def one_thread():
    with using_threads(1):
        yield


@pytest.fixture
def learner(one_thread):
    """Makes a player that learns by PPO, with a tiny default network unless given another."""

    def make(network=None, device="cpu", **settings):
        policy = NetworkPolicy(network or TeamNetwork(16, 1, 1), device)
        return Player("learner", policy, PPO(policy, LearnerSettings(**LEARNER | settings)))

    return make


@pytest.fixture
def contest(learner):
    """Makes a Master for 3 guards against 2 attackers. A side is a player, a list of them, a roster, or a learner."""

    def make(guards=None, attackers=None, games=4, steps=4, max_steps=3, league=None, seed=0):
        def roster(side):
            return side if isinstance(side, Roster) else Roster(side if isinstance(side, list) else [side or learner()])

        def recruit(team, policy, seed, kind):
            return PPO(policy, kind.settings(LearnerSettings(**LEARNER)), seed)

        rosters = {"guards": roster(guards), "attackers": roster(attackers)}
        matchmaker = None if league is None else League(rosters, LeagueSettings(**LEAGUE | league), recruit, seed)
        return Master(FortArena(Game(games, 3, 2, max_steps, seed)), rosters, steps, matchmaker, seed)

    return make


@pytest.fixture
def collect():
    """Fills and closes a Master's rollout by hand, and returns the Master."""

    def run(master):
        for _ in range(master.num_steps):
            master.update_rollout(master.arena.step(master.act()))
        master.wrap_horizon()
        return master

    return run
