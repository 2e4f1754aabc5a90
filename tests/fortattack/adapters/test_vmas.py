import sys

import numpy as np
import pytest

from eval import match
from fortattack.adapters.vmas import Vmas
from fortattack.adapters.vmas_worlds import Sharing
from fortattack.envs.arena import random_actions
from fortattack.envs.batched.venue import BatchedVenue
from fortattack.envs.names import action_names
from fortattack.game.drawing.scene import picture_of
from fortattack.utils.errors import InputError
from fortattack.utils.plugins import name_of
from master import Training

world = pytest.mark.world
FOOTBALL = {"scenario": "football", "ai_red_agents": False}


def opened(seed=0, **arguments):
    return BatchedVenue("fortattack.adapters.vmas:Vmas", {"max_steps": 3} | arguments).open(4, seed, state=True)


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "vmas", None)
    with pytest.raises(InputError, match="pip install vmas"):
        Vmas(1, np.random.default_rng(0))


@world
@pytest.mark.parametrize("continuous", [True, False])
@pytest.mark.parametrize(
    ("arguments", "teams"),
    [
        ({"scenario": "wheel"}, {"agent": 4}),
        ({"scenario": "simple_speaker_listener"}, {"agent": 2}),
        ({"scenario": "simple_tag"}, {"adversary": 3, "agent": 1}),
        (FOOTBALL | {"dict_obs": True}, {"blue": 3, "red": 3}),
    ],
)
def test_scenarios_of_each_form_play_to_their_end_and_draw(arguments, teams, continuous):
    arena, rng = opened(**arguments, continuous=continuous), np.random.default_rng(0)
    assert arena.team_sizes == teams
    assert [arena.step(random_actions(arena, rng)).done.all() for _ in range(3)] == [False, False, True]
    scene = arena.scene(0)
    assert list(scene.agents) == [f"{team}_{slot}" for team, size in teams.items() for slot in range(size)]
    assert scene.ending == "time ran out" and picture_of(arena, 0).min() < 100


@world
def test_an_action_moves_the_agent_the_way_that_its_name_says():
    for action, name in enumerate(action_names(opened(continuous=False))["agent"][0]):
        arena = opened(continuous=False)
        before = arena.scene(0).agents["agent_0"].at
        arena.step({"agent": np.full(arena.observe("agent")["alive"].shape, action)})
        moved = np.round(arena.scene(0).agents["agent_0"].at - before, 4)
        expected = ("right" in name) - ("left" in name), ("up" in name) - ("down" in name)
        assert (np.sign(moved.real), np.sign(moved.imag)) == expected


@world
def test_games_depend_on_their_own_seed_and_a_reset_leaves_the_others():
    arenas = [opened(seed) for seed in (0, 1, 0)]
    before = arenas[0].observe("agent")["own"]
    for arena in arenas:
        arena.reset(np.array([False, True, False, False]))
    first, other, again = (arena.observe("agent")["own"] for arena in arenas)
    assert (first == again).all() and (first != other).any()
    assert (first != before).any(axis=(1, 2)).tolist() == [False, True, False, False]


@world
@pytest.mark.parametrize(
    ("scenario", "draw"),
    [
        ("simple_speaker_listener", lambda env, _: env.world.agents[0].goal_b.name),
        ("simple_reference", lambda env, _: env.world.agents[0].goal_b.name),
        ("simple_adversary", lambda env, _: env.world.agents[0].goal.name),
        ("simple_push", lambda env, _: env.world.agents[0].goal.name),
        ("het_mass", lambda env, _: env.scenario.blue_agent.mass),
        ("passage", lambda env, game: env.world.landmarks[-1].state.pos[game, 0].item()),
    ],
)
def test_each_game_and_each_episode_has_a_draw_of_its_own(scenario, draw):
    vmas = Vmas(12, np.random.default_rng(0), scenario)

    def draws_after(mask):
        vmas.reset(mask)
        return [draw(*vmas._home_of(game)) for game in range(12)]

    first, second = draws_after(np.ones(12, bool)), draws_after(np.arange(12) > 0)
    assert len(set(first)) > 1 and second[0] == first[0] and second != first


