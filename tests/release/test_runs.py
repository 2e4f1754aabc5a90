"""Runs that the release made load, play as they did, and go on training as they would have."""

import functools
import json

import numpy as np
import pytest
import released_runs as stored
import torch
from released_runs import (
    AFTER_TRAINING,
    DATA,
    RUNS,
    assert_same_metrics,
    assert_same_outputs,
    expected,
    observations,
    outputs,
)

from fortattack_cli import main
from master import load_demonstrations, load_policy, save_demonstrations
from master.config.config import Config
from master.config.files import read_settings
from master.runs.resume import repeat_run


@functools.cache
def shown_by(game):
    with stored.opened(game) as arena:
        return arena, stored.two_steps(arena)


def steps_for(name, team):
    """An outside game is played anew, as only its arena knows the form in which a new checkpoint reads it."""
    game = RUNS[name].get("env_name")
    return shown_by(game)[1][team] if game else observations(name, team)


@pytest.mark.parametrize("name", [name for name in RUNS if "env_name" not in RUNS[name]])
def test_a_run_gives_the_released_outputs_on_stored_observations(name, tmp_path):
    run = stored.unpack(name, tmp_path)
    for team, then in expected(name)["loaded"].items():
        assert_same_outputs(outputs(load_policy(run, team), observations(name, team)), then)


@pytest.mark.parametrize("name", [name for name in RUNS if "env_name" in RUNS[name]])
def test_a_run_of_an_outside_game_gives_the_released_outputs_in_that_game(name):
    arena, shown = shown_by(RUNS[name]["env_name"])
    for team, then in expected(name)["loaded"].items():
        assert_same_outputs(outputs(load_policy(DATA / "runs" / name, team, arena=arena), shown[team]), then)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_resumes_in_place_as_it_would_have(name, tmp_path):
    folder = stored.unpack(name, tmp_path)
    run, metrics = stored.resume(name, folder)
    assert (run.path, list(run.checkpoints())) == (folder, [stored.STOPPED_AT, stored.LAST_UPDATE])
    logged = [json.loads(line)["update"] for line in (folder / "metrics.jsonl").read_text().splitlines()]
    assert logged == list(range(1, stored.LAST_UPDATE + 1))
    assert_same_metrics(metrics, expected(name)["metrics"])
    arena = shown_by(RUNS[name]["env_name"])[0] if "env_name" in RUNS[name] else None
    for team, then in expected(name)["resumed"].items():
        now = outputs(load_policy(folder, team, arena=arena), steps_for(name, team))
        assert_same_outputs(now, then, AFTER_TRAINING)


def test_a_league_and_its_settings_take_no_part_of_a_newer_recipe(tmp_path):
    run, _ = stored.resume("team-league", stored.unpack("team-league", tmp_path))
    as_config = Config.of(**repeat_run(read_settings(DATA / "runs" / "team-league" / "params.json"), {})).flat()
    for settings in (json.loads((run.path / "params.json").read_text()), as_config):
        assert [settings[name] for name in ("mirror", "optimiser", "kl_coef")] == [False, "adam", 0]


def test_a_resumed_run_keeps_its_rules(tmp_path):
    run, _ = stored.resume("team", stored.unpack("team", tmp_path))
    assert json.loads((run.path / "params.json").read_text())["laser_length"] == 0.3


def test_a_file_of_the_original_program_gives_the_released_outputs(tmp_path):
    weights = stored.released_state(stored.unpack("published", tmp_path), "guards")["weights"]
    torch.save({"models": [weights] * 4}, tmp_path / "ep10.pt")
    now = outputs(load_policy(tmp_path / "ep10.pt", "guards"), observations("published", "guards"))
    assert_same_outputs(now, expected("published")["loaded"]["guards"])


def test_default_training_gives_the_released_result(tmp_path):
    """Rounding changes a few moves of the third rollout: on another processor, the release itself ends 3e-3 away."""
    run, metrics = stored.train_by_default(tmp_path / "run", learn_share=1.0)
    assert_same_metrics(metrics, expected("default")["metrics"])
    for team, then in expected("default")["trained"].items():
        assert_same_outputs(outputs(load_policy(run.path, team), observations("default", team)), then, 1e-2)


def test_a_run_with_rows_of_teammates_plays_a_match(capsys):
    players = ["--team", "red", str(DATA / "runs" / "general-rows"), "--team", "blue", "bot:random"]
    flags = ["--env-name", stored.game("Rows"), "--num-eval-episodes", "6", "--threads", "1", "--json"]
    assert main(["match", *players, *flags]) == 0
    (cell,) = json.loads(capsys.readouterr().out)["cells"]
    red = load_demonstrations(DATA / "rows.npz").teams["red"]  # the release's record of the same episodes
    assert cell["scores"]["red"] == pytest.approx(red.score.mean())
    assert cell["returns"]["red"] == pytest.approx(red.reward.sum() / 6 / 2, abs=1e-4)


def test_a_recording_with_rows_of_teammates_can_be_saved_again(tmp_path):
    save_demonstrations(load_demonstrations(DATA / "rows.npz"), tmp_path / "again.npz")
    before, after = map(load_demonstrations, (DATA / "rows.npz", tmp_path / "again.npz"))
    assert after.lengths.tolist() == [5] * 6
    np.testing.assert_equal(after.teams["red"].arrays(), before.teams["red"].arrays())


def test_the_clone_of_a_recording_with_rows_of_teammates_plays_that_game(tmp_path):
    cloned, then = stored.clone_rows(), expected("clone")
    assert cloned.episodes == then["episodes"]
    assert cloned.baseline.accuracy == pytest.approx(then["baseline"]["accuracy"])
    arena, shown = shown_by("Rows")
    probs = outputs(load_policy(cloned.save(tmp_path / "clone").path, "red", arena=arena), shown["red"])["probs"]
    np.testing.assert_allclose(np.sum(probs, axis=1), 1, atol=1e-5)
