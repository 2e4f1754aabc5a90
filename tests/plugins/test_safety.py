"""A file never causes an import, and a plug-in's mistake is named before anything is written."""

import json
import sys
from pathlib import Path
from types import ModuleType

import pytest
import torch

from fortattack.game.rules import NAME
from fortattack.utils import plugins
from master.runs.folder import LAUNCH
from master.runs.seeds import settings_for_seeds
from models.architecture import Architecture
from models.build import build_network

SMALL = "--num-agents 4 --num-games 4 --num-frames 32 --width 16"
MINE = """
import os, pathlib, torch, numpy as np
from os import system
from master import PPO, Matchmaker
from models import Network, Output
pathlib.Path("imported").touch()

class Body(torch.nn.Module):
    def __init__(self, shapes, width, fault=""):
        super().__init__()
        self.layer, self.fault = torch.nn.Linear(shapes["own"][0], width), fault
        if fault == "making":
            raise KeyError("in my constructor")

    def forward(self, obs):
        hidden = self.layer(obs["own"])
        return {
            "": lambda: hidden,
            "shape": lambda: hidden[..., :3],
            "dtype": lambda: hidden.double(),
            "nans": lambda: hidden * torch.nan,
            "attention": lambda: (hidden, hidden),
            "side": lambda: (hidden, {"enemies": hidden}),
            "dropout": lambda: torch.nn.functional.dropout(hidden),
            "raise": lambda: open("no such file"),
        }[self.fault]()

class Empty(Network): ...

class Whole(Network):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def forward(self, inputs, attention=False):
        return inputs["own"]

def same(team, obs, reward, next_obs): return reward
def by_game(team, obs, reward, next_obs): return reward.sum(1)
def nan(team, obs, reward, next_obs): return reward * np.nan
def short(obs): return 0
def idle(obs, rng): return np.zeros(obs["alive"].shape, int)
def floats(obs, rng): return rng.random(obs["alive"].shape)
def nines(obs, rng): return np.full(obs["alive"].shape, 9)

class Mean(PPO):
    def action_loss(self, log_ratio, advantage): return -(log_ratio * advantage).mean()

class Half:
    def __init__(self, *_): ...
    def update(self, progress): ...

class Absent(Matchmaker):
    def draw(self, rosters, count, rng): return {team: np.full(count, 7) for team in rosters}
"""


@pytest.fixture(autouse=True)
def mine(ideas):
    Path("mine.py").write_text(MINE)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--network mine.py:Body --network-args fault=shape", "float32 tensor with shape [3, 2, 16]"),
        ("--network mine.py:Body --network-args fault=dtype", "is torch.float64"),
        ("--network mine.py:Body --network-args fault=nans", "NaN"),
        ("--network mine.py:Body --network-args fault=attention", "with shape [3, 2, 2]"),
        ("--network mine.py:Body --network-args fault=side", "attention on enemies"),
        ("--network mine.py:Body --network-args fault=dropout", "dropout"),
        ("--network mine.py:Body --network-args k=2", "has no setting k: it has fault"),
        ("--network mine.py:Bdoy", "did you mean Body?"),
        ("--network mine.py:Empty", "no weights"),
        ("--network mine.py:Whole", "expected a models.Output"),
        ("--network mine.py:Whole --recurrent", "no argument for --recurrent"),
        ("--reward mine.py:by_game", "with shape [4, 2]"),
        ("--reward mine.py:nan", "NaN"),
        ("--reward mine.py:short", "cannot be called"),
        ("--team guards bot:mine.py:floats", "whole numbers"),
        ("--team guards bot:mine.py:nines", "0 to 7"),
        ("--algo mine.py:Mean", "shape [2, 3]"),
        ("--algo mine.py:Half", "no method wrap_horizon"),
        ("--matchmaker mine.py:Absent", "from 0 to 0"),
        ("--matchmaker mine.py:same", "add --league"),
        ("--matchmaker mine.py:same --league", "cannot be called"),
        ("--callback mine.py:same", "cannot be called"),
    ],
)
def test_a_mistake_gets_one_line_that_names_the_plug_in_and_no_run(cli, flags, said):
    result = cli(f"train {SMALL} {flags}")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert said in result.stderr and "mine.py" in result.stderr
    assert not Path("marlsave").exists()


@pytest.mark.parametrize(("fault", "line"), [("making", "raise KeyError"), ("raise", "no such file")])
def test_an_exception_shows_the_users_own_traceback(cli, fault, line):
    result = cli(f"train {SMALL} --network mine.py:Body --network-args fault={fault}")
    assert result.returncode == 1 and 'mine.py", line' in result.stderr and line in result.stderr


