import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import fortattack
from eval import match, render
from fortattack.envs.arena import random_actions
from fortattack.envs.entities import standard_obs
from fortattack.utils import plugins
from master import Training
from master.config.config import Config
from master.config.games import import_game, is_batched
from master.runs.checkpoint import Checkpoint
from tests.forks import LOOPBACK, started, status_of

TINY = "--width 16 --num-games 4 --num-steps 4"
SMALL = {"width": 16, "num_games": 4, "num_steps": 4, "num_frames": 32, "threads": 1}


@pytest.fixture(autouse=True)
def chase(ideas):
    shutil.copy(Path(__file__).with_name("chase.py"), "chase.py")


def variant(**attributes):
    return type("Mine", (plugins.load("chase.py:Chase"),), attributes)


def changed(method, change, **attributes):
    """Chase, with `change` applied to what one of its methods gives."""
    original = getattr(plugins.load("chase.py:Chase"), method)
    return variant(**{method: lambda self, argument: change(original(self, argument))}, **attributes)


def red(**fields):
    return lambda step: replace(step, teams=step.teams | {"red": replace(step.teams["red"], **fields)})


def opened(game, games=4, **settings):
    import_game(game)
    return Config.of(env_name=game, **settings).venue().open(games)


def weights(path):
    return np.concatenate(
        [w.ravel() for p in Checkpoint.load(Path(path)).policies.values() for w in p["weights"].values()]
    )


def test_every_command_takes_the_game_from_the_checkpoint_once_its_file_is_named(cli, no_charts):
    trained = cli(
        f"train --env-name chase.py:Saved --env-args size=0.5 title=x {TINY} --num-frames 32 --save-dir ./run"
    )
    assert trained.returncode == 0, trained.stderr
    refused = cli("match --load-dir run")
    assert refused.returncode == 2 and "--plugin chase.py" in refused.stderr and "chase" not in sys.modules
    for command in (
        "match --load-dir run --team red bot:homing --num-eval-episodes 8",
        "sweep run --team blue bot:random --num-eval-episodes 4",
        "render --load-dir run --out replay.html",
        "record --load-dir run --num-eval-episodes 8 --out demos.npz",
        "clone demos.npz --team red --width 16 --epochs 1 --save-dir ./clone",
        "match --team red clone --team blue run --num-eval-episodes 4",
        "exploit --team red run --num-frames 32 --num-eval-episodes 8 --save-dir ./exploiter",
        "match --team red run --team blue exploiter --num-eval-episodes 4",
        "report run --out report.html --num-eval-episodes 4",
        "train --continue-training --load-dir run --num-frames 16",
    ):
        done = cli(f"{command} --plugin chase.py")
        assert done.returncode == 0, (command, done.stderr)
        assert "size=0.5" in done.stdout or not command.startswith("match")
    assert "have not named" not in Path("report.html").read_text()
    Path("chase.py").write_text(Path("chase.py").read_text() + "# changed\n")
    assert "has changed" in cli("match --load-dir run --plugin chase.py --num-eval-episodes 2").stderr


def test_a_league_resumes_exactly_if_the_game_saves_its_state(cli):
    flags = f"--env-name chase.py:Saved {TINY} --league --snapshot-interval 1 --save-interval 2 --critic state"
    assert cli(f"train {flags} --num-frames 64 --save-dir ./whole").returncode == 0
    resumed = cli("train --continue-training --load-dir whole --ckpt 2 --save-dir ./again --plugin chase.py")
    assert "games in progress" in resumed.stderr and "new seeds" not in resumed.stderr
    assert np.array_equal(weights("whole/ep4.pt"), weights("again/ep4.pt"))


def test_without_its_state_a_resume_plays_new_episodes_and_says_so():
    first = Training(env_name="chase.py:Chase", save_dir="./run", **SMALL)
    start = first.master.arena.observe("red")["own"]
    first.run()
    again = Training(env_name="chase.py:Chase", continue_training=True, load_dir="run", num_frames=16)
    assert "new seeds" in again.notes[-1]
    assert not np.array_equal(again.master.arena.observe("red")["own"], start)


