import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from fortattack import Action, InputError, Outcome, parallel_env


def make(**kwargs):
    return gymnasium.make("FortAttack-v1", **kwargs)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "agent"), [("FortAttack-v1", "guard_0"), ("fortattack-v1", "attacker_4")])
def test_gymnasiums_own_checks(name, agent):
    check_env(gymnasium.make(name, agent=agent).unwrapped)


def test_it_is_one_agents_view_of_the_parallel_game():
    shown = []

    def guards_shoot_and_attackers_run(observation):
        shown.append(observation)
        return Action.SHOOT if observation[7] else Action.PUSH_UP

    env, twin = make(agent="attacker_1", others=guards_shoot_and_attackers_run), parallel_env()
    observations, _ = twin.reset(seed=3)
    np.testing.assert_equal(env.reset(seed=3)[0], observations["attacker_1"])
    while "attacker_1" in twin.agents:
        shown.clear()
        mine = env.step(Action.TURN_LEFT)
        np.testing.assert_equal(shown, [observations[agent] for agent in twin.agents if agent != "attacker_1"])
        actions = {agent: Action.SHOOT if "guard" in agent else Action.PUSH_UP for agent in twin.agents}
        everyones = twin.step(actions | {"attacker_1": Action.TURN_LEFT})
        np.testing.assert_equal(mine, [part["attacker_1"] for part in everyones])
        observations = everyones[0]
    assert not env.unwrapped.game.state[0, :, 0].all()


def test_reset_seeds_the_random_others_and_a_refused_action_costs_no_draw():
    env = make()

    def five_steps():
        return [env.step(Action.WAIT)[0] for _ in range(5)]

    env.reset(seed=0)
    expected = five_steps()
    env.reset(seed=1)
    assert not np.array_equal(five_steps(), expected)
    env.reset(seed=0)
    with pytest.raises(InputError, match="action of guard_0"):
        env.step(8)
    assert np.array_equal(five_steps(), expected)


def test_the_episode_ends_when_the_agent_dies():
    env = make(num_guards=1, num_attackers=1, others=lambda _: Action.SHOOT)
    env.reset(seed=0)
    env.unwrapped.game.state[0, 1, 1:3] = 0, 0.3
    assert env.step(Action.WAIT)[1:] == (-3, True, False, {"outcome": Outcome.PLAYING})
    with pytest.raises(InputError, match="reset"):
        env.step(Action.WAIT)


def test_vector_environments_step_across_episodes():
    envs = gymnasium.make_vec("FortAttack-v1", 2, max_steps=2)
    envs.reset(seed=0)
    outcomes = [envs.step(np.zeros(2, int))[-1]["outcome"].tolist() for _ in range(4)]
    assert outcomes == [[0, 0], [2, 2], [0, 0], [0, 0]]


def test_mistakes_are_named():
    with pytest.raises(InputError, match="no agent 'guard_5'"):
        make(agent="guard_5")
    with pytest.raises(InputError, match="others"):
        make(others="rush")
    env = make(others=lambda _: 9)
    env.reset()
    with pytest.raises(InputError, match="action of guard_1 cannot be 9"):
        env.step(Action.WAIT)
