import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

from fortattack.envs.spaces import Actions

MIXED = Dict(aim=Box(0, 10, (1,)), fire=Tuple([Discrete(2), MultiDiscrete([3])]))


@pytest.mark.parametrize(
    ("space", "actions", "given", "taken"),
    [
        (Discrete(3, start=-1), Actions((3,)), 0, -1),
        (MultiDiscrete([4]), Actions((4,)), 3, [3]),
        (
            MultiDiscrete([[2, 3], [4, 5]], start=[[0, 0], [0, 9]]),
            Actions((2, 3, 4, 5)),
            [1, 2, 3, 4],
            [[1, 2], [3, 13]],
        ),
        (MultiBinary([2, 1]), Actions((2, 2)), [1, 0], [[1], [0]]),
        (Box(2, 6, (2, 2)), Actions((), 4), [-7, 0, 0.5, 7], [[2, 4], [5, 6]]),
        (Box(np.array([0.1, 5]), np.array([0.7, 5]), dtype=np.float64), Actions((), 2), [1, -1], [0.7, 5]),
        (Box(0, 2, ()), Actions((), 1), [0], 1),
        (MIXED, Actions((2, 3), 1), [1, 2, -0.5], {"aim": [2.5], "fire": (1, [2])}),
    ],
)
def test_the_game_gets_actions_of_its_own_space(inline, toy, space, actions, given, taken):
    arena = inline(toy, {"agents": ["a_0"], "acts": space})
    assert arena.spaces["a"].actions == actions
    assert ("action_mask" in arena.observe("a")) == bool(actions.choices)
    arena.step({"a": np.array([[given]], actions.dtype)})
    action = arena.envs[0].played[0]["a_0"]
    assert space.contains(action) and getattr(action, "dtype", space.dtype) == space.dtype
    np.testing.assert_equal(action, taken)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (Box(0, np.inf, (2,)), "blue_0 acts in an unbounded Box"),
        (Box(0, np.finfo(np.float32).max, (2,)), "blue_0 acts in an unbounded Box"),
        (Box(0, 3, (2,), np.int64), "blue_0 has an unsupported action space, Box of int64"),
        (Tuple([Discrete(2), Text(3)]), "blue_0 has an unsupported action space, Text"),
        (Dict(), "blue_0 has an unsupported action space, Dict"),
    ],
)
def test_an_unsupported_space_is_refused_with_the_agents_name(inline, toy, refused, space, message):
    refused(message, inline, toy, {"acts": {"red_0": Discrete(2), "blue_0": space}})


def test_a_mixed_team_is_padded_and_the_mask_hides_what_an_agent_lacks(inline, toy):
    acts = {"a_0": MultiDiscrete([1, 2]), "a_1": Discrete(3), "a_2": Box(0, 4, (1,))}
    script = {0: {"infos": {"a_0": {"action_mask": [1, 0, 1]}}}}
    arena = inline(toy, {"agents": list(acts), "acts": acts, "script": script})
    assert arena.spaces["a"].actions == Actions((3, 2), 1)
    assert arena.observe("a")["action_mask"].tolist() == [[[1, 0, 0, 0, 1, 0], [1, 1, 1, 0, 0, 0], [0, 0, 0, 0, 0, 1]]]
    arena.step({"a": np.array([[[0, 1, np.nan], [2, 9, 9], [9, 9, 0.5]]])})
    np.testing.assert_equal(arena.envs[0].played[0], {"a_0": [0, 1], "a_1": 2, "a_2": [3]})


def test_numbers_are_padded_too(inline, toy):
    acts = {"a_0": Box(0, 1, (1,)), "a_1": Box(0, 1, (2,))}
    assert inline(toy, {"agents": list(acts), "acts": acts}).observe("a")["action_mask"].tolist() == [[[1, 0], [1, 1]]]


