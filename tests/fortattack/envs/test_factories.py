"""Finding the game."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import fortattack
from fortattack import InputError, PettingZooVenue

GAME = """
import os, sys
from gymnasium.spaces import Discrete
import eval, master, models.size

class parallel_env:
    possible_agents = agents = ["a_0"]
    step = observation_space = action_space = lambda self, agent: Discrete(models.size.SIZE + master.SIZE + eval.SIZE)

    def reset(self, seed):
        print("game:", sys.modules["fortattack"].__file__, sorted({"torch", "numba"} & set(sys.modules)))
        os.system("echo child: $OMP_NUM_THREADS $OPENBLAS_NUM_THREADS $SDL_VIDEODRIVER")
        return {"a_0": 0}, {}
"""


@pytest.fixture
def folder(tmp_path):
    """A user's game, with its own modules of our names. Its `models` is a folder with no `__init__.py`."""
    (tmp_path / "models").mkdir()
    for name, size in {"models/size.py": 1, "master.py": 2, "eval.py": 4}.items():
        (tmp_path / name).write_text(f"SIZE = {size}")
    (tmp_path / "my_game.py").write_text(GAME)
    return tmp_path


def test_a_game_in_the_current_folder_gets_its_own_modules_and_prints_to_stderr(arenas, folder, monkeypatch, capfd):
    import master  # noqa: F401 (ours)

    (folder / "fortattack.py").write_text("raise SystemExit('not this one')")
    monkeypatch.chdir(folder)
    monkeypatch.delenv("SDL_VIDEODRIVER", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    assert arenas("my_game").spaces["a"].actions.choices == (7,)
    assert "my_game" not in sys.modules
    out, err = capfd.readouterr()
    assert not out and f"game: {fortattack.__file__} []\n" in err
    assert os.name == "nt" or "child: 1 1 dummy" in err


def test_a_file_is_a_game_wherever_it_is(arenas, folder):
    assert arenas(f"{folder / 'my_game.py'}:parallel_env").spaces["a"].actions.choices == (7,)


def test_an_unguarded_script_sends_a_closure_over_its_own_functions_and_modules(folder, tmp_path_factory):
    script = tmp_path_factory.mktemp("elsewhere") / "script.py"
    script.with_name("beside.py").write_text("def named(env, name):\n    env.bots = {'a': [name]}\n    return env")
    script.write_text(
        "import beside, fortattack\n"
        "def make():\n    import my_game\n    return my_game.parallel_env()\n"
        "def factory(name):\n    return lambda: beside.named(make(), name)\n"
        "arena = fortattack.PettingZooVenue(factory('rush')).open(1)\n"
        "print(*arena.spaces['a'].bots)\n"
    )
    run = subprocess.run([sys.executable, script], cwd=folder, capture_output=True, text=True, timeout=120)
    assert (run.returncode, run.stdout) == (0, "rush\n"), run.stderr


def test_a_module_that_opens_itself_when_imported_does_not_start_workers_without_end(arenas, tmp_path, refused):
    (tmp_path / "loop.py").write_text("import fortattack\nfortattack.PettingZooVenue(__file__).open(1)")
    refused("__main__", arenas, tmp_path / "loop.py")


@pytest.mark.parametrize(
    ("factory", "arguments", "message"),
    [
        ("no_such_package.game", {}, "cannot import no_such_package.game: No module named 'no_such_package'"),
        ("json", {}, "json has no function parallel_env: name .* as json:NAME"),
        ("json:laods", {}, "did you mean loads"),
        ("json:Env/v1", {}, "json has no function Env/v1"),
        ("games/tag", {}, "cannot be named"),
        (".tag", {}, "cannot be named"),
        ("", {}, "cannot be named"),
        ("missing/tag.py", {}, "there is no file .*tag.py"),
        ("builtins:dict", {}, "made a dict with no reset.*: expected a PettingZoo ParallelEnv"),
        ("fortattack", {"num_gaurds": 2}, "takes no argument num_gaurds; did you mean num_guards"),
        (lambda **passed: (lambda: 0)(**passed), {"x": 1}, "takes no argument x: remove"),
        (lambda size: None, {}, "cannot be called with these arguments: .*'size'"),
        (lambda: __import__("no_such_engine"), {}, "No module named 'no_such_engine'"),
        (dict, {"lock": threading.Lock()}, "cannot be sent to a worker"),
        (7, {}, "a game cannot be a int"),
    ],
)
def test_a_game_that_cannot_be_made_is_refused(inline, refused, factory, arguments, message):
    refused(message, inline, factory, arguments)


def test_a_games_own_bug_is_not_taken_for_a_bad_argument(inline):
    with pytest.raises(TypeError, match="colour"):
        inline(lambda size: (lambda: 0)(colour=size), {"size": 1})


def test_a_factorys_refusal_crosses_as_one_line(arenas, refused):
    def factory():
        raise InputError("Java is missing:\ninstall it")

    refused("^Java is missing: install it$", arenas, factory)


def test_a_batched_games_file_alone_is_refused_with_the_name_to_add(inline, refused, tmp_path):
    (tmp_path / "hill.py").write_text("from fortattack import Arena\nclass Hill(Arena): pass")
    refused(r"as \S*hill.py:Hill$", inline, tmp_path / "hill.py")


def test_a_game_in_place_of_its_factory_is_refused(inline, toy, training, refused, tmp_path):
    refused(r"pass its factory, such as Toy, and not Toy\(\)", training, toy())
    refused("pass its factory", inline, toy())
    refused("cannot be a module: pass its factory", training, os)
    (tmp_path / "made.py").write_text("class Game:\n    step = reset = print\nenv = Game()")
    refused("env in .*made.py is a game itself: name its class or factory", inline, tmp_path / "made.py")


def test_games_share_nothing(inline, toy, refused, monkeypatch):
    env = toy()
    first, second = inline(lambda: env, games=2).envs
    assert first is not second
    monkeypatch.setattr(os, "the_only_game", env, raising=False)
    refused("the same game twice", inline, lambda: os.the_only_game, games=2)


def test_names():
    names = [PettingZooVenue(factory).name for factory in ("a.b:c", Path("tag.py"), os.path.expandvars)]
    assert names == ["a.b:c", "tag.py", f"{os.path.__name__}:expandvars"]
