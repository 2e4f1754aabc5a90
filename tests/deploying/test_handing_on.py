"""`export --out X.pt`: a player alone, with its card."""

import os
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
def test_the_pelita_example_ends_as_a_bot_that_wins_in_pelitas_own_runner(tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLES.parent)
    run, player = str(tmp_path / "run"), str(tmp_path / "pelita.pt")
    assert (
        main(
            [
                "train",
                "--config",
                "examples/pelita.toml",
                "--save-dir",
                run,
            ]
        )
        == 0
    )
    assert main(["export", run, "--out", player]) == 0
    runner = [sys.executable, "-m", "pelita.scripts.pelita_main", "--null", "--seed", "1", "--initial-timeout", "120"]
    opponent = tmp_path / "wanderer.py"
    opponent.write_text("from pelita.player import random_player as move\nTEAM_NAME = 'Wanderers'\n")
    variables = os.environ | {"PELITA_PLAYER": player}
    played = subprocess.run(
        [*runner, opponent, "examples/pelita_bot.py"], env=variables, capture_output=True, text=True
    )
    assert "'FortAttack' won" in played.stdout, played.stdout + played.stderr  # as red, though it trained as blue
