"""What a learner may ask of training, and what it gets whoever it is."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from msgspec.structs import replace

import fortattack
from examples.plugins.learners import Myopic
from examples.plugins.mixers import Weighted
from examples.plugins.opponent_model import OpponentModel
from fortattack.utils.errors import InputError
from master import PPO, Training, load_policy
from master.runs.grids import variants_of
from models import GeneralNetwork
from models.central import CentralCritic
from models.layers.actions import Categorical

TINY = {"width": 16, "threads": 1, "num_games": 8, "num_steps": 4}
UPDATE = 32  # steps


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Far(fortattack.Arena):
    """One step, seen from about 100 away. Action 1 pays. Only the global state tells the game's number."""

    team_sizes, action_space = {"solo": 1}, Discrete(2)

    def __init__(self, num_games, rng):
        self.games, self.rng = num_games, rng

    def reset(self, mask):
        pass

    def observe(self, team):
        return {
            "alive": np.ones((self.games, 1), bool),
            "own": self.rng.normal(100, 2, (self.games, 1, 1)).astype(np.float32),
        }

    def state(self):
        return np.arange(self.games, dtype=np.float32)[:, None]

    def step(self, actions):
        return fortattack.Transition({"solo": fortattack.TeamStep(actions["solo"] * 1.0, True, False, 0.5)}, True)

    def state_dict(self):
        return {"games": self.games}

    def load_state_dict(self, state):
        pass


class Aim(Far):
    """The nearer the number is to 0, the better."""

    action_space = Box(-1, 1, (1,))

    def step(self, actions):
        result = fortattack.TeamStep(-abs(actions["solo"][..., 0]), True, False, 0.5)
        return fortattack.Transition({"solo": result}, True)


class Guesser(PPO):
    """Learns two constants, with a module that is made before PPO's constructor runs and a parameter made after."""

    def __init__(self, policy, settings, seed):
        self.head = torch.nn.Linear(1, 1)
        super().__init__(policy, settings, seed)
        self._offset = torch.nn.Parameter(torch.zeros(()))

    def extra_loss(self, batch, output):
        guess = self.head(torch.ones_like(batch["weight"])[..., None])[..., 0]
        return (guess - 2).square() + (self._offset + 1).square()


def learner_of(training):
    return training.master.rosters["solo"].players[0].learner


def test_a_learners_own_modules_are_trained():
    training = Training(env_name=Far, algo=Guesser, lr=0.05, num_frames=40 * UPDATE, test=True, **TINY)
    training.run()
    learner = learner_of(training)
    assert [learner.head(torch.ones(1)).item(), learner._offset.item()] == pytest.approx([2, -1], abs=0.05)


def test_a_learners_own_modules_resume_exactly():
    whole = Training(env_name=Far, algo=Guesser, num_frames=4 * UPDATE, save_interval=2, save_dir="whole", **TINY)
    whole.run()
    rest = Training(env_name=Far, continue_training=True, load_dir="whole", ckpt="2", save_dir="rest", threads=1)
    rest.run()
    ours, theirs = (learner_of(each).state_dict() for each in (whole, rest))
    for part in ("modules", "modules_adam", "adam"):
        torch.testing.assert_close(ours[part], theirs[part], atol=0, rtol=0)


@pytest.mark.parametrize("settings", [{"algo": "ppo"}, {"algo": "dqn"}, {"algo": Myopic}], ids=str)
def test_observations_are_normalised_whoever_learns(settings):
    training = Training(env_name=Far, normalize_observations=True, num_frames=4 * UPDATE, test=True, **TINY, **settings)
    training.run()
    state = training.master.rosters["solo"].players[0].policy.network.state_dict()
    (count,), (mean,) = ([state[key].item() for key in state if key.endswith(end)] for end in (".count", ".mean"))
    assert count == 5 * UPDATE  # the first rollout counts twice: before it is learnt from, and after
    assert mean == pytest.approx(100, abs=1)


@pytest.mark.parametrize("recurrent", [False, True])
def test_the_example_learner_learns(recurrent):
    settings = {"algo": Myopic, "lr": 0.02, "normalize_observations": True, "recurrent": recurrent}
    training = Training(env_name=Far, num_frames=20 * UPDATE, test=True, **TINY, **settings)
    training.run()
    assert training.master.rollouts["solo"].reward.mean() > 0.9


def test_an_entropy_floor_of_zero_is_off_for_a_narrow_gaussian():
    last = {}
    settings = {"entropy_floor": 0, "entropy_coef": 0, "lr": 0.02, "normalize_observations": True}
    training = Training(env_name=Aim, num_frames=30 * UPDATE, test=True, **TINY, **settings)
    training.run([lambda metrics: last.update(metrics)])
    assert last["solo/entropy"] < 0
    assert learner_of(training).state_dict()["extra_entropy_coef"] == 0


