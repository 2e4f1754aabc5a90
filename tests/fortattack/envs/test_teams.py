import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from fortattack.envs.pettingzoo.teams import form_teams


@pytest.mark.parametrize(
    ("agents", "teams"),
    [
        ("red_3 blue_0 red_10", {"red": ("red_3", "red_10"), "blue": ("blue_0",)}),
        ("agent0 agent-1 boss", {"agent": ("agent0", "agent-1"), "boss": ("boss",)}),
        ("team_1_0 team_1_1 team_2_0", {"team_1": ("team_1_0", "team_1_1"), "team_2": ("team_2_0",)}),
        ("player_0 player_1", {"player_0": ("player_0",), "player_1": ("player_1",)}),
        ("0 1 p", {"agents": ("0", "1"), "p": ("p",)}),
    ],
)
def test_teams_follow_from_names_in_order_of_first_appearance(agents, teams):
    assert list(form_teams(agents.split(), {}).items()) == list(teams.items())


def test_given_teams_take_names_and_patterns(inline, toy):
    teams = {"prey": "hare[0]", "pack": ["wolf_*", "*_1", "alpha"]}
    arena = inline(toy, {"agents": ["alpha", "hare[0]", "wolf_0", "wolf_1"]}, teams=teams)
    assert list(arena.team_sizes.items()) == [("prey", 1), ("pack", 3)]
    assert arena.spaces["pack"].kinds[0].agents == ("alpha", "wolf_0", "wolf_1")


@pytest.mark.parametrize(
    ("teams", "message"),
    [
        ({"a": ["red_*"]}, "blue_0 is in no team"),
        ({"a": ["*"], "b": ["blue_0"]}, "blue_0 is in the teams a and b"),
        ({"a": ["*", "green_*"]}, r"green_\* in team a matches no agent: the game has red_0, blue_0"),
        ({"a": ["*"], "b": []}, "team b has no agents"),
        (["red"], "expected a table"),
    ],
)
def test_bad_teams_are_refused_by_name(inline, toy, refused, teams, message):
    refused(message, inline, toy, teams=teams)


def test_agents_need_not_be_named_by_text(inline, toy, play):
    arena = inline(toy, {"agents": [0, 1], "script": {1: {"rewards": {1: 5}}}})
    assert play(arena).teams["agents"].reward.tolist() == [[0, 5]]


def test_agents_of_a_kind_are_adjacent_and_each_gets_its_own_action_and_reward(inline, toy):
    agents = ["a_0", "a_1", "a_2", "b_0"]
    acts = dict(zip(agents, [Discrete(2), Discrete(9), Discrete(2), Discrete(9)], strict=True))
    script = {1: {"rewards": {"a_0": 10, "a_1": 11, "a_2": 12, "b_0": 20}}}
    arena = inline(toy, {"agents": agents, "acts": acts, "script": script}, games=3, workers=2)
    assert [kind.agents for kind in arena.spaces["a"].kinds] == [("a_0", "a_2"), ("a_1",)]
    result = arena.step({"a": np.array([[0, 1, 2], [1, 0, 3], [1, 1, 4]]), "b": np.array([[5], [6], [7]])})
    assert [list(env.played[0].values()) for env in arena.envs] == [[0, 2, 1, 5], [1, 3, 0, 6], [1, 4, 1, 7]]
    assert result.teams["a"].reward.tolist() == [[10, 12, 11]] * 3
    assert arena.observe("a")["own"].shape == (3, 3, 1)


def test_agents_that_see_differently_are_of_different_kinds(inline, toy):
    seen = {"a_0": Box(-9, 9, (1,)), "a_1": Box(-9, 9, (2,))}
    arena = inline(toy, {"agents": list(seen), "seen": seen, "script": {0: {"observations": {"a_1": [1, 2]}}}})
    assert [kind.shapes for kind in arena.spaces["a"].kinds] == [{"own": (1,)}, {"own": (2,)}]
    assert arena.observe("a")["own"].tolist() == [[[0, 0], [1, 2]]]  # the smaller kind is filled up with zeros
