"""Deaths, births, ends, resets, seeds and the game's own bots."""

import random

import numpy as np
import pytest
import torch

TEAM = ["a_0", "a_1", "a_2"]


@pytest.fixture
def story(inline, toy, play):
    def tell(script, steps, game=toy, **options):
        """For each step, a word for each agent: what it observes, + if it is alive, then T or C (cut) if it ended."""
        arena, lines = inline(game, {"agents": TEAM, "script": script}, **options), []
        for _ in range(steps):
            result = play(arena)
            seen, team = arena.observe("a"), result.teams["a"]
            rows = zip(seen["own"][0, :, 0], seen["alive"][0], team.terminated[0], team.truncated[0], strict=True)
            words = [f"{view:.0f}" + "+" * int(a) + "T" * int(t) + "C" * int(c) for view, a, t, c in rows]
            lines.append(" ".join(words + ["done"] * int(result.done[0])))
        return lines

    return tell


def test_mixed_endings_keep_final_views_and_only_the_truncated_are_cut(story):
    script = {1: {"terminated": ["a_0"]}, 2: {"truncated": ["a_1"]}, 4: {"truncated": ["a_2"]}}
    assert story(script, 5) == ["1T 1+ 1+", "0T 2C 2+", "0T 0T 3+", "0T 0T 4C done", "0T 0T 4T done"]


def test_terminated_wins_over_truncated_and_to_vanish_is_to_terminate(story):
    script = {2: {"terminated": ["a_0"], "truncated": ["a_0"], "agents": ["a_2"]}}
    assert story(script, 3) == ["1+ 1+ 1+", "2T 1T 2+", "0T 0T 3+"]


def test_agents_join_late_and_are_born_again(story):
    script = {0: {"agents": ["a_0", "a_1"]}, 1: {"terminated": ["a_0"]}, 2: {"agents": ["a_2", "a_1", "a_0"]}}
    assert story(script, 3) == ["1T 1+ 0T", "2+T 2+ 2+T", "3+ 3+ 3+"]


def test_an_ended_agent_that_stays_listed_is_dead_for_as_long_as_the_game_flags_or_ignores_it(story):
    flagged, ignored = {"terminated": ["a_0"], "agents": TEAM}, {"observations": {"a_0": None}}
    script = {1: flagged, 2: flagged, 3: ignored, 5: flagged, 6: flagged, 7: {"terminated": TEAM, "agents": TEAM}}
    assert story(script, 7) == [
        "1+T 1+ 1+",  # until the game shows that it lists its dead, this may be a new life
        "2T 2+ 2+",
        "0T 3+ 3+",
        "4+T 4+ 4+",
        "5T 5+ 5+",
        "0T 6+ 6+",
        "0T 7T 7T done",
    ]


def test_an_ended_agent_that_stays_listed_and_goes_on_is_born_again_at_once(story):
    flagged = {"terminated": ["a_0"], "agents": TEAM}
    script = {1: flagged, 3: flagged, 4: flagged, 5: {"truncated": ["a_1"], "agents": TEAM}}
    assert story(script, 5) == ["1+T 1+ 1+", "2+ 2+ 2+", "3+T 3+ 3+", "4+T 4+ 4+", "5+ 5+C 5+"]


def test_max_steps_truncates_those_who_acted_and_still_live(story):
    script = {0: {"agents": ["a_0", "a_1"]}, 2: {"terminated": ["a_0"], "agents": ["a_1", "a_2"]}}
    assert story(script, 2, max_steps=2) == ["1+ 1+ 0T", "2T 2C 0T done"]


def test_rewards_are_unaltered_also_for_the_dead_and_are_paid_once(inline, toy, play):
    script = {1: {"terminated": ["a_0"], "rewards": {"a_0": -1e6}}, 2: {"rewards": {"a_0": 0.1, "a_1": np.array([2])}}}
    arena = inline(toy, {"agents": TEAM, "script": script}, max_steps=2)
    results = [play(arena) for _ in range(3)]
    assert [result.teams["a"].reward[0].tolist() for result in results] == [[-1e6, 0, 0], [0.1, 2, 0], [0, 0, 0]]


def test_a_reset_touches_only_its_games_and_leaves_nothing_of_the_last_episode(inline, toy, play):
    script = {0: {"agents": ["a_0"]}, 1: {"agents": TEAM, "infos": {"a_1": {"action_mask": [0, 0, 1]}}}}
    arena = inline(toy, {"agents": TEAM, "script": script}, games=3, workers=2, max_steps=2)
    first = arena.observe("a")
    play(arena)
    arena.reset(np.array([False, False, True]))
    np.testing.assert_equal(*({name: array[2] for name, array in seen.items()} for seen in (arena.observe("a"), first)))
    assert play(arena).done.tolist() == [True, True, False]
    assert play(arena).done.all()
    assert [(len(env.resets), len(env.played)) for env in arena.envs] == [(1, 2), (1, 2), (2, 3)]
    assert arena.state_dict() == {}


