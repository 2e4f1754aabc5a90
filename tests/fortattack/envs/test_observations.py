import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence, Text, Tuple

from fortattack import InputError
from fortattack.envs.pettingzoo.observations import Reader


@pytest.fixture
def shown(inline, toy):
    def show(space, value):
        """The parts that the arena makes of one observation."""
        arena = inline(toy, {"agents": ["a_7"], "seen": space, "observe": lambda agent: value})
        parts = {name: arena.observe("a")[name][0, 0] for name in arena.spaces["a"].shapes}
        assert {name: part.shape for name, part in parts.items()} == arena.spaces["a"].kinds[0].shapes
        assert all(part.dtype == np.float32 for part in parts.values())
        return parts

    return show


@pytest.mark.parametrize(
    ("space", "value", "vector"),
    [
        (Box(-np.inf, np.inf, (2, 2), np.float64), np.array([[1.0, 2], [3, 4]]), [1, 2, 3, 4]),
        (Box(0, 9, ()), 3.0, [3]),
        (Box(0, 9, (2,), np.int32), [4, 5], [4, 5]),
        (Box(0, 255, (3,), np.uint8), np.array([0, 51, 255], np.uint8), [0, 0.2, 1]),
        (Box(0, 1, (2,), np.uint8), np.array([0, 1], np.uint8), [0, 1]),
        (Discrete(3, start=-1), np.int64(0), [0, 1, 0]),
        (MultiDiscrete([[2], [3]], start=[[0], [5]]), np.array([[1], [5]]), [0, 1, 1, 0, 0]),
        (MultiDiscrete([200, 200], np.uint8), np.array([0, 199], np.uint8), [1, *[0] * 398, 1]),
        (MultiBinary([2, 1, 1]), np.array([[[1]], [[0]]], np.int8), [1, 0]),
        (Dict(a=Tuple([Discrete(2), Box(0, 9, (1,))]), b=Box(0, 1, (0,))), {"a": (1, [7]), "b": []}, [0, 1, 7]),
    ],
)
def test_flat_parts_make_the_vector(shown, space, value, vector):
    parts = shown(space, value)
    assert list(parts) == ["own"]
    np.testing.assert_allclose(parts["own"], vector)


@pytest.mark.parametrize(
    ("shape", "channels"),
    [((13, 13, 5), 2), ((6, 11, 11), 0), ((6, 7, 2), 2), ((8, 8, 27), 2), ((3, 6, 7), 0), ((27, 8, 8), 0)],
)
def test_maps_are_channels_last(shown, shape, channels):
    value = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    np.testing.assert_allclose(
        shown(Box(0, 255, shape, np.uint8), value)["map0"], np.moveaxis(value, channels, 2) / 255
    )


@pytest.mark.parametrize(
    ("shape", "channels", "axis", "note"),
    [
        ((6, 7, 8), "auto", 0, "6 × 7 × 8 is read with its channels first: 6 of 7 × 8. If they come last, give --ch"),
        ((6, 7, 2), "auto", 2, "6 × 7 × 2 is read with its channels last: 2 of 6 × 7. If they come first, give --ch"),
        ((3, 3, 3), "auto", 2, "3 × 3 × 3 is read with its channels last"),
        ((3, 3, 2), "auto", 2, ""),
        ((6, 7, 8), "last", 2, ""),
        ((3, 3, 3), "first", 0, ""),
    ],
)
def test_a_shape_with_two_readings_says_which_it_got(inline, toy, shape, channels, axis, note):
    value = np.random.default_rng(0).random(shape, np.float32)
    arena = inline(toy, {"seen": Box(0, 1, shape), "observe": lambda agent: value}, channels=channels)
    np.testing.assert_equal(arena.observe("red")["map0"][0, 0], np.moveaxis(value, axis, 2))
    assert [note in text for text in arena.notes[1:]] == [True] * bool(note)


