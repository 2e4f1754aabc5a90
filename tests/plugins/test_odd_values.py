"""A plug-in may give its arguments any name, and keep any plain value in its state."""

import collections
import math
import random
from pathlib import Path

import numpy as np
import pytest
import torch

from fortattack.utils.arrays import plain_copy
from master.runs.checkpoint import Checkpoint

SMALL = "--num-games 4 --num-frames 32 --num-env-steps 4 --width 16"
MINE = """
import random, gymnasium, numpy as np, torch
import fortattack, master, models

class Body(torch.nn.Module):
    def __init__(self, shapes, width, **others):
        super().__init__()
        assert len(others) == 6
        self.layer = torch.nn.Linear(shapes["own"][0], width)

    def forward(self, obs): return self.layer(obs["own"])

class Whole(models.TeamNetwork):
    def __init__(self, width, name, factory, function, cls, arguments, keywords):
        super().__init__(width=width)

class Game(fortattack.Arena):
    team_sizes, action_space = {"red": 1}, gymnasium.spaces.Discrete(2)

    def __init__(self, games, chance, name, factory, function, cls, arguments, keywords): ...
    def reset(self, mask): ...

    def observe(self, team):
        return {"alive": np.ones((self.num_games, 1), bool), "own": np.ones((self.num_games, 1, 1))}

    def step(self, actions):
        done = np.ones(self.num_games, bool)
        return fortattack.Transition({"red": fortattack.TeamStep(actions["red"] * 1.0, done, False, done * 0.5)}, done)

class Keeper(master.Callback):
    def state_dict(self): return {"log": b"", "rng": random.Random(1).getstate(), "architecture": {"kind": "mlp"}}
    def load_state_dict(self, state):
        assert state == self.state_dict()
        open("restored", "w").close()
"""
ODD = [
    *(b"", b"\x00\xff", bytearray(), "", "\ud800", 2**3000, -(2**3000), math.inf, 1j, None, (), ((1, 2), [3])),
    *(set(), {b"", (1, b"")}, frozenset([1]), {}, {b"": 1, (1, b""): 2, None: 3, 0.5: 4}, random.Random(0).getstate()),
    *({"architecture": "gothic"}, {"encoded": "int", "value": "ff"}),
]


@pytest.fixture(autouse=True)
def mine(ideas):
    Path("mine.py").write_text(MINE)


@pytest.mark.parametrize(
    "flags",
    [
        "--network mine.py:Body --network-args",
        "--network mine.py:Whole --network-args",
        "--env-name mine.py:Game --env-args",
    ],
)
def test_an_argument_may_have_any_name(cli, flags):
    result = cli(f"train {SMALL} --save-dir run {flags} name=1 factory=1 function=1 cls=1 arguments=1 keywords=1")
    assert result.returncode == 0, result.stderr
    assert cli("match --load-dir run --num-eval-episodes 1 --plugin mine.py").returncode == 0


def stored_and_read(value):
    Checkpoint({}, training={"callbacks": {"0": value}}).save(Path("a.pt"), replace=True)
    return Checkpoint.load(Path("a.pt")).training["callbacks"]["0"]


def test_a_plain_value_comes_back_as_it_was():
    for value in ODD:
        for copy in (stored_and_read(value), plain_copy(value, "a game's state")):
            assert (type(copy), copy) == (type(value), value)
    assert stored_and_read(collections.Counter("aab")) == {"a": 2, "b": 1}
    assert stored_and_read({"numpy": torch.ones(1)}) == {"numpy": 1}


def test_an_array_of_any_plain_type_comes_back_as_it_was():
    for array in (np.array(["a", "bc"]), np.zeros((0, 3)), np.array(2), np.arange(3, dtype=">i4"), np.ones(2, "i4,f8")):
        copy = stored_and_read(plain_copy(array, "a game's state"))
        assert (copy.dtype, copy.shape, copy.tolist()) == (array.dtype, array.shape, array.tolist())


def test_a_callback_gets_its_odd_state_back_on_a_resume(cli):
    cli(f"train {SMALL} --callback mine.py:Keeper --save-dir run")
    assert cli("train --continue-training --load-dir run --num-frames 32 --plugin mine.py").returncode == 0
    assert Path("restored").exists()
