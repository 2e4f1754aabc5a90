"""`export --out X.pt`: a player alone, with its card."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from eval import match
from fortattack import InputError
from fortattack_cli import main
from master import Training, load_policy
from master.runs.checkpoint import Checkpoint

pytestmark = pytest.mark.usefixtures("no_pictures")

EXAMPLES = Path(__file__).parents[2] / "examples"
GAME = f"{EXAMPLES / 'capture_the_flag.py'}:CaptureTheFlag"
TINY = {"num_games": 4, "num_steps": 2, "num_frames": 24, "threads": 1, "eval_interval": 0}


def test_one_team_of_a_league_is_a_small_file_that_plays_either_side(tmp_path, capsys):
    settings = {"env_name": GAME, "env_args": {"size": 2}, "league": True, "snapshot_interval": 1, "lr": 0.002}
    run, out = Training(**TINY, **settings, save_dir=tmp_path / "run").run(), tmp_path / "bot.pt"
    assert main(["export", str(run), "--team", "red", "--out", str(out)]) == 0
    assert "CaptureTheFlag, size=2" in capsys.readouterr().out
    assert out.stat().st_size < run.checkpoint().stat().st_size / 10

    card, digests = torch.load(out, weights_only=True)["card"], Checkpoint.load(run.checkpoint()).plugins
    assert (card["game"]["env_name"], card["trained_as"], card["env_steps"]) == (GAME, ["red"], 24)
    assert (card["settings"]["lr"], card["sources"]) == (0.002, digests) and GAME in digests
    red = load_policy(run, "red")
    shutil.rmtree(run)
    tables = [
        match(teams={"red": player, "blue": player}, episodes=4, game={"env_name": GAME} | game)
        for player, game in ((out, {}), (red, {"env_args": {"size": 2}}))
    ]
    assert tables[0].sizes == {"red": 2, "blue": 2}
    assert f"{out} trained as team red, and plays for blue." in tables[0].conditions
    np.testing.assert_array_equal(*(table.returns("blue") for table in tables))


def test_guards_are_not_handed_on_as_attackers(tmp_path):
    assert main(["export", "zoo:guards", "--out", str(tmp_path / "guards.pt")]) == 0
    with pytest.raises(InputError, match="holds no attackers"):
        load_policy(tmp_path / "guards.pt", "attackers")


def test_neither_writing_nor_playing_it_imports_what_it_names(tmp_path, capsys):
    (tmp_path / "stranger.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nNet = Game = None\n")
    content = torch.load(load_policy("zoo:guards", "guards").save(tmp_path / "a.pt", "guards"), weights_only=True)
    content["policies"]["guards"]["architecture"]["plugin"] = f"{tmp_path / 'stranger.py'}:Net"
    for name, settings in (("net", {}), ("game", {"env_name": f"{tmp_path / 'stranger.py'}:Game"})):
        torch.save(content | {"settings": settings}, source := tmp_path / f"{name}.pt")
        assert main(["export", str(source), "--out", str(out := tmp_path / f"{name}-out.pt")]) == 0
        assert "--plugin" in capsys.readouterr().out
        assert main(["match", "--guards", str(out), "--num-eval-episodes", "1"]) == 2
        assert "stranger.py" in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()


@pytest.mark.world
def test_the_two_sides_of_the_pelita_example_see_and_move_alike():
    from examples.pelita_game import Pelita

    game, rng = Pelita(), np.random.default_rng(0)
    game.reset(seed=0)
    for _ in range(12):  # too few moves to meet an enemy or reach food
        blue = game.observe(game.agent_selection)
        game.step(action := rng.choice(np.flatnonzero(blue["action_mask"])))
        red = game.observe(game.agent_selection)
        for part in ("own", "teammates", "action_mask"):  # Pelita blurs where the opponents are
            np.testing.assert_array_equal(red[part], blue[part])
        game.step(action)


@pytest.mark.world
def test_the_pelita_example_ends_as_a_bot_that_wins_in_pelitas_own_runner(tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLES.parent)
    run, player = str(tmp_path / "run"), str(tmp_path / "pelita.pt")
    assert main(["train", "--config", "examples/pelita.toml", "--save-dir", run]) == 0
    assert main(["export", run, "--out", player]) == 0
    monkeypatch.setenv("PELITA_PLAYER", player)
    runner = [sys.executable, "-m", "pelita.scripts.pelita_main", "--null", "--initial-timeout", "120"]

    # It trained as blue and plays red, against the smart player. Weights differ from one processor to the next, so any
    # one game may be lost. Random play wins one in forty.
    games, wins = [], 0
    while wins < 2 and len(games) < 5:
        command = [*runner, "--seed", str(len(games)), "0", "examples/pelita_bot.py"]
        games.append(subprocess.check_output(command, text=True))
        wins += "'FortAttack' won" in games[-1]
    assert wins == 2, games