def test_judging_and_resuming_read_maps_as_training_did(toy, training, tmp_path):
    from eval.play.conditions import game_config
    from eval.play.origins import origin_of

    def board():
        return toy(seen=Box(0, 1, (2, 3, 4)), observe=lambda agent: np.zeros((2, 3, 4)))

    assert "--channels last" in training(board).notes[1]
    first = training(board, channels="last", test=False, save_dir=tmp_path)
    first.run()
    judged = game_config({"env_name": first.venue.name}, [origin_of(str(tmp_path), "red")]).venue()
    assert judged.conditions() == ["Maps have their channels last."]
    resumed = training(board, continue_training=True, load_dir=tmp_path)
    assert resumed.master.arena.spaces["red"].kinds[0].shapes == {"own": (0,), "map0": (2, 3, 4)}


def test_only_top_level_opponents_stay_rows_and_a_mask_is_no_part(shown):
    rows, image = Box(0, 9, (2, 3)), Box(0, 9, (4, 4, 1))
    space = Dict(action_mask=MultiBinary(3), far=image, memory=Dict(opponents=rows), near=image, opponents=rows)
    value = {"action_mask": [1, 1, 0], "memory": {"opponents": np.full((2, 3), 2)}, "opponents": np.eye(2, 3)}
    parts = shown(space, value | {"far": np.full((4, 4, 1), 3), "near": np.full((4, 4, 1), 4)})
    assert parts["own"].tolist() == [2] * 6 and parts["opponents"].tolist() == [[1, 0, 0], [0, 1, 0]]
    assert (parts["map0"] == 3).all() and (parts["map1"] == 4).all()


def test_a_one_hot_forgets_the_step_before(inline, toy, play):
    script = {step: {"observations": {"a_0": (step, [step])}} for step in range(2)}
    arena = inline(toy, {"agents": ["a_0"], "seen": Tuple([Discrete(2), MultiDiscrete([2])]), "script": script})
    before = arena.observe("a")
    play(arena)
    assert arena.observe("a")["own"].tolist() == [[[0, 1, 0, 1]]]
    assert before["own"].tolist() == [[[1, 0, 1, 0]]]  # the caller may keep what it was given


@pytest.mark.parametrize(
    ("space", "value", "message"),
    [
        (Text(5), "hello", "a_7 has an unsupported observation space, Text"),
        (Dict(log=Sequence(Discrete(2))), {"log": ()}, "a_7 has an unsupported observation space, Sequence"),
        (Box(0, 1, (2, 2, 2, 2)), np.zeros((2, 2, 2, 2)), r"a_7 .* Box of float32 \[2, 2, 2, 2\]"),
        (Box(0, 1, (3,)), np.zeros(1), r"a_7 does not fit .* \(1,\), not \(3,\)"),  # it would broadcast
        (Box(0, 1, (2, 3)), np.zeros((3, 2)), "a_7 does not fit"),
        (Box(0, 1, (1,)), {"x": 1}, "a_7 does not fit"),
        (Box(0, 1, (1,)), None, "a_7 is in env.agents, but the game gave it no observation"),
        (Dict(x=Discrete(2)), {}, "a_7 does not fit .* no 'x'"),
        (Discrete(3), -1, "a_7 does not fit"),
        (Discrete(3), np.nan, "a_7 does not fit"),
        (MultiDiscrete([2, 2]), [2, 0], "a_7 does not fit"),
        (MultiDiscrete([2, 2]), [np.nan, 0], "a_7 does not fit"),
        (Box(0, 1, (2,)), [0, np.nan], "a_7 holds NaN"),
        (Box(0, 1, (2, 2, 1)), np.full((2, 2, 1), np.inf), "a_7 holds NaN or infinity"),
    ],
)
def test_a_bad_observation_is_refused_with_the_agents_name(shown, refused, space, value, message):
    refused(message, shown, space, value)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"observations": {"blue_0": [np.nan]}}, "observation of blue_0 holds NaN"),
        ({"rewards": {"blue_0": np.nan}}, "gave blue_0 a reward of nan"),
        ({"rewards": {"blue_0": -np.inf}}, "gave blue_0 a reward of -inf"),
        ({"rewards": {"blue_0": None}}, "reward of blue_0 cannot be None"),
        ({"rewards": {"blue_0": np.zeros(2)}}, "reward of blue_0 cannot be"),
        ({"rewards": {"ghost": 1}}, "ghost is not in the game's possible_agents"),
        ({"agents": ["red_0", "ghost"], "rewards": {}}, "ghost is not in the game's possible_agents"),
    ],
)
def test_a_bad_step_is_refused_with_the_agents_name(inline, toy, play, refused, entry, message):
    arena = inline(toy, games=3)
    arena.envs[2].script = {1: entry}
    refused(message, play, arena)