def test_a_class_from_python_trains_and_plays():
    game = variant()
    run = Training(env_name=game, env_args={"limit": 2}, save_dir="./run", **SMALL).run()
    table = match(teams={"red": [run.path, "bot:homing"], "blue": "bot:idle"}, game={"env_name": game}, episodes=50)
    assert table.conditions[0] == "Arguments: limit=2." and "test_games:Mine@" in table.conditions[1]
    assert table.scores("red")[1] > table.scores("red")[0]


def test_a_game_without_scripts_holds_out_the_random_player():
    run = Training(env_name=variant(scripts={}), eval_interval=2, num_eval_episodes=2, save_dir="./run", **SMALL).run()
    assert 0 <= run.rows()[-1]["red/held_out"] <= 1


def test_reset_keeps_its_own_defaults_and_may_ask_for_bots():
    given = []
    opened(variant(reset=lambda self, mask, spread=2: given.append(spread)), env_args={"limit": 1000})
    opened(variant(reset=lambda self, mask, *, bots: given.append(bots)), env_args={"limit": 1000})
    assert set(given) == {2, None}


def test_a_game_that_cannot_draw_is_told_which_method_it_lacks():
    with pytest.raises(fortattack.InputError, match=r"neither scene\(game\) nor frame\(game\)"):
        render(others="bot:idle", game={"env_name": variant()}, out="game.gif")


def test_plugins_get_the_games_own_keys_in_arrays_that_it_cannot_overwrite():
    extra = {"terrain": np.ones((1, 1, 5, 5, 2), int), "action_mask": np.arange(5) == 3}

    def more(obs):
        grid = obs["alive"].shape
        return obs | {key: np.broadcast_to(x, (*grid, *x.shape[-3:])) for key, x in extra.items()}

    arena = opened(game := changed("observe", more))
    own, kept = {key: x.copy() for key, x in arena.game.observe("red").items()}, arena.observe("red")
    arena.step(random_actions(arena, np.random.default_rng(0)))
    given = standard_obs(arena.spaces["red"], kept)
    assert given.keys() == own.keys() and all(np.allclose(given[key], own[key]) for key in own)
    Training(env_name=game, test=True, **SMALL).run()


def test_actions_arrive_in_each_teams_own_space():
    mixed = spaces.Dict(aim=spaces.Box(2, 4, (2, 3)), keys=spaces.MultiBinary(2), gear=spaces.Discrete(2, start=5))
    by_team = {"red": mixed, "blue": spaces.Tuple([spaces.MultiDiscrete([2, 3])])}
    played = []

    def step(self, actions):
        played.append(actions)
        return fortattack.Transition(dict.fromkeys(by_team, fortattack.TeamStep(0, False, False, 0.5)), self.t == 0)

    Training(env_name=variant(action_space=by_team, step=step), test=True, **SMALL).run()
    assert all({key: part[game, 1] for key, part in played[-1]["red"].items()} in mixed for game in range(4))
    assert played[-1]["blue"][0].shape == (4, 3, 2)


