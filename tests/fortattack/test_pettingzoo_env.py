import pickle

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test
from pettingzoo.utils import parallel_to_aec

from fortattack import Action, FortArena, Game, InputError, Outcome, Rules, parallel_env
from fortattack.game.bots import BOTS
from fortattack.game.rules import ALIVE


def started(*args, **kwargs):
    env = parallel_env(*args, **kwargs)
    env.reset(seed=0)
    return env


def wait(env, **actions):
    return env.step(dict.fromkeys(env.agents, Action.WAIT) | actions)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sizes", [(5, 5), (1, 1), (2, 7)])
def test_pettingzoos_own_checks(sizes):
    parallel_api_test(parallel_env(*sizes))
    parallel_seed_test(lambda: parallel_env(*sizes))


@pytest.mark.parametrize("seed", range(4))
def test_returns_are_those_of_game_when_agents_die_early(seed):
    env, arena = parallel_env(), FortArena(Game(seed=seed))
    game = arena.game
    env.reset(seed=seed)
    returns, expected, team_sizes = dict.fromkeys(env.agents, 0.0), np.zeros(10), set()
    while env.agents:
        team_sizes.add(len(env.agents))
        sides = {"guards": BOTS["hunt"], "attackers": BOTS["decoy"]}
        actions = np.hstack([bot.play(arena.observe(team), game.rules, game.rng) for team, bot in sides.items()])
        result = game.step(actions)
        expected += result.reward[0]
        _, rewards, _, _, infos = env.step(dict(zip(env.possible_agents, actions[0], strict=True)))
        for agent, reward in rewards.items():
            returns[agent] += reward
        assert all(info["outcome"] == result.outcome[0] for info in infos.values())
    assert len(team_sizes) > 1
    assert result.outcome[0] != Outcome.PLAYING
    assert list(returns.values()) == expected.tolist()


def test_the_game_goes_on_without_guards_and_time_up_is_a_termination():
    env = started(1, 1, max_steps=3)
    env.game.state[0] = [[1, 0, 0.3, 0, 0, 0], [1, 0, 0, np.pi / 2, 0, 0]]
    _, rewards, terminations, _, infos = wait(env, attacker_0=Action.SHOOT)
    assert rewards == {"guard_0": -3, "attacker_0": 2}
    assert terminations == {"guard_0": True, "attacker_0": False}
    assert infos["guard_0"] == {"outcome": Outcome.PLAYING}
    assert wait(env)[2] == {"attacker_0": False}
    _, _, terminations, truncations, infos = wait(env)
    assert (terminations, truncations) == ({"attacker_0": True}, {"attacker_0": False})
    assert infos == {"attacker_0": {"outcome": Outcome.TIME_UP, "score": 0}}
    assert env.agents == []


def test_the_layout_of_observations_and_state():
    env = started(2, 3, max_steps=4)
    env.game.state[0] = [[1, x, 0.1, 0, 0, 0] for x in (0.1, 0.3, 0.5, 0.7, 0.9)]
    env.game.state[0, 3, 3:] = 4.5 * np.pi, 0.4, -0.8
    env.game.state[0, 4, ALIVE] = 0
    observation = wait(env)[0]["attacker_1"]
    rows = observation[:-1].reshape(5, 8)
    assert rows[0] == pytest.approx([1, 0.73, 0.04, 0, 1, 0.3, -0.6, 0], abs=1e-6)
    assert rows[:, 1] == pytest.approx([0.73, 0.5, 0, 0.1, 0.3])
    assert rows[:, 7].tolist() == [0, 0, 0, 1, 1]
    assert not rows[2].any()
    assert observation[-1] == 0.75
    assert env.state().tolist() == [*rows[[3, 4, 1, 0, 2]].ravel(), 0.75]


@pytest.mark.parametrize(
    ("guards", "rules"),
    [(60, Rules()), (2, Rules(contact_force=0, damping=0, max_speed=0.7))],
    ids=["a crush at the speed cap", "no walls"],
)
def test_bounds_hold(guards, rules):
    env = started(guards, 2, rules=rules)
    while env.agents:
        observations = env.step(dict.fromkeys(env.agents, Action.PUSH_RIGHT))[0]
        assert all(seen in env.observation_space(agent) for agent, seen in observations.items())
        assert env.state() in env.state_space


def test_resets_without_a_seed_continue_the_seeded_sequence():
    env, twin = started(), started()
    first = env.state()
    env.reset()
    twin.reset()
    assert np.array_equal(env.state(), twin.state())
    assert not np.array_equal(env.state(), first)


def test_a_pickled_game_plays_on():
    env = started()
    twin = pickle.loads(pickle.dumps(env))
    np.testing.assert_equal(wait(twin), wait(env))


def test_it_converts_to_turn_taking():
    env = parallel_to_aec(parallel_env(2, 2, max_steps=5))
    env.reset(seed=0)
    for _ in env.agent_iter(100):
        env.step(None if env.last()[2] else Action.WAIT)
    assert env.agents == []


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"guard_0": 1}, "attacker_0 has no action"),
        ({"guard_0": 1, "atacker_0": 1}, "did you mean attacker_0"),
        ([1, 1], "dict"),
        *[({"guard_0": 1, "attacker_0": bad}, "action of attacker_0") for bad in (8, -1, 1.5, None, True, "1", [1, 2])],
    ],
)
def test_bad_actions_are_refused_and_change_nothing(actions, message):
    env = started(1, 1)
    before = env.state()
    with pytest.raises(InputError, match=message):
        env.step(actions)
    assert np.array_equal(env.state(), before)


def test_a_game_must_be_in_progress():
    env = parallel_env(max_steps=1)
    with pytest.raises(InputError, match="reset"):
        wait(env)
    env.reset()
    wait(env)
    with pytest.raises(InputError, match="reset"):
        wait(env)


def test_rendering_gives_frames_that_change():
    env = started(render_mode="rgb_array")
    first = env.render()
    wait(env, guard_0=Action.SHOOT)
    assert (first.dtype, first.shape[2:]) == (np.uint8, (3,))
    assert not np.array_equal(env.render(), first)


def test_rendering_is_off_by_default_and_other_modes_are_refused():
    assert started().render() is None
    with pytest.raises(InputError, match="rgb_array"):
        parallel_env(render_mode="ansi")
