"""VDN, QMIX, SAC and DQN with memory, on games whose answers are known."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete

import fortattack
from examples.plugins.mixers import Weighted
from fortattack.utils.errors import InputError
from master import VDN, Training

TINY = {"width": 32, "threads": 1, "num_games": 64, "num_steps": 2, "num_mini_batch": 2, "ppo_epoch": 2}
UPDATE = 128  # steps


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Short(fortattack.Arena):
    """A crew's episodes of two steps, with a cue of 0 or 1 for each. A subclass writes `view` and `pay`."""

    team_sizes, action_space = {"crew": 2}, Discrete(2)

    def __init__(self, num_games, rng, points=1.0):
        self.points, self.turn, self.cue = points, np.zeros(num_games, int), np.zeros(num_games, int)

    def reset(self, mask):
        self.turn[mask], self.cue[mask] = 0, self.rng.integers(2, size=mask.sum())

    def state(self):
        return np.eye(3, dtype=np.float32)[self.view()]

    def observe(self, team):
        slots = np.broadcast_to(np.eye(2, dtype=np.float32), (self.num_games, 2, 2))
        own = np.concatenate([self.state()[:, None].repeat(2, 1), slots], axis=-1)
        return {"alive": np.ones((self.num_games, 2), bool), "own": own}

    def step(self, actions):
        reward = self.points * self.pay(actions["crew"])
        self.turn += 1
        done = self.turn == 2
        return fortattack.Transition(
            {"crew": fortattack.TeamStep(reward[:, None].repeat(2, 1), done, False, 0.5)}, done
        )

    def state_dict(self):
        return {"turn": self.turn, "cue": self.cue}

    def load_state_dict(self, state):
        self.turn, self.cue = state["turn"], state["cue"]


class TwoStep(Short):
    """Table 1 of Rashid and others (2018). The first agent chooses a matrix, and then both play it."""

    PAYOFFS = np.array([[[7, 7], [7, 7]], [[0, 1], [1, 8]]])

    def view(self):
        return np.where(self.turn == 0, 0, 1 + self.cue)

    def pay(self, actions):
        self.cue = np.where(self.turn == 0, actions[:, 0], self.cue)
        return (self.turn == 1) * self.PAYOFFS[self.cue, actions[:, 0], actions[:, 1]]


class Recall(Short):
    """The cue is shown at the first step, and asked for at the second."""

    def view(self):
        return np.where(self.turn == 0, self.cue, 2)

    def pay(self, actions):
        return (self.turn == 1) * (actions == self.cue[:, None]).mean(-1)


class Pairs(Short):
    """An action is two choices: the cue, and its opposite."""

    action_space = MultiDiscrete([2, 3])

    def view(self):
        return self.cue

    def pay(self, actions):
        return (actions == np.stack([self.cue, 1 - self.cue], -1)[:, None]).mean((1, 2)) / 2


class Aim(Pairs):
    """The first agent must play ±0.5 by the cue, and the second as much as it can."""

    action_space = Box(-1, 1, (1,))

    def pay(self, actions):
        return (actions[:, 1, 0] - abs(actions[:, 0, 0] - (self.cue - 0.5))) / 2


class RecallAim(Recall):
    action_space = Box(-1, 1, (1,))

    def pay(self, actions):
        return (self.turn == 1) * (1 - abs(actions[..., 0] - self.cue[:, None] + 0.5).mean(-1))


def trained(game, updates, **settings):
    training = Training(env_name=game, num_frames=updates * UPDATE, **TINY | {"test": True} | settings)
    training.run()
    return training.master.rosters["crew"].players[0]


def greedy_return(player, game):
    policy, arena = player.policy.snapshot(), game(200, np.random.default_rng(0))
    policy.greedy, memory, total = True, policy.blank_memory(200, 2), 0
    arena.reset(np.ones(200, bool))
    for _ in range(2):
        decision = policy.act(arena.observe("crew"), memory, np.random.default_rng(0))
        memory, actions = decision.memory, decision.actions.clip(-1, 1 if policy.actions.continuous else None)
        total += arena.step({"crew": actions}).teams["crew"].reward.mean()
    return total


