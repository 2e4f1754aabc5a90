"""A temperature in a PLAYER's name, and the command that finds one."""

import json

import numpy as np
import onnxruntime
import pytest
import torch

from eval import match
from eval.levels import temperature_for
from eval.scoring.records import Record
from fortattack import Game, InputError
from fortattack_cli import main
from master import Training, load_policy
from models.layers.actions import distribution

pytestmark = pytest.mark.usefixtures("no_pictures")

STATE = Game(num_games=3, seed=0).state.astype(np.float32)
SMALL = "--num-agents 4 --num-env-steps 40 --threads 1"


def probs(player):
    return load_policy(player, "guards").action_probs(STATE[:, :5], STATE[:, 5:], np.zeros(3))


def test_a_temperature_flattens_choices_and_widens_numbers_but_allows_nothing_new():
    logits, mask = torch.tensor([[0.0, np.log(16), 5, 0.3, 0]]).float(), torch.tensor([[True, True, False, True]])
    usual = distribution(logits, mask, [3], 1)
    warm = usual.tempered(2)
    np.testing.assert_allclose(warm.probs(), [[0.2, 0.8, 0, 0.3]], atol=1e-6)
    np.testing.assert_allclose(warm.std(), 2 * usual.std(), rtol=1e-6)
    assert usual.tempered(1e6).probs()[0, 2] == 0 and usual.tempered(1e-6).probs()[0, 1] == 1


def test_it_goes_with_the_name_into_exports_and_a_runs_copies(tmp_path):
    usual, warm = probs("zoo:guards"), probs("zoo:guards~3")
    np.testing.assert_allclose(warm**3 / (warm**3).sum(-1, keepdims=True), usual, atol=1e-5)
    assert np.array_equal(probs("zoo:guards~0"), usual == usual.max(-1, keepdims=True))

    for file in ("easy.pt", "easy.onnx"):
        assert main(["export", "zoo:guards~3", "--team", "guards", "--out", str(tmp_path / file)]) == 0
    inputs = {"own": STATE[:, :5], "opponents": STATE[:, 5:], "time_left": np.ones(3, np.float32)}
    (exported,) = onnxruntime.InferenceSession(tmp_path / "easy.onnx").run(["probs"], inputs)
    teams = {"guards": {"players": ["zoo:guards~3"]}}
    run = Training(teams=teams, num_games=2, num_steps=2, num_frames=4, threads=1, save_dir=tmp_path / "run").run()
    for found in (exported, probs(tmp_path / "easy.pt"), probs(run)):
        np.testing.assert_allclose(found, warm, atol=1e-5)
    np.testing.assert_allclose(probs(f"{tmp_path}/easy.pt~1"), usual, atol=1e-5)


def test_a_file_with_such_a_name_is_itself(tmp_path):
    file = load_policy("zoo:guards", "guards").save(tmp_path / "backup~2")
    np.testing.assert_allclose(probs(str(file)), probs("zoo:guards"))


@pytest.mark.parametrize(
    ("player", "cause"),
    [("bot:hold~2", "is a script"), ("zoo:guards~-1", "temperature -1"), ("zoo:guards~1.2.3", "1.2.3")],
)
def test_a_bad_temperature_is_refused(player, cause):
    with pytest.raises(InputError, match=cause):
        load_policy(player, "guards")


def test_the_search_keeps_to_the_side_that_falls_from_the_best():
    wins = {0.1: 100, 1.0: 900, 4.0: 500, 16.0: 100}  # too cold, it is predictable
    records = {temperature: Record(won, 0, 1000 - won, 1000) for temperature, won in wins.items()}
    assert [temperature_for(share, records) for share in (0.7, 0.95, 0.05)] == [(2, True), (1, False), (16, False)]


def test_the_levels_that_it_names_win_their_shares_in_another_match(capsys):
    line = f"levels zoo:guards --against bot:rush --wins 0.3 0.6 0.0001 --num-eval-episodes 200 --json {SMALL}"
    assert main(line.split()) == 0
    *found, last = json.loads(capsys.readouterr().out)["levels"]
    game = {"num_agents": 4, "num_env_steps": 40}
    table = match([level["player"] for level in found], "bot:rush", 500, seed=99, game=game)
    assert table.guard_win.ravel() == pytest.approx([0.3, 0.6], abs=0.1)
    assert [level["is_in_reach"] for level in (*found, last)] == [True, True, False]
