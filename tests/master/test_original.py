"""Files that go to and come from the original program."""

import shutil

import pytest
import torch

from fortattack_cli import main
from master import Training, load_policy
from master.config.config import Config
from master.config.files import read_settings

PAPER = {"preset": "paper", "num_steps": 4, "num_frames": 4, "ppo_epoch": 1, "num_mini_batch": 1, "threads": 1}


def test_its_params_json_gives_the_run_that_it_really_was(reference, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(reference / "marlsave" / "tmp_1", "marlsave/save_new/tmp_11")
    settings = read_settings(reference / "marlsave" / "tmp_2" / "params.json")
    training = Training(**settings)
    assert training.config.learner == Config.of(preset="paper").learner
    assert (training.master.arena.team_sizes, training.config.run.seed) == ({"guards": 5, "attackers": 5}, 588)
    assert len(training.master.rosters["attackers"].players) == 5
    guards, start = (
        training.master.rosters["guards"].players[0].policy,
        load_policy("marlsave/save_new/tmp_11", "guards"),
    )
    torch.testing.assert_close(guards.state_dict()["weights"], start.state_dict()["weights"])


def test_an_export_has_its_layout_and_plays_the_same(tmp_path):
    run, out = Training(**PAPER, num_agents=3, save_dir=tmp_path / "run").run(), tmp_path / "ep1.pt"
    assert main(["export", str(run.path), "--out", str(out)]) == 0
    content = torch.load(out, weights_only=True)
    assert (len(content["models"]), content["ob_rms"], out.read_bytes()[:1]) == (3, (None, None), b"\x80")
    for team in ("guards", "attackers"):
        exported, source = (load_policy(player, team).state_dict()["weights"] for player in (out, run.path))
        torch.testing.assert_close(exported, source, atol=0, rtol=0)
    assert main(["export", str(run.path), "--out", str(out)]) == 2


def test_an_export_of_a_published_checkpoint_equals_it(reference, tmp_path):
    source = reference / "marlsave" / "tmp_1" / "ep220.pt"
    assert main(["export", str(source), "--out", str(tmp_path / "x.pt")]) == 0
    ours, theirs = (torch.load(path, "cpu", weights_only=True)["models"] for path in (tmp_path / "x.pt", source))
    torch.testing.assert_close(ours, theirs, atol=0, rtol=0)


@pytest.mark.parametrize("player", ["zoo:guards", "bot:hold"])
def test_other_players_cannot_have_its_layout(tmp_path, capsys, player):
    assert main(["export", player, "--attackers", "zoo:attackers", "--out", str(tmp_path / "x.pt")]) == 2
    assert "--preset paper" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