@pytest.mark.parametrize(("algo", "published"), [("vdn", 7), ("qmix", 8)])
def test_the_two_step_game_ends_as_in_the_qmix_paper(algo, published):
    assert greedy_return(trained(TwoStep, 60, algo=algo, final_epsilon=1), TwoStep) == published


@pytest.mark.parametrize(
    ("algo", "game", "updates"), [("vdn", Recall, 30), ("dqn", Recall, 25), ("sac", RecallAim, 30)], ids=str
)
def test_memory_recalls_a_cue_that_nobody_else_could(algo, game, updates):
    player = trained(game, updates, algo=algo, recurrent=True, lr=0.01, replay_batch=64, target_interval=5)
    assert greedy_return(player, game) > 0.85  # with no memory, 0.5


@pytest.mark.parametrize("algo", ["vdn", "dqn", Weighted], ids=str)
def test_an_action_may_be_several_choices(algo):
    assert (
        greedy_return(trained(Pairs, 15, algo=algo, gamma=0, lr=0.01, exploration_share=1, replay_batch=128), Pairs)
        == 1
    )


@pytest.mark.parametrize("critic", ["own", "state"])
def test_sac_finds_an_action_inside_its_bounds_and_one_on_them(critic):
    player = trained(Aim, 25, algo="sac", critic=critic, gamma=0, lr=0.01, replay_batch=128, replay_ratio=8)
    assert greedy_return(player, Aim) > 0.85  # of 1, where random play has -0.6
    assert player.learner.needs_state == (critic == "state")


@pytest.mark.parametrize(("algo", "game"), [("qmix", TwoStep), ("dqn", TwoStep), ("sac", Aim)], ids=str)
def test_the_size_of_the_rewards_changes_nothing(algo, game):
    """Powers of two, so that rounding is the same too."""
    small, large = (trained(game, 3, algo=algo, env_args={"points": points}) for points in (2.0**-10, 2.0**10))
    torch.testing.assert_close(small.policy.network.state_dict(), large.policy.network.state_dict(), atol=1e-6, rtol=0)


@pytest.mark.parametrize(
    "settings",
    [{"algo": "qmix"}, {"algo": "dqn", "recurrent": True}, {"algo": "sac", "critic": "state", "env_name": Aim}],
    ids=["qmix", "dqn", "sac"],
)
def test_a_resumed_run_ends_as_one_that_never_stopped(settings):
    settings = TINY | {"env_name": TwoStep, "num_frames": 4 * UPDATE, "replay_size": 300} | settings
    whole = Training(save_dir="whole", **settings)
    whole.run()
    Training(save_dir="halves", **settings).run([lambda master, metrics: metrics["update"] == 2 and master.stop()])
    rest = Training(env_name=settings["env_name"], continue_training=True, load_dir="halves", threads=1)
    rest.run()
    ours, theirs = (each.master.rosters["crew"].players[0] for each in (whole, rest))
    torch.testing.assert_close(ours.policy.network.state_dict(), theirs.policy.network.state_dict(), atol=0, rtol=0)


class Unmixed(VDN):
    def mix(self, q, batch):
        return q


@pytest.mark.parametrize(
    ("game", "settings", "words"),
    [
        (Aim, {"algo": "vdn"}, "vdn needs discrete actions.*choose sac"),
        (Pairs, {"algo": "qmix", "critic": "state"}, "drop critic='state'"),
        (Pairs, {"algo": "sac"}, "sac needs actions that are all continuous"),
        (Pairs, {"algo": Unmixed}, r"Unmixed's mix is torch.float32 \[128, 2\]: expected .* shape \[128\]"),
    ],
)
def test_what_cannot_work_is_refused(game, settings, words):
    with pytest.raises(InputError, match=words):
        trained(game, 1, **settings)
