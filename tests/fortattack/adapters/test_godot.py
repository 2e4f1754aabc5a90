"""Whole games: against a stand-in process, and with `--worlds` against the real engine."""

import gc
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test

from fortattack import InputError, PettingZooVenue
from fortattack.adapters.godot import parallel_env
from fortattack.adapters.godot.settings import GodotSettings, command_for
from fortattack.utils.errors import GameError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes in /proc")

ROOT = Path(__file__).resolve().parents[3]
SCENE = ROOT / "examples" / "godot"
INFO = {
    "type": "env_info",
    "n_agents": 3,
    "agent_policy_names": ["red", "blue", "red"],
    "observation_space": {"obs": {"space": "box", "size": [1]}},
    "action_space": {"move": {"action_type": "continuous", "size": 2}, "fire": {"action_type": "discrete", "size": 2}},
}
SEEN = [{"obs": [0]}, {"obs": [1]}, {"obs": [2]}]
ACTION = {"move": np.array([0.5, -7], np.float32), "fire": np.int64(1)}


def step(*done, **more):
    return {"type": "step", "obs": SEEN, "reward": [10, 11, 12], "done": done, **more}


ALL_DONE, NONE_DONE = step(True, True, True), step(False, False, False)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def works_in(folder, process):
    try:
        return (process / "cwd").samefile(folder)
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + 20
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return met


def play(env):
    return env.step(dict.fromkeys(env.agents, ACTION))


class StandIn:
    def __init__(self, folder):
        self._plan, self._log, self.envs = folder / "plan", folder / "plan.log", []
        self._log.touch()

    def arguments(self, replies=(), **plan):
        usual = {"env_info": [INFO], "reset": [{"type": "reset", "obs": SEEN}], "action": [step(True, True, True)]}
        self._plan.write_text(json.dumps({"replies": usual | dict(replies), **plan}))
        script = Path(__file__).with_name("godot_stand_in.py")
        return {"game": sys.executable, "args": ["-I", "-S", str(script), str(self._plan)]}

    def env(self, replies=(), plan=(), **arguments):
        self.envs.append(parallel_env(**self.arguments(replies, **dict(plan)), **arguments))
        return self.envs[-1]

    def noted(self, key):
        return [entry[key] for entry in map(json.loads, self._log.read_text().splitlines()) if key in entry]

    def is_gone(self):
        return eventually(lambda: not any(works_in(self._plan.parent, pid) for pid in Path("/proc").glob("[0-9]*")))


@pytest.fixture
def stand_in(tmp_path):
    yield (game := StandIn(tmp_path))
    for env in game.envs:
        env.close()
    assert game.is_gone()


@pytest.mark.filterwarnings("error")
def test_it_is_a_pettingzoo_game(stand_in):
    parallel_api_test(stand_in.env({"action": [step(False, True, False), step(True, False, True)]}))


def test_a_whole_conversation(stand_in):
    last = step(True, False, True, info=[{"truncated": True}, {}, {"score": 1}])
    env = stand_in.env({"action": [step(False, True, False), last], "call": [{"returns": [7]}]}, action_repeat=4)
    observations, _ = env.reset(seed=5)
    assert {agent: seen["obs"].item() for agent, seen in observations.items()} == {"red_0": 0, "blue_0": 1, "red_1": 2}
    assert play(env)[1:3] == (
        {"red_0": 10, "blue_0": 11, "red_1": 12},
        {"red_0": False, "blue_0": True, "red_1": False},
    )
    _, _, terminated, truncated, infos = play(env)
    assert (terminated, truncated) == ({"red_0": False, "red_1": True}, {"red_0": True, "red_1": False})
    assert infos["red_1"] == {"score": 1} and not env.agents
    with pytest.raises(InputError, match="call reset"):
        play(env)
    assert env.call("count") == [7]
    env.close()

    clipped, idle = {"move": [0.5, -1], "fire": 1}, {"move": [0, 0], "fire": 0}
    assert stand_in.noted("message") == [
        {"type": "handshake", "major_version": "0", "minor_version": "7"},
        {"type": "env_info"},
        {"type": "reset", "seed": 5},
        {"type": "action", "action": [clipped, clipped, clipped]},
        {"type": "action", "action": [clipped, idle, clipped]},
        {"type": "call", "method": "count"},
        {"type": "close"},
    ]
    ((*words, _),) = stand_in.noted("words")
    assert " ".join(words) == "--headless --disable-render-loop --fixed-fps 60 --action_repeat=4 --env_seed=5"


