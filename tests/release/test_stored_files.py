"""What a release wrote must open in every later one. Never regenerate a folder of data/: add one for a new format."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from fortattack_cli import main
from master import Training, load_demonstrations, load_policy

FORMATS = sorted((Path(__file__).parent / "data").glob("format-*"))


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_its_players_act_as_they_did(stored):
    then = json.loads((stored / "expected.json").read_text())
    now = load_policy(stored / "league", "guards").action_probs(then["own"], then["opponents"], [0])
    np.testing.assert_allclose(now, then["probs"], atol=1e-5)


def test_its_league_resumes_in_place_with_everything(stored):
    training = Training(continue_training=True, load_dir=stored / "league", threads=1)
    assert "optimisers, the league, games in progress" in training.notes[-1]
    run = training.run()
    assert (run.path, max(run.checkpoints())) == (stored / "league", 4)
    assert main(["sweep", str(run.path), "--num-eval-episodes", "1", "--threads", "1"]) == 0


def test_its_run_of_an_outside_game_resumes(stored):
    training = Training(continue_training=True, load_dir=stored / "push", env_name="mpe2.simple_push_v3", threads=1)
    assert max(training.run().checkpoints()) == 2


def test_its_recording_can_be_cloned(stored):
    assert load_demonstrations(stored / "demos.npz")
    assert main(["clone", str(stored / "demos.npz"), "--team", "guards", "--save-dir", str(stored / "clone")]) == 0
