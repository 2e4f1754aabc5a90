"""A plug-in is known by its file or by its source. A namesake is never taken for it."""

import json
import shutil
from pathlib import Path

import pytest

from fortattack.utils import plugins, sources
from fortattack.utils.errors import InputError
from master import Training
from master.runs.loading import load_policy

SMALL = "--num-games 4 --num-frames 32 --num-env-steps 4 --width 16"
MATCH, RESUME = "match --num-eval-episodes 1", "train --continue-training --num-frames 32"
NET = """
import gymnasium, numpy as np, torch
import fortattack
from signs import SIGN

class Body(torch.nn.Module):
    def __init__(self, shapes, width):
        super().__init__()
        self.layer, self.sign = torch.nn.Linear(shapes["own"][0], width), SIGN

    def forward(self, obs): return self.sign * self.layer(obs["own"])

class Game(fortattack.Arena):
    team_sizes, action_space = {"red": 1}, gymnasium.spaces.Discrete(2)

    def reset(self, mask): ...

    def observe(self, team):
        return {"alive": np.ones((self.num_games, 1), bool), "own": np.ones((self.num_games, 1, 1))}

    def step(self, actions):
        done = np.ones(self.num_games, bool)
        return fortattack.Transition({"red": fortattack.TeamStep(SIGN * actions["red"], done, False, done * 0.5)}, done)

def pay(team, obs, reward, next_obs): return SIGN * reward
def script(obs, rng): return np.full(obs["alive"].shape, 1 + SIGN)
"""
USES = ["--network a/net.py:Body", "--env-name a/net.py:Game"]


@pytest.fixture(autouse=True)
def namesakes(ideas):
    """Two folders whose net.py are alike, but import different neighbours."""
    for folder, sign in {"a": 1, "b": -1}.items():
        Path(folder).mkdir()
        Path(folder, "net.py").write_text(NET)
        Path(folder, "signs.py").write_text(f"SIGN = {sign}")


def edit(path):
    Path(path).write_text(Path(path).read_text() + "\n# edited")


def sign_of(run):
    return next(part.sign for part in load_policy(run, "guards").network.modules() if hasattr(part, "sign"))


def test_each_run_gets_its_own_network_though_both_have_moved(cli):
    for folder in "ab":
        cli(f"train {SMALL} --network {folder}/net.py:Body --save-dir run-{folder}")
    shutil.move("a", "c")
    shutil.move("b", "a")
    assert cli(f"{MATCH} --guards run-a --attackers run-b --plugin c/net.py a/net.py").returncode == 0
    assert (sign_of("run-a"), sign_of("run-b")) == (1, -1)


@pytest.mark.parametrize("use", USES)
def test_a_namesake_is_refused_and_a_copy_is_not_whether_or_not_the_original_is_there(cli, use):
    cli(f"train {SMALL} {use} --save-dir run")
    shutil.copytree("a", "copy")
    for _ in ("with the original", "without it"):
        for command in (MATCH, RESUME):
            refused = cli(f"{command} --load-dir run --plugin b/net.py")
            assert refused.returncode == 2 and "a/net.py" in refused.stderr
        accepted = cli(f"{MATCH} --load-dir run --plugin copy/net.py")
        assert accepted.returncode == 0 and "changed" not in accepted.stderr
        shutil.rmtree("a", ignore_errors=True)
    assert "Resuming" in cli(f"{RESUME} --load-dir run --plugin copy/net.py").stderr


def test_a_pettingzoo_game_is_told_from_its_namesake(cli):
    for folder in "ab":
        shutil.copy("skirmish.py", folder)
    edit("b/skirmish.py")
    cli(f"train {SMALL} --env-name a/skirmish.py --save-dir run")
    shutil.move("a", "c")
    assert cli(f"{MATCH} --load-dir run --env-name b/skirmish.py").returncode == 2
    assert cli(f"{MATCH} --load-dir run --env-name c/skirmish.py").returncode == 0


def test_a_plug_in_that_was_both_moved_and_edited_is_used_once_the_user_says_so(cli):
    cli(f"train {SMALL} --network a/net.py:Body --save-dir run")
    shutil.move("a", "c")
    edit("c/net.py")
    cure = cli(f"{MATCH} --guards run --plugin c/net.py").stderr.rpartition("give ")[2]
    result = cli(f"{MATCH} --guards run {cure}")
    assert result.returncode == 0 and "the source of a/net.py:Body has changed" in result.stderr


def test_a_name_with_no_digest_takes_its_one_namesake_but_does_not_choose_between_two():
    body = plugins.load("a/net.py:Body")
    assert plugins.find("gone/net.py:Body") is body
    plugins.load("b/net.py:Body")
    assert not plugins.is_here("gone/net.py:Body") and plugins.find("a/net.py:Body") is body