def test_a_later_reset_is_checked_too(inline, toy, refused):
    arena = inline(toy, games=2)
    arena.envs[1].script = {0: {"observations": {"red_0": [np.nan]}}}
    refused("red_0 holds NaN", arena.reset, np.array([False, True]))


def test_the_state_is_flat_and_final(inline, toy, play):
    class Stateful(toy):
        def state(self):
            return {"clock": self.steps, "board": np.eye(2)}

    arena = inline(Stateful, max_steps=2, state=True)
    assert [space.state_size for space in arena.spaces.values()] == [5, 5]
    for _ in range(3):
        play(arena)
    assert arena.observe("blue")["state"].tolist() == [[2, 1, 0, 0, 1]]
    assert "state" not in inline(Stateful).observe("blue")


def test_a_missing_state_is_made_of_all_observations(inline, toy):
    def unimplemented():
        raise NotImplementedError

    for arguments in ({}, {"state": unimplemented}):
        arena = inline(toy, arguments, state=True)
        seen = [arena.observe(team) for team in arena.team_sizes]
        everyone = [number for obs in seen for number in obs["own"][0].ravel()]
        assert everyone and all(obs["state"][0].tolist() == everyone for obs in seen)
        assert "no state()" in arena.notes[-1]


def test_a_bad_state_is_refused(inline, toy, play, refused):
    refused(r"state\(\) holds NaN", inline, toy, {"state": lambda: [np.nan]}, state=True)
    arena = inline(toy, {"state": lambda: [1, 2]}, state=True)
    arena.envs[0].state = lambda: [1]
    refused("from 2 numbers to 1", play, arena)


@pytest.mark.parametrize("end", ["terminated", "truncated"])
def test_a_game_may_fail_to_give_only_a_state_that_is_never_valued(inline, toy, play, end):
    arena = inline(toy, {"state": lambda: [4], "script": {1: {end: ["red_0", "blue_0"]}}}, state=True)
    arena.envs[0].state = lambda: 1 / 0
    if end == "terminated":
        assert play(arena).done.all() and arena.observe("red")["state"] == [[4]]
    else:
        with pytest.raises(ZeroDivisionError):
            play(arena)


@pytest.mark.parametrize(
    "picture",
    [np.full((2, 4, 3), 51), np.full((2, 4, 4), 51, np.uint8), np.full((2, 4), 0.2)],
    ids=["rgb", "rgba", "grey"],
)
def test_frames_are_rgb_bytes(inline, toy, picture):
    arena = inline(toy, {"render": lambda: picture}, frames=True)
    assert arena.envs[0].render_mode == "rgb_array"
    np.testing.assert_array_equal(arena.frame(0), np.full((2, 4, 3), 51, np.uint8), strict=True)


def test_a_game_that_cannot_draw_is_refused(inline, toy, refused):
    refused("cannot draw", inline, lambda: toy(), frames=True)
    refused("cannot draw", inline(toy, frames=True).frame, 0)
    refused("cannot draw", inline(toy, {"render": lambda: "x|o"}, frames=True).frame, 0)
    refused("frames=True", inline(toy).frame, 0)
    refused("game cannot be 1", inline(toy, frames=True).frame, 1)


def test_a_part_that_is_too_wide_or_does_not_fit_is_named():
    with pytest.raises(InputError, match=r'"armies" in the observation of a_0 is read one-hot, as 2,500,000.*Box'):
        Reader(Dict({"armies": MultiDiscrete(np.full((5, 5), 100_000))}), "a_0")
    reader = Reader(Dict({"fuel": Box(0, 1, (1,)), "task": MultiDiscrete([2])}), "a_0")
    with pytest.raises(ValueError, match='in "task", the shape is'):
        reader.writer({"own": np.zeros(3, np.float32)})({"fuel": np.ones(1), "task": 1})
