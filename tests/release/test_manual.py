"""What the manual shows works: today's manual, and that of the release, whose code is kept in data/a79b691/manual."""

import ast
import contextlib
import importlib.util
import inspect
import pkgutil
import re
import shutil
import tomllib
from pathlib import Path
from unittest import mock

import manual
import pytest

from fortattack_cli import main
from fortattack_cli.parser import COMMANDS, build_parser
from master import Training
from master.config.files import read_settings
from tests.inline import inline_workers
from tests.skirmish import Skirmish

ROOT = Path(__file__).parents[2]
RELEASED = Path(__file__).parent / "data" / "a79b691" / "manual"
PAGES = {f"today/{page.name}": page.read_text(encoding="utf-8") for page in manual.pages(ROOT)}
PAGES |= {f"released/{page.name}": page.read_text(encoding="utf-8") for page in sorted(RELEASED.glob("*.md"))}

# Flags of pip, torchrun and Godot, and the variables of a style sheet.
NOT_OURS = re.compile(r"--(config-settings|no-deps|node-rank|rdzv-backend|headless|disable-render-loop|speedup|fa-.+)")
ON_BENCHMARKS = "performance.md", "results.md"  # whose sentences show those programs' flags
TINY = {"num_games": 4, "num_steps": 8, "num_frames": 64, "save_interval": 1, "width": 16, "threads": 1}