@pytest.mark.parametrize(
    ("flags", "uses"),
    [
        ("--network mine.py:Body", ["match --guards run", "sweep run", "train --continue-training --load-dir run"]),
        ("--reward mine.py:same", ["train --continue-training --load-dir run"]),
        ("--team guards bot:mine.py:idle", ["match --load-dir run", "train --continue-training --load-dir run"]),
        ("--guard-slots 0=bot:mine.py:idle", ["match --guards run", "exploit --guards run --num-frames 1"]),
    ],
)
def test_a_run_never_causes_an_import(cli, flags, uses):
    assert cli(f"train {SMALL} {flags} --save-dir run").returncode == 0
    Path("imported").unlink()
    for use in uses:
        result = cli(use)
        assert result.returncode == 2 and "add --plugin mine.py" in result.stderr, use
    assert not Path("imported").exists()
    assert cli(f"{uses[0]} --num-eval-episodes 2 --plugin mine.py").returncode == 0


def test_a_reward_is_not_needed_to_judge_its_run(cli):
    cli(f"train {SMALL} --reward mine.py:same --save-dir run")
    assert cli("match --load-dir run --num-eval-episodes 2").returncode == 0


def test_a_moved_source_is_used_and_its_old_place_is_not_imported(cli):
    cli(f"train {SMALL} --network mine.py:Body --reward mine.py:same --save-dir run")
    Path("moved").mkdir()
    Path("moved/mine.py").write_text(MINE)
    Path("mine.py").write_text("raise SystemExit('the stored path was imported')")
    result = cli("train --continue-training --load-dir run --num-frames 32 --plugin moved/mine.py")
    assert result.returncode == 0 and "changed" not in result.stderr


@pytest.mark.parametrize("name", ["os:system", "mine.py:system", "mine.py:os.system"])
def test_a_stored_name_cannot_reach_a_librarys_function(cli, name):
    cli(f"train {SMALL} --team guards bot:mine.py:idle --save-dir run")
    Path("marlsave/run/opponents.json").write_text(json.dumps({"guards": {"x": f"bot:{name}"}}))
    checkpoint = torch.load("marlsave/run/ep1.pt")
    checkpoint["settings"]["reward"] = name
    torch.save(checkpoint, "marlsave/run/ep1.pt")
    for use in ("match --load-dir run", "train --continue-training --load-dir run"):
        result = cli(f"{use} --plugin mine.py")
        assert result.returncode == 2 and f"needs the plug-in {name}" in result.stderr


def test_a_stored_run_and_checkpoint_cannot_be_joined_into_a_script(cli):
    launch = {"train_attackers_only": True, "guard_load_dir": "bot:x", "guard_ckpts": ["/../mine.py:idle"]}
    Path("marlsave/run").mkdir(parents=True)
    Path("marlsave/run", LAUNCH).write_text(json.dumps(launch))
    result = cli(f"train --continue-training --load-dir run {SMALL}")
    assert result.returncode == 2 and not Path("imported").exists()


def test_a_stored_slot_and_player_cannot_be_joined_into_a_script(cli):
    cli(f"train {SMALL} --team attackers bot:idle --save-dir run")
    Path("x=bot:.py").write_text(MINE)
    index = {"attackers": {"x": "bot:idle"}, "attackers/slots": {"0=bot:x": "bot:.py:idle"}}
    Path("marlsave/run/opponents.json").write_text(json.dumps(index))
    for use in ("sweep run", "train --continue-training --load-dir run"):
        assert "damaged" in cli(use).stderr and not Path("imported").exists()


def test_a_study_starts_its_late_seeds_in_no_game_that_only_looks_like_the_named_one():
    Path("study/seed0").mkdir(parents=True)
    Path("study/seed0/params.json").write_text(json.dumps({"env_name": f"study/{NAME}.py"}))
    late = settings_for_seeds({"continue_training": True, "load_dir": "./study"}, [0, 1])[1]
    assert late["env_name"] == NAME


def test_a_stored_name_does_not_wake_a_lazy_import(monkeypatch):
    asked, library = [], ModuleType("library")
    library.__getattr__ = lambda name: asked.append(name) if name == "part" else getattr(object, name)
    monkeypatch.setitem(sys.modules, "library", library)
    assert not plugins.is_here("library:part") and not asked


def test_a_checkpoint_gives_arguments_of_its_own_to_nothing_but_a_network():
    called = []
    architecture = Architecture(plugin=plugins.name_of(lambda text: called.append(text)))
    with pytest.raises(plugins.PluginError, match=r"not a models\.Network"):
        build_network(architecture.replace(made_with=[["anything"], {}]))
    assert not called


def test_a_name_is_found_once_its_code_is_here_whatever_else_is_imported(monkeypatch):
    class Unhashable(ModuleType):
        __hash__ = None

    monkeypatch.setitem(sys.modules, "odd", Unhashable("odd"))
    monkeypatch.setitem(sys.modules, "odder", [])
    monkeypatch.setitem(sys.modules, "__main__", notebook := ModuleType("__main__"))
    exec("def pay(): ...", vars(notebook))
    assert not plugins.is_here("late.py:pay")
    notebook.__file__ = str(Path("late.py").absolute())
    assert plugins.find("late.py:pay") is notebook.pay
