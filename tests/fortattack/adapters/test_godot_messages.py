"""Messages alone, with no game process."""

import json
import random
import socket
import time
from types import SimpleNamespace

import numpy as np
import pytest

from fortattack import InputError
from fortattack.adapters.godot.agents import AgentTable
from fortattack.adapters.godot.client import read_message, write_message
from fortattack.adapters.godot.messages import Nonsense
from fortattack.envs.pettingzoo.teams import form_teams

INFO = {
    "type": "env_info",
    "n_agents": 2,
    "agent_policy_names": ["red", "blue"],
    "observation_space": {
        "opponents": {"space": "box", "size": [2, 3]},
        "mode": {"space": "discrete", "size": 3},
        "eye_2d": {"space": "box", "size": [1, 2, 2]},
    },
    "action_space": [
        {"move": {"action_type": "continuous", "size": 2.0}},
        {"fire": {"action_type": "discrete", "size": 2}},
    ],
}
SEEN = {"opponents": [1, 2, 3, 4, 5, True], "mode": 2.0, "eye_2d": "00ff1020"}
STEP = {"type": "step", "obs": [SEEN, SEEN], "reward": [1, 2], "done": [False, True], "info": [{}, {"score": 1}]}
BOTH = ["red_0", "blue_0"]


def encoded(message, **changes):
    return json.dumps(message | changes).encode()


def table(**changes):
    return AgentTable(encoded(INFO, **changes), most_numbers=1000)


def seeing(**changes):
    return encoded(STEP, obs=[SEEN, SEEN | changes])


def test_each_kind_of_observation():
    seen = table().read_step(encoded(STEP), BOTH)[0]["blue_0"]
    assert table().agents["blue_0"].observations.contains(seen)
    assert seen["opponents"].tolist() == [[1, 2, 3], [4, 5, 1]]
    assert (seen["mode"], seen["eye_2d"].tolist()) == (2, [[[0, 255], [16, 32]]])


@pytest.mark.parametrize(
    ("policies", "teams"),
    [(["team1", "team2"], ["team1", "team2"]), (["player", "player"], ["players"]), ([], ["agent"])],
)
def test_each_policy_is_one_team(policies, teams):
    assert list(form_teams(list(table(agent_policy_names=policies).agents), {})) == teams


