import subprocess
import sys

import pytest

import fortattack


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.PIPE, text=True).stdout.split()


def test_importing_registers_the_game_and_loads_nothing_heavy():
    loaded = run_python("import sys, fortattack, gymnasium; gymnasium.spec('FortAttack-v1'); print(*sys.modules)")
    assert not {"torch", "numba", "pettingzoo", "matplotlib"} & set(loaded)


def test_the_game_its_faces_and_the_bots_work_without_torch():
    code = """
import sys
sys.modules["torch"] = None
import gymnasium, fortattack, fortattack.game.bots
env = gymnasium.make("FortAttack-v1", max_steps=1)
env.reset(seed=0)
print(env.step(0)[-1]["outcome"])
"""
    assert run_python(code) == ["2"]


def test_every_export_loads_and_other_names_do_not():
    assert all(callable(getattr(fortattack, name)) for name in fortattack.__all__)
    with pytest.raises(AttributeError, match="Gaem"):
        _ = fortattack.Gaem