def test_the_step_limit_truncates_and_draws():
    arena, rng = opened("chase.py:Chase", env_args={"size": 1e6}, num_env_steps=2), np.random.default_rng(0)
    first, second = (arena.step(random_actions(arena, rng)) for _ in range(2))
    result = second.teams["blue"]
    assert not first.done.any() and second.done.all()
    assert result.truncated.all() and not result.terminated.any() and (result.score == 0.5).all()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: changed("observe", lambda o: o | {"own": o["own"][:, 0]}), '"own" from .*observe.*B, N, F'),
        (lambda: changed("observe", lambda o: o | {"own": o["own"] * np.nan}), '"own" from .*observe.*NaN'),
        (lambda: changed("observe", lambda o: o | {"alive": o["alive"] * 0.5}), '"alive" from .*float64.*bool'),
        (lambda: changed("observe", lambda o: o | {"oponents": o["opponents"]}), "did you mean opponents"),
        (lambda: changed("observe", lambda o: o | {"action_mask": o["own"]}), r"action_mask.*\[7, 2, 5\]"),
        (lambda: changed("observe", lambda o: o["own"]), "observe.*expected a dict"),
        (lambda: changed("step", lambda step: (step.teams, step.done)), "step gave a tuple.*Transition"),
        (lambda: changed("step", red(reward=np.zeros((2, 7)))), r"reward for red from .*step.*\[7, 2\]"),
        (lambda: changed("step", red(reward=np.nan)), "reward for red.*NaN"),
        (lambda: changed("step", red(score=-1)), "score for red.*is -1: expected 1 for a win"),
        (lambda: variant(team_sizes={"red": 0}), "team_sizes"),
        (lambda: variant(action_space=5), "action_space"),
        (lambda: variant(positions=(0, 9)), "positions"),
        (lambda: variant(state_dict=lambda _: {}), "load_state_dict"),
        (lambda: variant(state_dict=lambda _: {"a": print}, load_state_dict=print), "state_dict holds a"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(make, words):
    with pytest.raises(fortattack.InputError, match=words) as caught:
        Training(env_name=make(), save_dir="./run", **SMALL)
    assert "Mine" in str(caught.value) and not Path("run").exists()


def test_a_nan_that_comes_later_is_caught():
    arena = opened("chase.py:Chase")
    arena.game.xy["red"][0] = np.nan
    with pytest.raises(fortattack.InputError, match="NaN"):
        for _ in range(2):
            arena.step(random_actions(arena, np.random.default_rng(0)))


@pytest.mark.parametrize("flags", ["--workers 2", "--winner return", "--num-guards 3", "--env-args sise=2"])
def test_settings_that_mean_nothing_are_refused(cli, flags):
    done = cli(f"train --env-name chase.py:Chase {flags}")
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 1


def test_an_exception_shows_the_games_own_traceback(cli):
    done = cli("train --env-name chase.py:Chase --env-args size=big")
    assert done.returncode == 1 and "chase.py" in done.stderr and "in reset" in done.stderr


def test_a_game_with_a_computed_base_class_is_batched():
    Path("made.py").write_text("import chase\nclass Made([chase.Chase][0]): ...")
    assert not is_batched("made.py:Made") and "made" not in sys.modules  # asking imports nothing
    import_game("made.py:Made")
    assert is_batched("made.py:Made")


def test_a_pettingzoo_game_is_imported_by_one_worker_to_tell_its_kind():
    Path("noisy.py").write_text("open('imports', 'a').write('x')\ndef make(): ...")
    import_game("noisy.py:make")
    import_game("noisy.py:make")
    assert not is_batched("noisy.py:make") and "noisy" not in sys.modules
    assert Path("imports").read_text() == "x"


def test_our_own_arenas_are_arenas_that_no_name_can_open():
    arena = opened("chase.py:Chase")
    assert isinstance(arena, fortattack.Arena) and issubclass(fortattack.FortArena, fortattack.Arena)
    assert not any(is_batched(f"{each.__module__}:{each.__name__}") for each in (type(arena), fortattack.FortArena))


def test_seeds_and_ranks_import_the_game_for_themselves():
    train = f"train --env-name chase.py:Saved {TINY} --threads 1 --test --num-frames 32"
    with started(f"{train} --seeds 1") as parent:
        assert status_of(parent) == 0
    torchrun = f"-m torch.distributed.run --standalone --nproc-per-node=2 -m fortattack_cli {train}".split()
    ranks = subprocess.run([sys.executable, *torchrun], capture_output=True, text=True, env=os.environ | LOOPBACK)
    assert (ranks.returncode, ranks.stdout.count("Trained 32 steps")) == (0, 1), ranks.stderr


def test_capture_the_flag_looks_the_same_from_both_sides_and_its_script_plays():
    name = f"{Path(__file__).parents[2] / 'examples' / 'capture_the_flag.py'}:CaptureTheFlag"
    game, rng = plugins.load(name)(4, np.random.default_rng(0)), np.random.default_rng(1)
    game.xy[:] = rng.uniform(-0.6, 0.6, game.xy.shape)
    red = game.observe("red")
    game.xy = game.xy[:, ::-1]
    assert all(np.array_equal(red[key], part) for key, part in game.observe("blue").items())
    table = match(teams={"red": "bot:random", "blue": "bot:raid"}, game={"env_name": name}, episodes=50)
    assert table.cells[0].wins["blue"] >= 45