def subparsers():
    (commands,) = build_parser()._subparsers._group_actions
    return commands.choices


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_parse(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    whole = [span.split()[1:] for span in manual.spans(PAGES[page]) if re.fullmatch(r"fortattack train [^A-Z]+", span)]
    for arguments in (*manual.commands(PAGES[page]), *whole):
        if "--help" not in arguments:
            assert build_parser().parse_args(arguments).run is COMMANDS[arguments[0]].run


@pytest.mark.parametrize("page", [page for page in PAGES if not page.endswith(ON_BENCHMARKS)])
def test_the_flags_exist(page):
    """A flag belongs to the command that it is shown with, or else to any."""
    known = {command: set(parser._option_string_actions) for command, parser in subparsers().items()}
    for span in manual.spans(PAGES[page]):
        command = "train" if page.endswith("settings.md") else span.removeprefix("fortattack ").partition(" ")[0]
        shown = {flag for flag in manual.flags(span) if not NOT_OURS.fullmatch(flag)}
        unknown = shown - known.get(command, set().union(*known.values()))
        assert not unknown, span


@pytest.mark.parametrize("page", PAGES)
def test_the_names_resolve_and_take_their_keywords(page):
    for span in manual.spans(PAGES[page]):
        if name := manual.own_name(span):
            assert resolves(name), span
            if keywords := re.findall(r"[(, ](\w+)=", span):
                inspect.signature(pkgutil.resolve_name(name)).bind_partial(**dict.fromkeys(keywords))


def resolves(name):
    """Also true of an attribute that a class sets as it is made, and of an adapter whose engine is not installed."""
    owner, _, last = name.rpartition(".")
    found = pkgutil.resolve_name(owner)
    if hasattr(found, last):
        return True
    if inspect.ismodule(found):
        return importlib.util.find_spec(name) is not None
    return bool(re.search(rf"self\.{last}\b[^=\n]*= |^    {last}: ", inspect.getsource(found), re.MULTILINE))


def test_every_released_setting_is_a_keyword_of_training():
    settings = tomllib.loads((RELEASED / "settings.toml").read_text(encoding="utf-8"))
    table = {"agents": [], "players": [], "pool": [], "start": "", "slots": [], "held_out": [], "width": 16, "lr": 0.01}
    training = Training(**settings, teams={"guards": table})
    assert training.master.arena.team_sizes == {"guards": 5, "attackers": 5}


@pytest.mark.parametrize("file", sorted(RELEASED.glob("examples/**/*.toml")), ids=lambda file: file.name)
def test_a_released_config_is_read(file):
    written = tomllib.loads(file.read_text(encoding="utf-8"))
    numbers = {name: value for name, value in written.items() if isinstance(value, int | float)}
    assert numbers.items() <= read_settings(file).items()


@pytest.mark.parametrize(
    "flags",
    [
        "--network top_k.py:TopK --network-args k=2 --algo learners.py:DualClip --reward rewards.py:shared --league"
        " --matchmaker matchmakers.py:hardest --guards bot:scripts.py:turret --callback callbacks.py:CountEpisodes",
        "--network two_towers.py:TwoTowers --algo learners.py:Myopic --matchmaker matchmakers.py:InTurn"
        " --callback callbacks.py:stop_when_beaten",
        "--config examples/capture_the_flag.toml",
        "--config examples/solved/kuhn.toml",
    ],
    ids=["body", "network", "capture_the_flag", "kuhn"],
)
def test_a_released_example_trains(flags, tmp_path, monkeypatch, no_pictures, no_workers):
    shutil.copytree(RELEASED / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path if "--config" in flags else tmp_path / "examples" / "plugins")
    tiny = "--num-games 4 --num-steps 8 --num-frames 64 --width 16 --threads 1 --save-dir ./run"
    assert main(f"train {flags} {tiny}".split()) == 0
    assert Path("run/ep2.pt").exists()


def python_of(page):
    return tuple(code for language, code in manual.blocks(PAGES.get(page, "")) if language == "python")


def pages_to_run():
    """Each page with Python on it, once. Other tests run the guides and two more pages, with their commands."""
    elsewhere = "today/your-game.md", "released/your-game.md", "today/training.md", "today/ship-a-bot.md"
    seen, pages = {(), *map(python_of, elsewhere)}, []
    for page in PAGES:
        if python_of(page) not in seen:
            seen.add(python_of(page))
            pages.append(page)
    return pages


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """For each game that the examples play, a folder with the runs and files that they take for granted."""
    folders = {game: tmp_path_factory.mktemp(game) for game in ("fort", "tag", "skirmish", "factory")}
    fort = {**TINY, "num_agents": 4, "num_env_steps": 8}
    with inline_workers(), mock.patch("eval.callbacks.experiment.draw_results", return_value=[]):
        with contextlib.chdir(folders["fort"]):
            Training(**fort, save_dir="run").run()
            Training(**fort, seeds=[0, 1], save_dir="study").run()
            shutil.copytree("marlsave/study", "marlsave/ablation")
            assert main(["export", "zoo:guards", "--team", "guards", "--out", "guards.onnx"]) == 0
        with contextlib.chdir(folders["tag"]):
            Training(**TINY, env_name="mpe2.simple_tag_v4", save_dir="run").run()
        with contextlib.chdir(folders["skirmish"]):
            shutil.copy(ROOT / "tests" / "skirmish.py", ".")
            Training(**TINY, env_name="skirmish.py", save_dir="run").run()
        with contextlib.chdir(folders["factory"]):
            Training(**TINY, env_name=make_game, env_args={"size": 8}, save_dir="run").run()
    return folders


def test_the_released_games_train(tmp_path, monkeypatch, no_pictures, no_workers):
    monkeypatch.chdir(tmp_path)
    penalty, *_, chase = python_of("released/your-game.md")
    for name, code in (("released_penalty.py", penalty), ("released_chase.py:Chase", chase)):
        Path(name.partition(":")[0]).write_text(code)
        assert Training(**TINY, env_name=name).run().checkpoint().name == "ep2.pt"


def make_game(size, render_mode=None):
    return Skirmish(steps=size, render_mode=render_mode)


def shortened(statement):
    """The same call on a few episodes or steps."""
    if re.search(r"\b(write_report|knock_out)\(", statement) and "episodes=" not in statement:
        statement = statement.removesuffix(")") + ", episodes=4)"
    statement = re.sub(r"\bepisodes=\d\d+", "episodes=20" if "find_roles" in statement else "episodes=4", statement)
    return re.sub(r"\bnum_frames=[\d_]+", "num_frames=64, num_games=4", statement)


@pytest.mark.parametrize("page", pages_to_run())
def test_the_python_runs(page, folders, tmp_path, no_workers, no_pictures, no_charts):
    """Statement by statement, as "run" is of another game in some."""
    copies = {game: shutil.copytree(folder, tmp_path / game) for game, folder in folders.items()}
    signs = {"tag": "venue=tag", "skirmish": "skirmish.py", "factory": "make_game"}
    names = {"make_game": make_game}
    for node in ast.parse("\n".join(python_of(page))).body:
        statement = ast.unparse(node)
        game = next((game for game, sign in signs.items() if sign in statement), "fort")
        with contextlib.chdir(copies[game]):
            exec(shortened(statement), names)
