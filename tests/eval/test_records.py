"""Wins are wins in every table, sentence and file, and draws are shown wherever there are any."""

import csv
import json
import shlex
from pathlib import Path

import pytest

from eval import match, sweep
from eval.scoring.records import Record
from fortattack_cli import main
from master import Training

GAME = """
import gymnasium, numpy as np, fortattack

class Lottery(fortattack.Arena):
    "Whatever is played, red wins 1 game in 8, draws 5 and loses 2."
    action_space, team_sizes = gymnasium.spaces.Discrete(2), {"red": 1, "blue": 1}
    def __init__(self, num_games, rng):
        self.red = np.resize([1, 0.5, 0.5, 0.5, 0.5, 0.5, 0, 0], num_games)
    def reset(self, mask, bots=None): ...
    def observe(self, team):
        return {"alive": np.ones((len(self.red), 1), bool), "own": np.ones((len(self.red), 1, 1), np.float32)}
    def step(self, actions):
        over, pay = np.ones((len(self.red), 1), bool), np.zeros((len(self.red), 1), np.float32)
        scores = {"red": self.red, "blue": 1 - self.red}
        steps = {team: fortattack.TeamStep(pay, over, ~over, own) for team, own in scores.items()}
        return fortattack.Transition(steps, over[:, 0])
"""
LOTTERY = {"env_name": "lottery.py:Lottery"}
TINY = {"num_games": 8, "num_steps": 1, "width": 8, "threads": 1}
WINS, DRAWS, SCORE = 1 / 8, 5 / 8, 7 / 16


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("lottery"))
        patch.setattr("eval.callbacks.experiment.draw_results", lambda *_: [])
        Path("lottery.py").write_text(GAME)
        yield Training(**LOTTERY, **TINY, num_frames=16, eval_interval=1, num_eval_episodes=8, save_dir="run").run()


def printed(capsys, line):
    capsys.readouterr()
    assert main([*shlex.split(line), "--env-name", LOTTERY["env_name"], "--threads", "1"]) == 0
    return "".join(capsys.readouterr())


def test_training_logs_and_shows_wins_and_draws_apart(run, capsys):
    last = run.rows()[-1]
    assert [last[f"red/{name}"] for name in ("win_rate", "draw_rate", "score")] == [WINS, DRAWS, SCORE]
    assert [last[f"red/held_out{name}"] for name in ("_win_rate", "_draw_rate", "")] == [WINS, DRAWS, SCORE]
    line = "train --num-games 8 --num-steps 1 --num-frames 8 --width 8 --test"
    assert "wins: red 12%, blue 25%  draws: 62%" in printed(capsys, line)


def test_match_sweep_compare_and_record_agree_on_a_pairing(run, capsys):
    (row,) = match(others="run", episodes=16, game=LOTTERY).rows()
    assert (row["red/win_rate"], row["red/draw_rate"], row["red/score"]) == (WINS, DRAWS, SCORE)
    flags = "--load-dir run --num-eval-episodes 16"
    text = printed(capsys, f"match {flags}")
    assert text.index("12.5%") < text.index("2-10-4") < text.index("43.8%") and "team red scores 43.8%" in text
    assert "wins 12.5% and draws 62.5% on average" in printed(capsys, f"sweep {flags} --team blue bot:idle")
    assert "Wins: red 12.5%, blue 25.0%. Draws: red 62.5%" in printed(capsys, f"record {flags}")
    printed(capsys, "compare run --num-eval-episodes 16 --against bot:idle --out a.csv a.json a.tex")
    with Path("a.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert (row["measure"], float(row["mean"]), float(row["win_rate"]), row["draws"]) == ("score", SCORE, WINS, "10")
    assert json.loads(Path("a.json").read_text())["groups"][0]["wins"] == 2
    assert r"run & 1 & 43.8\% & 12.5\% & 62.5\%" in Path("a.tex").read_text()


def test_an_exploiter_wins_what_it_wins_and_the_gap_adds_up_scores(run, capsys, monkeypatch):
    monkeypatch.setattr("eval.exploits.search.SELECTION_EPISODES", 8)
    line = "exploit --team red bot:idle --team blue bot:idle --num-frames 1 --num-eval-episodes 16 --save-dir found"
    text = printed(capsys, line)
    assert "win 12.5% of 16 fresh" in text and "They draw 62.5%, for a score of 43.8%" in text
    result = json.loads(Path("marlsave/found/exploit.json").read_text())
    assert (result["exploiter_win"], result["gap"]) == ({"red": WINS, "blue": 2 / 8}, 0)
    assert main([*shlex.split(line), "--env-name", LOTTERY["env_name"]]) == 2
    assert "--overwrite" in capsys.readouterr().err
    monkeypatch.setattr("eval.plots.charts.plot_gap", lambda *_: None)
    printed(capsys, f"{line} --overwrite")
    assert main([*shlex.split(line.replace("found", "run")), "--env-name", LOTTERY["env_name"], "--overwrite"]) == 2


def test_repeats_of_one_game_count_as_one_in_a_sweep(run):
    Path("fixed.py").write_text(GAME.replace("0.5, 0.5, 0.5, 0.5, 0.5, 0, 0", "1"))
    game = {"env_name": "fixed.py:Lottery"}
    Training(**game, **TINY, num_frames=8, save_dir="fixed").run()
    swept = sweep("fixed", episodes=50, checkpoints=[1], teams={"blue": "bot:idle"}, game=game, deterministic=True)
    assert swept.records.item() == Record(50, 0, 0, independent=1)


def test_a_draw_is_no_win_and_half_a_score():
    record = Record.of([1] * 4 + [0.5] * 33 + [0] * 13)
    assert (record.win_rate, record.draw_rate, record.score, record.counts) == (0.08, 0.66, 0.41, "4-33-13")
    assert record.win_rate_ci == pytest.approx((0.0315, 0.1884), abs=1e-4)
    assert record.in_words() == "wins 8% and draws 66%"
    assert Record.of([1, 0]).in_words(".1%", plural=True) == "win 50.0%"


def test_pooling_adds_the_counts_and_makes_no_evidence_of_repeats():
    assert Record.pooled([Record(1, 2, 7, 10), Record(10, 0, 20, 30)]) == Record(11, 2, 27, 40)
    one_game_repeated = Record(1000, 0, 0, independent=1)
    low, high = Record.pooled([one_game_repeated, Record(0, 0, 1000, 1000)]).win_rate_ci
    assert low < 0.2 and high > 0.8