@world
def test_games_in_worlds_of_their_own_each_get_their_own_actions():
    vmas = Vmas(2, np.random.default_rng(0), "simple_push", continuous=False)
    vmas.reset(np.ones(2, bool))
    vmas.step({"adversary": np.array([[0], [0]]), "agent": np.array([[1], [2]])})
    assert np.sign(vmas.observe("agent")["own"][:, 0, 1]).tolist() == [-1, 1]  # its speed along y


@world
@pytest.mark.parametrize("scenario", ["navigation", "football", "simple_crypto"])
def test_a_scenario_that_shares_nothing_stays_one_batch(scenario):
    assert Vmas(3, np.random.default_rng(0), scenario)._sharing is Sharing.NOTHING


@world
@pytest.mark.parametrize("scripted", [True, False])
def test_football_is_won_by_goals(scripted):
    arena = opened(scenario="football", ai_red_agents=scripted, max_steps=1)
    ball = arena.game._env.world.ball.state.pos
    ball[0, 0], ball[1, 0] = 1.55, -1.55
    played = arena.step(random_actions(arena, np.random.default_rng(0))).teams
    assert played["blue"].score.tolist() == [1, 0, 0.5, 0.5]
    assert played["blue"].truncated.any(axis=1).tolist() == [False, False, True, True]
    assert scripted or played["red"].score.tolist() == [0, 1, 0.5, 0.5]


@world
def test_a_held_action_plays_as_the_same_action_sent_twice_and_a_goal_counts_once():
    held, sent = (opened(**FOOTBALL, max_steps=4, repeat=repeat) for repeat in (2, 1))
    for arena in (held, sent):
        arena.game._env.world.ball.state.pos[0, 0] = 1.55
    actions = random_actions(held, np.random.default_rng(0))
    both, first, second = (arena.step(actions).teams["blue"] for arena in (held, sent, sent))
    assert both.score[0] == 1 and both.terminated.any(axis=1).tolist() == [True, False, False, False]
    np.testing.assert_allclose(both.reward, np.r_[first.reward[:1], (first.reward + second.reward)[1:]], atol=1e-6)
    assert (held.observe("red")["own"] == sent.observe("red")["own"])[1:].all()
    assert held.step(actions).done[1:].all()


@world
def test_symmetric_footballers_then_meet_the_script(tmp_path, no_pictures):
    game = {"env_name": "fortattack.adapters.vmas", "env_args": FOOTBALL | {"max_steps": 4}}
    Training(**game, symmetric=True, league=True, num_games=8, num_frames=128, threads=1, save_dir=tmp_path).run()
    game["env_args"] |= {"ai_red_agents": True}
    assert match(teams={"blue": str(tmp_path)}, game=game, episodes=4).scores("blue").item() == 0.5


@world
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scenario": "navigaton"}, "navigation"),
        ({"n_agent": 2}, "n_agent.*not used"),
        ({"repeat": 2}, "no multiple of repeat"),
        ({"continuous": "no"}, "true or false"),
        ({"scenario": "football", "ai_blue_agents": True}, "only red"),
        ({"scenario": "football", "ai_red_agents": "no"}, "ai_red_agents.*true or false"),
        ({"dict_spaces": True}, "dict_spaces itself"),
        ({"scenario": "balance", "n_agents": 1}, "n_agents > 1"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        opened(**arguments)


@world
def test_a_users_scenario_is_imported_only_once_they_name_it(tmp_path):
    (file := tmp_path / "my_scenario.py").write_text(
        "from vmas.scenarios.dropout import Scenario\nclass Mine(Scenario): ...\n"
    )
    settings = {"env_name": "fortattack.adapters.vmas", "env_args": {"scenario": f"{file}:Mine", "max_steps": 2}}
    with pytest.raises(InputError, match="my_scenario"):
        Training(**settings, test=True).run()
    assert "my_scenario" not in sys.modules
    Training(**settings, plugin=[str(file)], num_games=2, num_frames=16, threads=1, test=True).run()


@world
def test_a_scenario_whose_agents_are_all_scripted_is_refused():
    from vmas.scenarios.dropout import Scenario

    class Scripted(Scenario):
        def make_world(self, *arguments, **options):
            made = super().make_world(*arguments, **options)
            for agent in made.agents:
                agent._action_script = lambda agent, world: None
            return made

    with pytest.raises(InputError, match="scripts play every agent"):
        opened(scenario=name_of(Scripted))