def test_only_a_first_seed_starts_the_game_anew(stand_in):
    env = stand_in.env()
    assert env.possible_agents == ["red_0", "blue_0", "red_1"]
    env.reset(seed=8)
    env.reset(seed=9)
    assert [words[-2] for words in stand_in.noted("words")] == ["--env_seed=0", "--env_seed=8"]


def test_a_done_that_the_reset_has_set_ends_nothing_and_costs_no_reward(stand_in):
    env = stand_in.env({"action": [ALL_DONE, NONE_DONE, ALL_DONE] * 3})
    for _ in range(3):
        env.reset()
        assert play(env)[1] == {"red_0": 20, "blue_0": 22, "red_1": 24} and len(env.agents) == 3
        assert all(play(env)[2].values())


@pytest.mark.parametrize("replies", [[ALL_DONE], [NONE_DONE, ALL_DONE] * 2 + [ALL_DONE, NONE_DONE]])
def test_an_episode_can_really_end_at_its_first_step(stand_in, replies):
    """Either `done` stays set, or earlier episodes have shown that this game's reset does not set it."""
    env = stand_in.env({"action": replies})
    for _ in range(2):
        env.reset()
        while env.agents:
            play(env)
    env.reset()
    assert play(env)[1] == {"red_0": 10, "blue_0": 11, "red_1": 12} and not env.agents


def camera_replies(picture):
    """As the plugin's RGBCameraSensor3D gives a picture [height, width, channels]."""
    height, width, channels = picture.shape
    space = {"camera_2d": {"space": "box", "size": [channels, height, width]}}
    seen = [{"camera_2d": picture.tobytes().hex()}] * 3
    return {"env_info": [INFO | {"observation_space": space}], "reset": [{"type": "reset", "obs": seen}]}


@pytest.mark.parametrize("channels", [3, 4])
def test_a_camera_is_rendered_and_gives_its_picture(stand_in, channels):
    picture = np.zeros((5, 6, channels), np.uint8)
    picture[1, 4, 0] = 255  # one red pixel
    seen = stand_in.env(camera_replies(picture)).reset(seed=1)[0]["red_0"]["camera_2d"]
    assert seen.shape == (channels, 5, 6) and np.argwhere(seen).tolist() == [[0, 1, 4]]
    assert not {"--headless", "--disable-render-loop"} & set(stand_in.noted("words")[-1])


def test_a_picture_that_is_no_cameras_is_read_as_declared_with_no_window(stand_in):
    picture = np.arange(90, dtype=np.uint8).reshape(5, 6, 3)
    seen = stand_in.env(camera_replies(picture), cameras=False).reset(seed=1)[0]["red_0"]["camera_2d"]
    assert seen.ravel().tolist() == [*range(90)]
    assert ["--headless" in words for words in stand_in.noted("words")] == [True]


def test_an_agent_that_ends_twice_is_refused_unless_the_copies_are_given(stand_in):
    def three_steps(**arguments):
        env = stand_in.env({"action": [step(True, False, False), NONE_DONE, step(True, False, False)]}, **arguments)
        env.reset()
        return [play(env) for _ in range(3)][-1]

    with pytest.raises(InputError, match="give their number as copies"):
        three_steps()
    assert three_steps(copies=1)[1] == {"blue_0": 11, "red_1": 12}


@pytest.mark.parametrize("copies", [2, 3, 4])
def test_copies_must_be_alike(stand_in, copies):
    with pytest.raises(InputError, match=f"3 agents do not make {copies} copies"):
        stand_in.env(copies=copies).reset()


def b_ace_replies():
    """Two jets. One is shot down at the first step, and both are paid when the mission ends at the third."""
    heads = {"fire_input": {"action_type": "discrete", "size": 1}, "turn_input": {"action_type": "discrete", "size": 5}}
    info = {"type": "env_info", "n_agents": 2, "observation_space": INFO["observation_space"], "action_space": heads}

    def keyed(first, second):
        return {"agent_1": second, "agent_0": first}

    steps = [((0, -5), (False, True)), ((1, 0), (False, True)), ((10, 10), (True, True))]
    return {
        "env_info": [info],
        "reset": [{"type": "reset", "obs": SEEN[:2]}],
        "action": [step(obs=keyed(*SEEN[:2]), reward=keyed(*paid)) | {"done": keyed(*done)} for paid, done in steps],
    }