def test_keyed_replies_follow_the_numbers_in_their_names_and_may_leave_out_the_dead():
    game = table(n_agents=11, agent_policy_names=[], action_space=INFO["action_space"][0])
    keys = sorted(f"jet_{number}" for number in range(11))
    game.read_reset(encoded({"type": "reset", "obs": dict.fromkeys(keys, SEEN)}))
    reply = {"obs": {"jet_10": SEEN}, "reward": {"jet_10": 7}, "done": {"jet_10": True}, "info": {"jet_2": {"a": 1}}}
    assert game.read_step(encoded(reply), ["agent_10"])[1:] == ({"agent_10": 7}, {"agent_10": True}, {"agent_10": {}})
    with pytest.raises(Nonsense, match="no obs for its agent 'jet_2'"):
        game.read_step(encoded(reply), ["agent_2"])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (encoded(INFO, n_agents=0), "n_agents"),
        (encoded(INFO, n_agents=10**9), "n_agents"),
        (encoded(INFO, n_agents=3), "2 entries of agent_policy_names for 3 agents"),
        (encoded(INFO, observation_space={"obs": {"space": "box", "size": [2**40, 2**40]}}), "too large"),
        (encoded(INFO, action_space={"a": {"action_type": "wish", "size": 1}}), "wish"),
        (encoded(INFO, agent_policy_names=["red\n", "blue"]), "agent_policy_names"),
        # Each of these once gave the wrong teams without a word.
        (encoded(INFO, agent_policy_names="null"), "agent_policy_names"),
        (encoded(INFO, agent_policy_names=["red", "red_"]), "too alike"),
        (encoded(INFO).replace(b"policy_n", b"policy_n\xff"), "not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_nonsense_in_env_info(body, cause):
    with pytest.raises(Nonsense, match=cause):
        AgentTable(body, most_numbers=1000)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not JSON"),
        (b"[]", "Expected `object`"),
        (b'{"obs": ' + b"[" * 100_000, "not JSON"),
        (encoded(STEP).replace(b"[1, 2]", b"[1, nan]"), "not JSON, near .*nan"),  # as Godot 3 writes it
        (encoded(STEP).replace(b"info", b"in\xffo"), "not UTF-8"),
        (encoded(STEP, type="reset"), "reset"),
        (encoded(STEP, reward=[1]), "1 entries of reward for 2 agents"),
        (encoded(STEP, reward=[1, "nan"]), "reward that is NaN"),
        (encoded(STEP, reward=[1, 1e39]), "too large"),
        (encoded(STEP, done=[False, 2]), r"done\[1\]"),
        (encoded(STEP, info=[{}, 3]), r"info\[1\]"),
        (encoded(STEP, obs=[SEEN, None]), "blue_0 that has no 'opponents'"),
        (seeing(opponents=[[1, 2]] * 3), r"shape is \[3, 2\], not \[2, 3\]"),
        (seeing(opponents=[[1], [1, 2]]), "'opponents' does not fit"),
        (seeing(opponents=[None] * 6), "null, NaN or infinity"),
        (seeing(opponents=[1e39] * 6), "null, NaN or infinity"),
        (seeing(mode=3), "from 0 to 2"),
        (seeing(mode=0.5), "from 0 to 2"),
        (seeing(eye_2d="zz"), "'eye_2d' does not fit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_nonsense_in_a_step(body, cause):
    with pytest.raises(Nonsense, match=cause):
        table().read_step(body, BOTH)


@pytest.mark.filterwarnings("error")
def test_a_mangled_step_is_refused_in_one_line_or_else_fits_the_spaces():
    rng, game, refused = random.Random(0), table(), 0
    scraps = [b"", b"null", b"[]", b"{}", b'"\\n"', b"1e999", b"9" * 400, b"-1", b"\xff", b",", b"true"]
    for _ in range(2000):
        body = bytearray(encoded(STEP))
        at = rng.randrange(len(body))
        body[at : at + rng.choice([0, 1, 1, 3, 6])] = rng.choice(scraps)
        try:
            observations, rewards, *_ = game.read_step(bytes(body), BOTH)
        except Nonsense as error:
            refused += 1
            assert str(error).isprintable() and len(str(error)) < 400
        else:
            assert all(game.agents[agent].observations.contains(observations[agent]) for agent in BOTH)
            assert np.isfinite(list(rewards.values())).all()
    assert 0 < refused < 2000


@pytest.mark.parametrize("action", [None, 1, np.ones(2), {}, {"move": [1]}, {"move": [0, np.nan]}])
def test_an_action_that_does_not_fit_is_the_callers_mistake(action):
    with pytest.raises(InputError, match="the action of red_0 must be a dict whose 'move' is in Box"):
        table().rows({"red_0": action}, ["red_0"])


def test_a_message_may_come_byte_by_byte_and_be_as_long_as_the_cap():
    def stream():
        pieces = iter(b"\x03\0\0\0abc")
        return SimpleNamespace(settimeout=float, recv=lambda _: bytes([next(pieces)]))

    assert read_message(stream(), 3, time.monotonic() + 60) == b"abc"
    with pytest.raises(Nonsense, match="3 bytes, over max_message_bytes"):
        read_message(stream(), 2, time.monotonic() + 60)


def test_a_length_counts_bytes_and_a_game_that_does_not_read_times_out():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        write_message(ours, {"a": "é"}, time.monotonic() + 60)
        assert theirs.recv(99) == b'\x0a\0\0\0{"a":"\xc3\xa9"}'
        with pytest.raises(TimeoutError):
            write_message(ours, {"a": " " * 10**7}, time.monotonic() + 0.1)
