import sys
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, Tuple

from fortattack.adapters.gymnasium import parallel_env
from fortattack.envs.pettingzoo.tuples import TupleGame
from fortattack.outside import PettingZooVenue
from fortattack.utils.errors import InputError
from master import Training
from master.runs.checkpoint import Checkpoint

IDS = "Foraging-5x5-2p-1f-v3", "rware-tiny-2ag-v2"


class Relay(gymnasium.Env):
    """Each agent is paid its action. The first ends after one step, and the second after two."""

    observation_space, action_space = Tuple([Box(0, 9, (1,))] * 2), Tuple([Discrete(3)] * 2)

    def reset(self, seed=None, options=None):
        self.steps = 0
        return np.zeros((2, 1), np.float32), {}

    def step(self, actions):
        self.steps += 1
        return np.full((2, 1), self.steps, np.float32), list(actions), [True, self.steps > 1], False, {}


def test_a_users_own_game_needs_no_adapter(no_workers):
    with closing(PettingZooVenue(Relay, workers=1).open(1)) as arena:
        first, second = (arena.step({"agent": np.array([[1, 2]])}) for _ in range(2))
    assert first.teams["agent"].reward.tolist() == [[1, 2]] and not first.done
    assert second.teams["agent"].reward.tolist() == [[0, 2]] and second.done


def test_a_central_critic_sees_all_the_observations(no_workers):
    with closing(PettingZooVenue(Relay, workers=1).open(1, state=True)) as arena:
        assert arena.observe("agent")["state"].tolist() == [[0, 0]]
        arena.step({"agent": np.array([[1, 2]])})
        assert arena.observe("agent")["state"].tolist() == [[1, 1]]


def test_a_run_of_an_earlier_release_resumes_with_its_time_limit_as_it_was(tmp_path, no_workers, monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Relay-v0", gymnasium.envs.registration.EnvSpec("Relay-v0", Relay))
    game = {"env_name": "fortattack.adapters.gymnasium", "env_args": {"id": "Relay-v0"}}
    run = Training(**game, num_games=2, num_steps=2, num_frames=4, width=16, threads=1, save_dir=tmp_path).run()

    def resumed_arguments():
        training = Training(**game, continue_training=True, load_dir=tmp_path, num_frames=4)
        training.master.arena.close()
        return training.venue.arguments

    assert resumed_arguments() == {"id": "Relay-v0"}
    checkpoint = Checkpoint.load(path := run.checkpoint())
    del checkpoint.training["given"]  # which earlier releases did not store
    path.unlink()
    checkpoint.save(path)
    assert resumed_arguments() == {"id": "Relay-v0", "truncate": False}


@pytest.mark.parametrize(
    ("result", "message"),
    [(([0, 0], 1, False, {}), "4 values, as in Gym"), (([0, 0], [1], False, False, {}), "1 rewards: expected 2")],
)
def test_a_wrong_step_is_named(result, message):
    game = TupleGame(env := Relay())
    game.reset()
    env.step = lambda _: result
    with pytest.raises(InputError, match=message):
        game.step({"agent_0": 0, "agent_1": 0})


@pytest.mark.parametrize(
    ("id", "message"),
    [
        ("CartPole-v1", "not a game of several agents"),
        ("Nothing-v0", "cannot make"),
        (IDS[0], "pip install lbforaging"),
    ],
)
def test_a_wrong_id_is_named(id, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "lbforaging", None)
    with pytest.raises(InputError, match=message):
        parallel_env(id)


@pytest.mark.world
@pytest.mark.parametrize("id", IDS)
def test_it_plays_the_episode_that_the_package_does(id):
    ours, theirs, rng = parallel_env(id), gymnasium.make(id, disable_env_checker=True), np.random.default_rng(0)
    np.testing.assert_equal([*ours.reset(seed=3)[0].values()], theirs.reset(seed=3)[0])
    while ours.agents:
        actions = rng.integers(5, size=2).tolist()
        obs, rewards, *_ = ours.step(dict(zip(ours.agents, actions, strict=True)))
        *expected, ended, cut, _ = theirs.step(actions)
        np.testing.assert_equal([[*obs.values()], [*rewards.values()]], expected)
    assert ended or cut


@pytest.mark.world
@pytest.mark.parametrize(("id", "limit"), [(IDS[0], "max_episode_steps"), (IDS[1], "max_steps")])
@pytest.mark.parametrize("arguments", [{}, {"truncate": False}])
def test_the_time_limit_is_a_truncation(id, limit, arguments):
    game = parallel_env(id, **{limit: 2}, **arguments)
    game.reset(seed=0)
    ends = [[set(flags.values()) for flags in game.step({"agent_0": 0, "agent_1": 0})[2:4]] for _ in range(2)]
    assert ends == [[{False}, {False}], [{True}, {False}] if arguments else [{False}, {True}]]


@pytest.mark.world
def test_foraging_terminates_when_the_food_is_gone_even_at_its_last_step():
    game = parallel_env(IDS[0], max_episode_steps=1)
    game.reset(seed=0)
    game.unwrapped.field[:] = 0
    assert [set(flags.values()) for flags in game.step({"agent_0": 0, "agent_1": 0})[2:4]] == [{True}, {False}]


@pytest.mark.world
def test_foraging_lasts_as_long_as_it_is_told():
    game, steps = parallel_env(IDS[0], max_episode_steps=70), 0
    game.reset(seed=0)
    while game.agents:
        game.step(dict.fromkeys(game.agents, 0))
        steps += 1
    assert steps == 70


@pytest.mark.world
@pytest.mark.parametrize("given", [0, "global", "GLOBAL"])
def test_rware_takes_a_choice_by_its_name_or_number(given):
    from rware.warehouse import RewardType

    assert parallel_env(IDS[1], reward_type=given).unwrapped.reward_type is RewardType.GLOBAL


@pytest.mark.world
@pytest.mark.parametrize(
    ("id", "arguments", "message"),
    [(IDS[0], {"force_coop": "no"}, "true or false"), (IDS[1], {"reward_type": "team"}, "global, individual")],
)
def test_a_value_that_the_game_would_misread_is_refused(id, arguments, message):
    with pytest.raises(InputError, match=message):
        parallel_env(id, **arguments)


@pytest.mark.world
def test_foraging_trains_in_a_worker(tmp_path):
    game = {"env_name": "fortattack.adapters.gymnasium", "env_args": {"id": IDS[0]}}
    Training(**game, num_games=4, num_frames=256, workers=1, threads=1, save_dir=tmp_path).run()
    assert (tmp_path / "ep2.pt").is_file()