def test_a_digest_follows_the_files_that_a_plug_in_imports_and_no_others():
    Path("a/parts").mkdir()
    for name, text in {"signs.py": "from parts import deep", "parts/deep.py": "from . import deeper"}.items():
        Path("a", name).write_text(text)
    Path("a/parts/deeper.py").write_text("import net, numpy")
    before = sources.digest_of("a/net.py:Body")
    Path("a/plots.py").write_text("import net")
    assert sources.digest_of("a/net.py:Body") == sources.digest_of("a.net:Body") == before
    edit("a/parts/deeper.py")
    assert not sources.is_same_digest(sources.digest_of("a/net.py:Body"), before)
    assert sources.is_same_digest(before.partition("+")[0], before)  # as released checkpoints have it


def test_a_frozen_script_is_told_from_its_namesake(cli):
    cli(f"train {SMALL} --team attackers bot:a/net.py:script --save-dir run")
    shutil.move("a", "c")
    assert cli(f"{MATCH} --load-dir run --plugin b/net.py").returncode == 2
    assert cli(f"{MATCH} --load-dir run --plugin c/net.py").returncode == 0


@pytest.mark.parametrize("use", USES)
def test_a_result_names_its_plug_ins_and_says_if_one_was_edited_since_the_training(cli, use):
    cli(f"train {SMALL} {use} --save-dir run")
    name, judge = use.split()[1], f"{MATCH} --load-dir run --plugin a/net.py --json"
    before = sources.digest_of(name)
    assert json.loads(cli(judge).stdout)["conditions"][1:] == [f"Plug-ins: {name}@{before}."]
    edit("a/signs.py")
    after, lines = sources.digest_of(name), json.loads(cli(judge).stdout)["conditions"]
    assert lines[-1] == f"This mixes versions of {name}: run trained with {before}; this result used {after}."


def test_a_comparison_says_in_its_file_that_a_reward_was_edited_between_seeds(cli):
    for seed in (0, 1):
        cli(f"train {SMALL} --reward a/net.py:pay --seed {seed} --save-dir ./study/seed{seed}")
        edit("a/net.py")
    assert cli("compare ./study --against bot:idle --num-eval-episodes 1 --out a.md a.csv").returncode == 0
    assert cli(f"{MATCH} --guards ./study --attackers bot:idle --summary-csv b.csv").returncode == 0
    for file in ("a.md", "a.csv", "b.csv"):
        assert "This mixes versions of a/net.py:pay" in Path(file).read_text()


def test_a_search_refuses_a_plug_in_that_was_edited_between_trials():
    from eval.tuning.search import Plan, Search

    settings = {"env_name": "a/net.py:Game", "num_games": 2, "num_steps": 2, "num_frames": 16, "width": 16}
    plan = Plan(Path("study"), settings, {"lr": [0.01, 0.02]}, 2, None, ())
    with pytest.raises(InputError, match=r"a/net\.py:Game has been edited since study/trials/trial0"):
        Search(plan).work(lambda _: edit("a/net.py"), 1)
    with pytest.raises(InputError, match="has been edited"):
        Search(plan)
    Path("a/net.py").write_text(NET)
    assert (search := Search(plan)).work(print, 1) == 0
    assert [trial.state.name for trial in search.trials.counted] == ["COMPLETE"] * 2


@pytest.fixture
def grid(monkeypatch):
    """A grid's command, whose runs train in this process."""
    sizes = "num_games = 2\nnum_steps = 2\nnum_frames = 4\nwidth = 16\n"
    Path("grid.toml").write_text(f'{sizes}env_name = "a/net.py:Game"\n[grid]\nlr = [0.1]\n')

    def in_turn(_, runs, *options):
        return [Training(**run).run() and 0 for run in runs]

    monkeypatch.setattr("master.runs.seeds.run_side_by_side", in_turn)
    return "train --config grid.toml --save-dir ./grid --seeds"


def test_a_grid_refuses_a_game_that_was_edited_between_seeds(cli, grid):
    assert cli(f"{grid} 0").returncode == 0
    edit("a/signs.py")
    for seeds in ("0", "0 1"):
        refused = cli(f"{grid} {seeds}")
        assert refused.returncode == 2 and "a/net.py:Game has been edited since" in refused.stderr
    assert not Path("grid/lr=0.1/seed1").exists()
    Path("a/signs.py").write_text("SIGN = 1")
    assert cli(f"{grid} 0 1").returncode == 0


def test_a_result_says_that_a_game_was_edited_before_a_resume(cli):
    game = "--env-name a/net.py:Game"
    assert cli(f"train {game} --num-games 2 --num-steps 2 --num-frames 4 --width 16 --save-dir ./run").returncode == 0
    edit("a/signs.py")
    assert cli(f"train {game} --continue-training --load-dir ./run --num-frames 4").returncode == 0
    conditions = json.loads(cli(f"match {game} --load-dir ./run --num-eval-episodes 2 --json").stdout)["conditions"]
    assert any("version" in line and "a/net.py:Game" in line for line in conditions), conditions
