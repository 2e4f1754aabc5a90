from dataclasses import replace

import numpy as np
import pytest

from eval.replays.attention import Attention
from eval.replays.replay import Replay
from fortattack import Game, InputError, Outcome
from fortattack.game.drawing import Focus, draw_frame
from fortattack.game.rules import ALIVE


@pytest.fixture
def replay():
    """Three steps of 2 against 3. Only the attackers have attention, and of them agent 3 lives longest."""
    rng, game = np.random.default_rng(0), Game(num_guards=2, num_attackers=3, max_steps=3, seed=0)
    actions, states = rng.integers(5, 8, (3, 5)), [game.state[0].copy()]
    for action in actions:
        game.step(action[None])
        states.append(game.state[0].copy())
    states = np.array(states)
    states[1:, 2, ALIVE] = states[2:, 4, ALIVE] = 0
    attention = Attention(rng.random((3, 2, 2, 3, 3), np.float32), rng.random((3, 1, 2, 3, 2), np.float32))
    return Replay(states, actions, Outcome.TIME_UP, 2, attention={"attackers": attention})


def test_a_frame_shows_its_own_step_and_the_last_round_averaged_over_heads(replay):
    attention = replay.attention["attackers"]
    focus = Focus(3, attention.teammates[1, 1, :, 1].mean(0), attention.opponents[1, 0, :, 1].mean(0))
    expected = draw_frame(replay.states[1], 2, actions=replay.actions[1], step=1, focus=focus)
    assert np.array_equal(list(replay.frames(3))[1], expected)


def test_only_the_last_frame_shows_the_outcome(replay):
    pairs = zip(replay.frames(), replace(replay, outcome=Outcome.PLAYING).frames(), strict=True)
    assert [np.array_equal(*pair) for pair in pairs] == [True, True, True, False]


def test_the_default_is_the_longest_lived_agent_with_attention(replay):
    default = next(replay.frames())
    assert [np.array_equal(default, next(replay.frames(agent))) for agent in (2, 3, 4)] == [False, True, False]


def test_frames_keep_their_size_after_the_agent_dies(replay):
    assert len({frame.shape for frame in replay.frames(2)}) == 1


def test_two_scripts_give_the_game_alone(replay):
    first = next(replace(replay, attention={}).frames())
    assert np.array_equal(first, draw_frame(replay.states[0], 2, actions=replay.actions[0]))


@pytest.mark.parametrize(("agent", "message"), [(5, "from 0 to 4"), (-1, "from 0 to 4"), (0, "no attention")])
def test_a_bad_agent_is_refused_before_any_frame_is_asked_for(replay, agent, message):
    with pytest.raises(InputError, match=message):
        replay.frames(agent)


@pytest.mark.parametrize(("name", "file"), [("x", "x.npy"), ("x.npy", "x.npy"), ("lr0.5", "lr0.5.npy")])
def test_states_are_saved_as_the_original_did(replay, tmp_path, name, file):
    assert replay.save_states(tmp_path / name) == tmp_path / file
    saved = np.load(tmp_path / file)
    assert saved.dtype == np.float64
    assert np.array_equal(saved, replay.states)


def test_attention_is_saved_raw_and_loads_without_pickles(replay, tmp_path):
    with np.load(replay.save_attention(tmp_path / "weights"), allow_pickle=False) as file:
        saved = dict(file)
    assert np.array_equal(saved["attackers_teammates"], replay.attention["attackers"].teammates)
    assert np.array_equal(saved["attackers_opponents"], replay.attention["attackers"].opponents)
    assert "guards_teammates" not in saved


def test_saving_no_attention_is_refused(replay, tmp_path):
    with pytest.raises(InputError, match="neither team"):
        replace(replay, attention={}).save_attention(tmp_path / "weights")
    assert not list(tmp_path.iterdir())