def test_b_ace_is_seeded_obeys_can_fire_and_pays_its_dead(stand_in):
    config = {"env_config": {"max_cycles": 9}, "agents_config": {"blue_agents": {"num_agents": 2}, "red_agents": {}}}
    env = stand_in.env(b_ace_replies(), b_ace=True, **config)
    env.reset(seed=7)
    shoot, idle = {"fire_input": 1, "turn_input": 4}, {"fire_input": 0, "turn_input": 0}
    assert env.action_space("agent_0").contains(shoot)
    steps = [env.step(dict.fromkeys(env.agents, shoot)) for _ in range(3)]
    assert [(paid["agent_1"], ended["agent_1"]) for _, paid, ended, *_ in steps] == [(-5, 0), (0, 0), (10, 1)]
    assert steps[0][0]["agent_1"]["obs"].item() == 1 and not env.agents
    _, sent, asked, *_, last = stand_in.noted("message")
    blue = {"num_agents": 2, "base_behavior": "external"}
    assert sent["agents_config"] == {"blue_agents": blue, "red_agents": {}}
    assert sent["env_config"] == {"max_cycles": 9, "seed": 7} and "--seed=7" in stand_in.noted("words")[0]
    assert (asked, last["action"]) == ({"type": "env_info"}, [shoot, idle])


def test_b_ace_keeps_the_users_own_seed_and_behavior(stand_in):
    config = {"env_config": {"seed": 3}, "agents_config": {"blue_agents": {"base_behavior": "duck"}}}
    with pytest.warns(UserWarning, match="ignores all actions"):
        stand_in.env(b_ace_replies(), b_ace=True, **config).reset(seed=7)
    assert stand_in.noted("message")[1] == {"type": "config", **config}
    assert "--seed=7" not in stand_in.noted("words")[0]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("exit", "exited with status 3"),
        ("exit but for a child", "exited with status 3"),
        ("die", "died of signal 9"),
        ("hang up", "closed the connection"),
        ("freeze", "did not answer action in 1 s: raise timeout"),
        ("drip", "did not answer action in 1 s"),
        ("boast", r"sent a message of 4,294,967,295 bytes, over max_message_bytes \(16,777,216\)"),
        ("babble", "sent a reply that is not JSON, near b'hello'"),
        ("breed", "sent a reply that is not JSON"),  # and starts processes while it is being ended
        ("answer twice", "sent more than the one reply"),
    ],
)
def test_a_game_that_fails_is_explained_and_ended(stand_in, fault, cause):
    env = stand_in.env({"action": [fault]}, timeout=1)
    env.reset()
    with pytest.raises(GameError, match=f"^the Godot game .* {cause}.*\nIts last output:\nabout to {fault}$"):
        play(env)
    assert stand_in.is_gone()
    with pytest.raises(GameError, match="has ended"):
        env.reset()


@pytest.mark.parametrize(
    ("fault", "seconds", "cause"), [("exit", 60, "exited with status 3"), ("freeze", 0.3, "did not connect in 0.3 s")]
)
def test_a_game_that_never_connects(stand_in, fault, seconds, cause):
    with pytest.raises(GameError, match=cause):
        stand_in.env(plan={"start": fault}, start_timeout=seconds).reset()
    assert stand_in.is_gone()


def test_a_game_that_will_not_close_is_killed(stand_in, monkeypatch):
    monkeypatch.setattr("fortattack.adapters.godot.client._TIME_TO_QUIT", 0.3)
    env = stand_in.env({"close": ["freeze"]})
    env.reset()
    env.close()
    assert stand_in.is_gone()


def test_a_dropped_game_ends_and_leaves_no_file_open(stand_in):
    gc.collect()
    before = len(list(Path("/proc/self/fd").iterdir()))
    parallel_env(**stand_in.arguments()).reset()
    assert stand_in.is_gone() and len(list(Path("/proc/self/fd").iterdir())) == before