def test_seeds_descend_from_the_seed_and_the_game_whatever_the_workers(inline, toy, play):
    def history(seed, workers, games=3):
        arguments = {"observe": lambda agent: np.random.rand(1)}  # noqa: NPY002 (as careless games do)
        arena = inline(toy, arguments, games=games, seed=seed, workers=workers)
        arena.reset(np.arange(games) > 0)
        play(arena)
        return [[reset["seed"] for reset in env.resets] for env in arena.envs], arena.observe("red")["own"].tolist()

    seeds, views = history([4, 2], workers=1)
    assert (seeds, views) == history([4, 2], workers=2) == history([4, 2], workers=9)
    assert (seeds[:2], views[:2]) == history([4, 2], workers=1, games=2)
    drawn = [seed for game in seeds + history(5, workers=1)[0] for seed in game]
    assert len(set(drawn)) == 10 and all(type(seed) is int and 0 < seed < 2**31 for seed in drawn)


@pytest.mark.parametrize("draw", [lambda: random.random(), lambda: random.gauss(), lambda: torch.rand(()).item()])
def test_each_copy_has_its_own_global_generators(inline, toy, play, draw):
    def history(workers):
        arguments = {"observe": lambda agent: [draw()], "agents": ["a_0"], "render": lambda: np.full((2, 2), draw())}
        arena, views = inline(toy, arguments, games=3, workers=workers, frames=True), []
        for step in range(3):
            arena.reset(np.arange(3) == step)
            arena.frame(workers - 1)
            play(arena)
            views += arena.observe("a")["own"].ravel().tolist()
        return views

    assert history(1) == history(2) == history(3) and len(set(history(1))) == 9


@pytest.mark.parametrize(
    ("terminations", "truncations", "last"),
    [
        ({"__all__": True}, {}, "2T 2T 2T done"),
        ({"__all__": False}, {"__all__": True}, "2C 2C 2C done"),
        ({"a_0": True}, {"__all__": True}, "2T 2C 2C done"),
        ({"__all__": True}, {"a_1": True}, "2T 2C 2T done"),
        ({"__all__": False, "a_2": True}, {"__all__": False}, "2+ 2+ 2T"),
    ],
)
def test_rllibs_all_ends_the_episode(story, toy, terminations, truncations, last):
    class EndsForAll(toy):
        def step(self, actions):
            views, rewards, *ends, infos = super().step(actions)
            return views, rewards, *((terminations, truncations) if self.steps == 2 else ends), infos

    assert story({}, 2, game=EndsForAll) == ["1+ 1+ 1+", last]


def test_bots_are_asked_for_in_the_options(inline, toy, refused):
    arena = inline(toy, {"bots": {"blue": ["rush", "turtle"]}}, games=3, workers=2)
    assert [space.bots for space in arena.spaces.values()] == [(), ("rush", "turtle")]
    mask = np.array([True, False, True])
    arena.reset(mask, {"red": ["", ""], "blue": ["", "turtle"]})
    assert list(arena.envs[0].resets[1]) == ["seed"]
    assert arena.envs[2].resets[1]["options"] == {"bots": {"blue": "turtle"}}
    refused("no bot rash for team blue; did you mean rush", arena.reset, mask, {"blue": ["rash", ""]})
    refused("2 games are being reset", arena.reset, mask, {"blue": ["rush"] * 3})
    refused("bots for green", inline, toy, {"bots": {"green": ["rush"]}})
    assert inline(toy, {"bots": np.zeros(3)}).spaces["blue"].bots == ()


def test_a_game_that_breaks_the_api_is_refused(inline, toy, play, refused):
    refused("reset must return 2 dicts", inline, toy, {"reset": lambda seed: None})
    refused("step must return 5 dicts", play, inline(toy, {"step": lambda actions: ({}, {}, False, False, {})}))
    refused("no possible_agents", inline, toy, {"agents": []})
    refused("no agents after reset", inline, toy, {"script": {0: {"agents": []}}})
    refused("copies of .* differ", inline, lambda: toy([f"a_{np.random.randint(99)}"]), games=3)  # noqa: NPY002


def test_bad_options_are_refused(inline, toy, refused):
    refused("num_games cannot be 0", inline, toy, games=0)
    refused("workers cannot be -1", inline, toy, workers=-1)
    refused("max_steps cannot be 0", inline, toy, max_steps=0)
    refused("timeout cannot be 0", inline, toy, timeout=0)
    refused(r"mask must be bool \[2\]", inline(toy, games=2).reset, np.array([0, 1]))
    refused("teams are red, blue, not reds", inline(toy).observe, "reds")


def test_a_copys_random_module_goes_on_as_a_generator_of_its_own_would(inline, toy, play):
    def draws(source):
        return source.gauss(), source.getrandbits(32 * 401)  # leaves a spare normal, and wraps round the twister

    script = {step: {"call": lambda env: env.drawn.append(draws(random))} for step in range(1, 5)}
    arena = inline(lambda: toy(script=script, drawn=[]), games=2)
    for _ in script:
        play(arena)
    for env in arena.envs:
        own = random.Random(env.resets[0]["seed"])
        assert env.drawn == [draws(own) for _ in script]
