"""Runs and recordings that commit a79b691 made load, play as they did, and go on training as they would have."""

import json

import numpy as np
import pytest
import released_runs
import second_runs as stored
from released_runs import AFTER_TRAINING, LAST_UPDATE, STOPPED_AT, assert_same_metrics, assert_same_outputs
from second_runs import DATA, RECORDED, RUNS, expected

from fortattack_cli import main
from master import clone, load_demonstrations, load_policy, save_demonstrations

pytestmark = pytest.mark.usefixtures("no_workers")


@pytest.mark.parametrize("name", RUNS)
def test_a_run_plays_as_it_did_and_resumes_as_it_would_have(name, tmp_path, monkeypatch):
    monkeypatch.setattr("master.learner.returns._KEPT_OFFSET", 0)  # that release held each agent to the team's return
    run, then = released_runs.unpack(name, tmp_path, DATA), expected(name)
    training = stored.resumed(name, run)
    with stored.opened(training.venue, name) as arena:
        shown = {team: steps for team, steps in stored.play(arena).items() if team in then["loaded"]}
        for team, now in stored.outputs(run, arena, shown).items():
            assert_same_outputs(now, then["loaded"][team])

        assert_same_metrics(stored.finish(training), then["metrics"])
        assert {file.name for file in run.glob("ep*.pt")} == {f"ep{STOPPED_AT}.pt", f"ep{LAST_UPDATE}.pt"}
        # That release never learnt from a move whose next turn fell after the rollout, so there the critic differs.
        tolerance = 0.1 if name == "turns-league" else AFTER_TRAINING
        for team, now in stored.outputs(run, arena, shown).items():
            assert_same_outputs(now, then["resumed"][team], tolerance)


@pytest.mark.parametrize("file", RECORDED)
def test_a_match_plays_the_episodes_that_were_recorded(file, capsys):
    name = RECORDED[file]
    run, game = str(DATA / "runs" / name), stored.named(name)["env_name"]
    flags = ["--env-name", game, "--num-eval-episodes", "6", "--threads", "1", "--json"]
    assert main(["match", "--team", "red", run, "--team", "blue", run, *flags]) == 0
    (cell,) = json.loads(capsys.readouterr().out)["cells"]
    red = load_demonstrations(DATA / file).teams["red"]
    assert cell["returns"]["red"] == pytest.approx(red.reward.sum() / 6 / 3, abs=1e-4)


@pytest.mark.parametrize("file", RECORDED)
def test_a_recording_holds_what_the_game_shows_today(file, tmp_path):
    """The same command records the same episodes, so whatever is made of the old file must equal the new one."""
    name = RECORDED[file]
    run, game = str(DATA / "runs" / name), stored.named(name)["env_name"]
    flags = ["--env-name", game, "--state", "--num-eval-episodes", "6", "--threads", "1"]
    assert main(["record", "--team", "red", run, "--team", "blue", run, *flags, "--out", str(tmp_path / file)]) == 0
    save_demonstrations(load_demonstrations(DATA / file), tmp_path / "again.npz")
    old, new = (load_demonstrations(tmp_path / each) for each in ("again.npz", file))
    for team in ("red", "blue"):
        then, now = old.teams[team].arrays(), new.teams[team].arrays()
        assert then.keys() == now.keys()
        for key in then:
            np.testing.assert_allclose(then[key], now[key], atol=1e-5, err_msg=key)


@pytest.mark.parametrize("file", RECORDED)
def test_the_clone_of_a_recording_plays_its_game(file, tmp_path):
    name, then = RECORDED[file], expected(file)
    cloned = clone(DATA / file, "red", epochs=2, width=8, rounds=0, threads=1, device="cpu")
    assert cloned.episodes == then["episodes"]
    assert cloned.baseline.accuracy == pytest.approx(then["baseline"]["accuracy"])
    venue = stored.resumed(name, released_runs.unpack(name, tmp_path, DATA)).venue
    with stored.opened(venue, name) as arena:
        policy = load_policy(cloned.save(tmp_path / "clone").path, "red", arena=arena)
        probs = released_runs.outputs(policy, stored.play(arena)["red"])["probs"]
    assert np.shape(probs) == np.shape(expected(name)["loaded"]["red"]["probs"])
    assert np.isfinite(probs).all()