def test_a_frozen_game_ends_when_its_owner_is_killed(stand_in):
    arguments = stand_in.arguments({"reset": ["freeze"]})
    code = f"from fortattack.adapters.godot import parallel_env; parallel_env(**{arguments}).reset()"
    with subprocess.Popen([sys.executable, "-c", code]) as owner:
        is_frozen = eventually(lambda: len(stand_in.noted("pid")) == 2)
        owner.kill()
    assert is_frozen and stand_in.is_gone()


def test_what_a_game_prints_does_not_pile_up(stand_in):
    env = stand_in.env(plan={"chatter": 400_000})
    for _ in range(12):
        env.reset()
    assert Path(f"/proc/{stand_in.noted('pid')[0]}/fd/1").stat().st_size < 1_500_000


def test_it_waits_on_loopback_for_a_game_that_the_user_starts(stand_in, monkeypatch):
    arguments, games, addresses = stand_in.arguments(), [], []

    def press_play(notice, **_):
        addresses.append(notice.split()[-1].split(":"))
        games.append(subprocess.Popen([arguments["game"], *arguments["args"], f"--port={addresses[0][1]}"]))

    monkeypatch.setattr("builtins.print", press_play)
    env = parallel_env(port=0)
    assert len(env.reset()[0]) == 3 and addresses[0][0] == "127.0.0.1"
    env.close()
    assert games[0].wait(20) == 0


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as ours, pytest.raises(InputError, match="give each game a free port"):
        parallel_env(port=ours.getsockname()[1]).reset()


def test_an_arena_runs_several_at_once_and_passes_on_a_failure_without_a_traceback(stand_in):
    arguments = stand_in.arguments({"action": [step(False, False, False), "exit"]})
    arena = PettingZooVenue("fortattack.adapters.godot", arguments, workers=1).open(3)
    assert arena.team_sizes == {"red": 2, "blue": 1}
    assert sum(map(is_running, stand_in.noted("pid"))) == len({words[-2] for words in stand_in.noted("words")}) == 3
    actions = {"red": np.zeros((3, 2, 3), np.float32), "blue": np.zeros((3, 1, 3), np.float32)}
    assert arena.step(actions).teams["red"].reward.tolist() == [[10, 12]] * 3
    with pytest.raises(GameError, match=r"^the Godot game .* exited with status 3"):
        arena.step(actions)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "give either game"),
        ({"show_window": True, "action_repeat": 2, "b_ace": True}, "give either game"),
        ({"game": SCENE, "port": 0}, "give either game"),
        ({"gaem": SCENE}, "did you mean game"),
        ({"game": SCENE / "nothing"}, "give an exported game"),
        ({"game": SCENE / "hill.gd"}, "make it executable"),
        ({"game": SCENE}, "godot3-server is not installed: run `sudo apt-get install godot3-server`"),
        ({"game": SCENE, "engine": "godot4"}, "godot4 is not installed: set engine"),
        ({"game": SCENE, "host": "127.0.0.2"}, "remove host"),
        ({"port": 0, "host": ""}, "expected an IPv4 address"),
        ({"port": 0, "host": 0}, "expected an IPv4 address"),
        ({"port": 70_000}, "from 0 to 65535"),
        ({"port": 0, "timeout": 0}, "timeout cannot be 0"),
        ({"port": 0, "env_config": {"a": 1}}, "set b_ace"),
    ],
)
def test_bad_arguments_get_one_line(arguments, cause, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=cause) as caught:
        parallel_env(**arguments)
    assert "\n" not in str(caught.value)


def test_paths_may_start_with_a_tilde(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "project.godot").touch()
    (tmp_path / "godot").touch(0o755)
    command = command_for(GodotSettings(game="~", engine="~/godot"))
    assert command[:3] == [str(tmp_path / "godot"), "--path", str(tmp_path)]
    with pytest.raises(InputError, match="is no Godot game"):
        parallel_env(game="~no-such-user/game")


@pytest.mark.parametrize("name", ["Hill.app", "Renamed 2.0.app"])
def test_a_macos_export_or_engine_is_a_folder(tmp_path, name):
    (program := tmp_path / name / "Contents/MacOS/Hill").parent.mkdir(parents=True)
    program.touch(0o755)
    assert command_for(GodotSettings(game=str(tmp_path / name)))[0] == str(program)
    assert command_for(GodotSettings(game=str(SCENE), engine=str(tmp_path / name)))[0] == str(program)