class Stubborn(GeneralNetwork):
    def choice(self, output, inputs):
        return Categorical(output.logits + torch.tensor([50.0, 0.0]))


def test_a_state_critic_leaves_the_choice_to_the_actor():
    actor, critic = (
        kind([{"agents": 1, "shapes": {"own": [1]}}], (2,), width=8) for kind in (Stubborn, GeneralNetwork)
    )
    network, inputs = (
        CentralCritic(actor, critic),
        {"alive": torch.ones(1, 1, dtype=bool), "own": torch.ones(1, 1, 1)},
    )
    assert network.choice(network(inputs), inputs).probs().ravel().tolist() == pytest.approx([1, 0], abs=1e-6)


def test_a_policy_is_greedy_while_dqn_trains_it_and_samples_again_under_ppo():
    Training(env_name=Far, algo="dqn", num_frames=UPDATE, save_dir="q", **TINY).run()
    assert load_policy("q", "solo").greedy
    training = Training(env_name=Far, teams={"solo": {"start": "q"}}, test=True, **TINY)
    assert not training.master.rosters["solo"].players[0].policy.greedy


class Duel(Far):
    """Blue's scripts name the game's number, which counts the steps."""

    team_sizes, action_space = {"solo": 1, "blue": 2}, Discrete(3)
    scripts = {"count": lambda obs, rng: obs["own"][..., 0].astype(int) % 3}  # noqa: RUF012
    turn = 0

    def observe(self, team):
        shape = self.games, self.team_sizes[team]
        return {"alive": np.ones(shape, bool), "own": np.full((*shape, 1), self.turn % 3, np.float32)}

    def step(self, actions):
        self.turn += 1
        return fortattack.Transition({team: fortattack.TeamStep(0.0, False, False, 0.5) for team in actions}, False)


class Curious(PPO):
    needs_state = needs_next = needs_others = True

    def __init__(self, policy, settings, seed, weight=1.0, name=""):
        super().__init__(policy, settings, seed)
        self.arguments = weight, name


DUEL = TINY | {"env_name": Duel, "teams": {"blue": {"players": ["bot:count"]}}, "test": True}


def test_a_learner_is_given_the_state_the_next_step_and_the_others_actions():
    training = Training(algo=Curious, num_frames=UPDATE, **DUEL)
    training.run()
    batch = learner_of(training).batch
    turn = batch["own"][:, 0, 0]
    assert batch["state"][:, 0].tolist() == [*range(8)] * 4
    assert batch["next:own"][:, 0, 0].tolist() == ((turn + 1) % 3).tolist()
    assert batch["their_actions"].tolist() == [[each] * 2 for each in turn.tolist()] and batch["their_moves"].all()


def test_the_example_foretells_its_opponents():
    training = Training(algo=OpponentModel, algo_args={"weight": 1}, lr=0.02, num_frames=25 * UPDATE, **DUEL)
    training.run()
    learner = learner_of(training)
    assert learner.extra_loss(learner.batch, learner.policy.network(learner.batch)).max() < 0.3  # chance is 1.1


def test_algo_args_reach_a_users_learner_alone():
    teams = {"solo": {"algo_args": {"name": "x"}}, "blue": {"algo": "a2c"}}
    assert learner_of(Training(algo=Curious, algo_args={"weight": 3}, **DUEL)).arguments == (3, "")
    assert learner_of(Training(algo=Curious, algo_args={"weight": 3}, **DUEL | {"teams": teams})).arguments == (1, "x")
    with pytest.raises(InputError, match="wieght"):
        Training(algo=Curious, algo_args={"wieght": 3}, **DUEL)
    with pytest.raises(InputError, match="is for a learner of your own"):
        Training(algo="vdn", algo_args={"weight": 3}, **DUEL)


def test_a_grid_varies_algo_args_and_drops_them_for_a_baseline():
    settings = {"algo": "mine.py:Mine", "algo_args": {"weight": 1, "depth": 2}}
    variants = variants_of(settings, {}, {"heavy": {"algo_args": {"weight": 5}}, "vdn": {"algo": "vdn"}})
    assert [each.get("algo_args") for each in variants.values()] == [{"weight": 5, "depth": 2}, None]


def test_a_learner_has_the_defaults_of_the_algorithm_that_it_derives_from():
    ours, theirs = (Training(algo=algo, **DUEL).config.learner for algo in (Weighted, "vdn"))
    assert replace(ours, algo="vdn") == theirs != replace(Training(**DUEL).config.learner, algo="vdn")
