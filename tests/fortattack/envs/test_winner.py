import numpy as np
import pytest

from eval import match
from fortattack import PettingZooVenue

TWO, THREE = ["a_0", "a_1", "a_2", "b_0"], ["a_0", "b_0", "c_0"]


def ending(agents, rewards=(), scores=None):
    """`rewards` are paid at the first step, so that they are the return but not the last reward."""
    infos = {agent: {"score": score} for agent, score in (scores or {}).items()}
    script = {1: {"rewards": dict(zip(agents, rewards, strict=False))}, 2: {"terminated": agents, "infos": infos}}
    return {"agents": agents, "script": script}


@pytest.mark.parametrize(
    ("winner", "game", "scores"),
    [
        ("auto", ending(TWO, [1, 1, 1, 2]), [0, 1]),  # by the mean, not the sum
        ("auto", ending(TWO, [0.1, 0.1, 0.1, 0.1]), [0.5, 0.5]),  # the mean of three 0.1s is not 0.1
        ("auto", ending(THREE, [1, 0, 1]), [0.5, 0, 0.5]),
        ("auto", ending(["a_0"], [7]), [0.5]),
        ("auto", ending(["a_0"], [-7], {"a_0": True}), [1]),
        ("auto", ending(TWO, [0, 0, 0, 9], {"a_1": 1}), [1, 0]),
        ("auto", ending(TWO, [0, 0, 0, 9], {"b_0": np.float32(0)}), [1, 0]),
        ("auto", ending(TWO, [0, 0, 0, 9], {"a_0": 0.5}), [0.5, 0.5]),
        ("auto", ending(TWO, [0, 0, 0, 9], {"a_0": 0, "b_0": 0}), [0.5, 0.5]),  # goals, and none was scored
        ("auto", ending(TWO, [0, 0, 0, 9], {"a_0": 1, "b_0": 1}), [0.5, 0.5]),
        ("auto", ending(TWO, [0, 0, 0, 9], {"a_0": 1, "b_0": 0.5}), [1, 0]),
        ("auto", ending(THREE, [9, 0, 0], {"a_0": 1, "b_0": 1, "c_0": 1}), [0.5, 0.5, 0.5]),
        ("auto", ending(THREE, [9, 0, 0], {"a_0": 0, "b_0": 1, "c_0": 1}), [0, 1, 1]),  # allies
        ("auto", ending(["a_0"], [7], {"a_0": 0}), [0]),
        ("auto", ending(THREE, [9, 0, 0], {"b_0": 1}), [0, 1, 0]),
        ("auto", ending(THREE, [9, 1, 2], {"a_0": 0}), [0, 0, 1]),
        ("return", ending(TWO, [0, 0, 0, 9], {"a_0": 37}), [0, 1]),
        ("a>0.5", ending(THREE, [1, 5, 5]), [1, 0, 0]),
        ("a>1", ending(THREE, [1, 0, 0]), [0, 1, 1]),
        ("b < -1e1", ending(TWO, [0, 0, 0, -11]), [0, 1]),
        ("a>3", ending(["a_0"], [2]), [0]),
    ],
)
def test_scores(inline, toy, play, winner, game, scores):
    arena = inline(toy, game, winner=winner)
    for _ in range(2):  # the second episode inherits nothing
        play(arena)
        result = play(arena)
        assert [team.score[0] for team in result.teams.values()] == scores
        assert result.done.all() and result.fair.all() and result.facts == {}
        arena.reset(result.done)


@pytest.mark.parametrize(("scores", "notes"), [((1, 1), 1), ((0, 0), 1), ((1, 0), 0), ((0.5, 0.5), 0)])
def test_scores_that_were_not_taken_as_told_get_one_note(inline, toy, play, scores, notes):
    arena = inline(toy, ending(TWO, scores=dict(zip(["a_0", "b_0"], scores, strict=True))), games=2)
    play(arena), play(arena)
    assert sum('info["score"]' in note for note in arena.notes) == notes


def test_a_match_says_so_too(toy, no_workers):
    venue = PettingZooVenue(toy, ending(TWO, scores={"a_0": 1, "b_0": 1}), workers=1)
    with pytest.warns(UserWarning, match="the highest wins and a tie draws"):
        match(others="bot:idle", episodes=2, venue=venue)


def test_a_score_is_not_remembered_from_an_earlier_episode(inline, toy, play):
    arena = inline(toy, {"script": {1: {"agents": [], "infos": {"red_0": {"score": 1}}}}})
    assert play(arena).teams["red"].score == [1]
    arena.envs[0].script = {1: {"agents": []}}
    arena.reset(np.array([True]))
    assert play(arena).teams["red"].score == [0.5]


@pytest.mark.parametrize("winner", ["best", "red>", ">1", "red>nan", "red>=1", None])
def test_a_bad_rule_is_refused(inline, toy, refused, winner):
    refused("winner cannot be", inline, toy, winner=winner)


def test_a_rule_must_name_a_team(inline, toy, refused):
    refused("the teams are red, blue; did you mean red", inline, toy, winner="reds>0")


@pytest.mark.parametrize(
    ("scores", "message"),
    [({"a_1": 37}, "a_1 ended with .* 37.*set winner"), ({"a_0": 1, "a_2": 0}, "a_0 and a_2 of team a")],
)
def test_a_score_that_is_no_result_is_refused(inline, toy, play, refused, scores, message):
    arena = inline(toy, ending(TWO, scores=scores))
    play(arena)
    refused(message, play, arena)