def test_a_file_that_is_no_program(tmp_path):
    (tmp_path / "game.exe").touch(0o755)
    with pytest.raises(InputError, match=r"cannot start .*game\.exe"):
        parallel_env(game=tmp_path / "game.exe").reset()


@pytest.fixture
def hill():
    yield (env := parallel_env(game=SCENE))
    env.close()


@pytest.mark.world
@pytest.mark.filterwarnings("error")
def test_the_real_engine_is_a_pettingzoo_game(hill):
    parallel_api_test(hill)
    assert len(hill.call("observations")) == 4


@pytest.mark.world
@pytest.mark.parametrize(("seeker", "other"), [("red", "blue"), ("blue", "red")])
def test_in_the_real_engine_a_team_that_heads_for_the_hill_wins_and_a_seed_repeats(hill, seeker, other):
    def action(agent, seen):
        way = np.sign(seen["obs"][:2]) * agent.startswith(seeker)
        return {"move": way, "x": way[0] + 1, "y": way[1] + 1}

    def episode(seed):
        (seen, _), history = hill.reset(seed=seed), []
        while hill.agents:
            seen, rewards, *_, infos = hill.step({agent: action(agent, seen[agent]) for agent in hill.agents})
            history.append(rewards)
        return history, infos

    first, second, again = map(episode, (1, 2, 1))
    assert first == again != second
    assert (first[1][f"{seeker}_0"], first[1][f"{other}_0"]) == ({"score": 1}, {"score": 0})


@pytest.mark.world
@pytest.mark.parametrize(("blow", "cause"), [(signal.SIGKILL, "died of signal 9"), (signal.SIGSTOP, "did not answer")])
def test_the_real_engine_killed_or_frozen(blow, cause):
    env = parallel_env(game=SCENE, timeout=2)
    env.reset()
    os.kill(pid := env._client._process.pid, blow)
    with pytest.raises(GameError, match=f"(?s){cause}.*Godot Engine"):
        env.reset()
    assert not is_running(pid)


@pytest.fixture
def lanes(tmp_path):
    """The example's link, with godot_lanes.gd for its game."""
    shutil.copytree(SCENE, tmp_path, dirs_exist_ok=True)
    shutil.copy(Path(__file__).with_name("godot_lanes.gd"), tmp_path / "hill.gd")
    return tmp_path


def whole_episode(env):
    env.reset()
    rewards = []
    while env.agents:
        rewards.append(env.step({agent: {"push": 1} for agent in env.agents})[1])
    return rewards


@pytest.mark.world
@pytest.mark.filterwarnings("error")
def test_in_the_real_engine_the_first_of_several_copies_plays_whole_episodes(lanes):
    with closing(parallel_env(game=lanes, copies=3)) as env:
        assert env.possible_agents == ["left_0", "right_0"]
        for _ in range(3):
            assert [rewards["left_0"] for rewards in whole_episode(env)] == [2, 1, 1, 1]


@pytest.mark.world
def test_in_the_real_engine_copies_that_were_not_declared_are_refused(lanes):
    with closing(parallel_env(game=lanes)) as env, pytest.raises(InputError, match="give their number as copies"):
        whole_episode(env)


@pytest.mark.world
def test_the_example_trains_a_league_and_is_matched_and_swept(tmp_path, monkeypatch, capsys):
    from fortattack_cli import main

    monkeypatch.chdir(ROOT)
    run, game = str(tmp_path / "run"), ["--config", "examples/godot.toml", "--threads", "1"]
    budget = ["--num-games", "2", "--num-steps", "16", "--num-frames", "96", "--league", "--snapshot-interval", "1"]
    assert main(["train", *game, *budget, "--save-dir", run]) == 0
    judging = [*game, "--team", "blue", "bot:random", "--num-eval-episodes", "2"]
    capsys.readouterr()
    assert main(["match", *judging, "--team", "red", run, "--json"]) == 0
    (cell,) = json.loads(capsys.readouterr().out)["cells"]
    assert cell["episodes"] == 2 and sum(cell["scores"].values()) == 1
    assert main(["sweep", run, *judging]) == 0
    assert np.isfinite(np.load(tmp_path / "run" / "reward_data_ensemble.npy")).all()