@pytest.mark.parametrize(
    ("space", "mask", "expected"),
    [
        (Discrete(3), np.array([0.0, 1.0, 1.0]), [0, 1, 1]),
        (Discrete(3), [False, False, False], [0, 0, 0]),
        (MultiDiscrete([2, 3]), np.array([1, 0, 0, 1, 1], np.int8), [1, 0, 0, 1, 1]),
        (MultiDiscrete([2, 3]), (np.array([1, 0]), np.array([0, 1, 1])), [1, 0, 0, 1, 1]),
        (MultiDiscrete([[1, 2], [1, 2]]), np.array([[1, 0, 1], [0, 1, 0]]), [1, 0, 1, 0, 1, 0]),
        (MultiDiscrete([[1, 2], [1, 2]]), (([1], [0, 1]), ([0], [1, 0])), [1, 0, 1, 0, 1, 0]),
        (MultiBinary(3), np.array([0, 1, 2], np.int8), [1, 0, 0, 1, 1, 1]),  # always off, always on, free
        (MultiBinary([2, 1]), np.array([[2], [1]], np.int8), [1, 1, 0, 1]),
        (MultiBinary(2), np.array([1, 0, 1, 1], np.int8), [1, 0, 1, 1]),
        (Dict(a=Discrete(2), b=MultiBinary(2)), {"a": [0, 1], "b": np.int8([2, 0])}, [0, 1, 1, 1, 1, 0]),
        (MIXED, ([0, 1], [1, 0, 0]), [0, 1, 1, 0, 0, 1]),
        (MIXED, {"fire": (None, ([1, 0, 0],)), "aim": None}, [1, 1, 1, 0, 0, 1]),
        (Tuple([Box(0, 1, (1,)), Discrete(2)]), (None, [0, 1]), [0, 1, 1]),
    ],
)
def test_a_mask_in_the_info_holds_for_its_step_alone(inline, toy, play, space, mask, expected):
    arena = inline(toy, {"agents": ["a_0"], "acts": space, "script": {1: {"infos": {"a_0": {"action_mask": mask}}}}})
    masks = []
    for _ in range(3):
        masks.append(arena.observe("a")["action_mask"][0, 0].tolist())
        play(arena)
    assert masks == [[1] * len(expected), expected, [1] * len(expected)]


@pytest.mark.parametrize("mask", [np.array([True, False]), np.int8([0, 3]), np.int8([2, 2, 2])])
def test_a_mask_of_switches_in_neither_form_is_refused(inline, toy, refused, mask):
    script = {0: {"infos": {"blue_0": {"action_mask": mask}}}}
    refused("action mask of blue_0", inline, toy, {"acts": MultiBinary(2), "script": script})


@pytest.mark.parametrize("key", ["observation", "observations", "obs"])
@pytest.mark.parametrize(("seen", "value"), [(Box(0, 9, (1,)), [7]), (Dict(x=Box(0, 9, (1,))), {"x": [7]})])
def test_a_mask_beside_a_space_that_does_not_declare_it(inline, toy, key, seen, value):
    arena = inline(toy, {"seen": seen, "observe": lambda agent: {key: value, "action_mask": [0, 1, 1]}})
    assert arena.observe("red")["action_mask"].tolist() == [[[0, 1, 1]]]
    assert arena.observe("red")["own"].tolist() == [[[7]]]


def test_any_other_dict_for_a_bare_space_is_refused(inline, toy, refused):
    observe = {"observe": lambda agent: {"hand": [1], "pile": [2], "action_mask": [1, 1, 1]}}
    refused("red_0 .* a dict of hand, pile, action_mask, but the space is no Dict", inline, toy, observe)


def test_a_mask_in_the_observation(inline, toy):
    seen = Dict(action_mask=MultiBinary(3), x=Discrete(2))
    arena = inline(toy, {"seen": seen, "observe": lambda agent: {"x": 0, "action_mask": [agent == "red_0", 0, 1]}})
    assert arena.observe("red")["action_mask"].tolist() == [[[1, 0, 1]]]
    assert arena.observe("blue")["action_mask"].tolist() == [[[0, 0, 1]]]


@pytest.mark.parametrize("mask", [[1], [1, 1, 1, 1], [], 1, "yes", [0, -np.inf, 0], {"move": [1, 1, 1]}])
def test_a_bad_mask_is_refused(inline, toy, refused, mask):
    script = {0: {"infos": {"blue_0": {"action_mask": mask}}}}
    refused("action mask of blue_0 must have a 0 or 1 for each of its 3 options", inline, toy, {"script": script})


def test_bad_actions_are_refused_before_any_game_moves(inline, toy, refused):
    arena = inline(toy, {"acts": {"red_0": Discrete(3), "blue_0": Box(0, 1, (1,))}})
    good = {"red": np.array([[2]]), "blue": np.zeros((1, 1, 1))}
    refused("red_0 cannot play 3: expected 0 to 2", arena.step, good | {"red": np.array([[3]])})
    refused("blue_0 cannot play nan", arena.step, good | {"blue": np.full((1, 1, 1), np.nan)})
    refused(r"team red needs actions of shape \[1, 1\]", arena.step, good | {"red": np.array([2])})
    refused("team blue needs actions", arena.step, {"red": good["red"]})
    arena.step(good)
    assert len(arena.envs[0].played) == 1
