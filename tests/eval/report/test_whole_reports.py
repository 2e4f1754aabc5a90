"""Whole reports by the command: on other games, and on runs that trained under other conditions."""

import csv
import io
import shlex
from pathlib import Path

import numpy as np
import pytest

from eval import write_report
from eval.report import writing
from fortattack_cli import main
from master import NetworkPolicy, load_policy
from master.runs.checkpoint import Checkpoint
from models import TeamNetwork
from tests.inline import inline_workers

TESTS = Path(__file__).parents[2]
BRIEF = "--width 16 --num-games 4 --num-steps 8 --num-frames 64 --num-mini-batch 1 --save-interval 1 --threads 1"


@pytest.fixture(autouse=True)
def quick(monkeypatch, tmp_path, no_pictures):
    monkeypatch.chdir(tmp_path)


def run(command, *more):
    return main([*shlex.split(command), *more])


def table(name):
    return list(csv.DictReader(io.StringIO(Path(f"x-figures/{name}.csv").read_text(encoding="utf-8"))))


def page():
    return Path("x.html").read_text(encoding="utf-8")


def test_a_game_with_rows_goes_through_training_to_a_whole_report(no_workers, capsys):
    game = ["--env-name", str(TESTS / "skirmish.py")]
    assert run(f"train {BRIEF} --env-args steps=6 --save-dir run", *game) == 0
    assert run("sweep run --num-eval-episodes 2 --threads 1", *game) == 0
    capsys.readouterr()
    assert run("report run --out x.html --num-eval-episodes 8 --threads 1", *game) == 0
    out, err = capsys.readouterr()

    assert "Not shown" not in page() and "Roles" not in page() + err and "the red" not in page()
    assert "red (3) against blue (2). Arguments: steps=6." in page() and "Arguments: steps=6." in out
    assert [row["checkpoint"] for row in table("sweep") if row["red_return"]] == ["0", "1", "2"]
    blue = np.load("marlsave/run/reward_data_ensemble.npy")[..., 4:].mean(axis=(1, 2))  # had it been the one swept
    assert [float(row["blue_return"]) for row in table("sweep-1-blue")] == pytest.approx(blue, abs=1e-4)
    cells = [(row["red"], row["blue"]) for row in table("cross-play") if 0 <= float(row["red_win"]) <= 1]
    assert set(cells) >= {(red, blue) for red in ("run@2", "bot:random") for blue in ("run@2", "bot:random")}
    assert len(table("cross-play-checkpoints")) == 9

    for row in table("timeline"):
        assert sum(float(row[f"action_{action}"]) for action in range(6)) == pytest.approx(1)
        assert 0 < float(row["own_2"]) < 0.5 and 1 <= float(row["length"]) <= 6  # the time gone, and the steps
    assert {row["team"] for row in table("timeline")} == {"red", "blue"} and "halfway through" in page()
    assert "fortattack train --team blue marlsave/run@" in out and "--env-args steps=6" in out

    tested = [(row["team"], row["side"]) for row in table("knock-outs") if row["variation"] and float(row["variation"])]
    assert set(tested) == {("red", "opponents"), ("red", "teammates"), ("blue", "opponents")}  # blue has one teammate
    assert "team red won" in page() and 'class="player"' in page().partition('id="replays"')[2]


def test_a_lone_team_is_reported_by_its_returns_and_only_once_its_game_is_named(no_charts, capsys):
    game = ["--env-name", str(TESTS / "eval" / "analysis" / "herd.py"), "--env-args", "names=ant_0 ant_1"]
    assert run(f"train {BRIEF} --rounds 1 --save-dir run", *game) == 0
    (notice,) = write_report("run", "x.html").problems
    assert "Cross-play" not in page()
    capsys.readouterr()
    assert run("report run --out x.html", *game[:2]) == 2
    assert "repeat it in --env-args" in capsys.readouterr().err
    assert run("report run --out x.html --env-name elsewhere/herd.py", *game[2:]) == 2
    assert "there is no file" in capsys.readouterr().err

    with inline_workers():
        assert run("report run --out x.html --num-eval-episodes 4 --threads 1 " + notice.partition(", add ")[2]) == 0
    problems = [line for line in capsys.readouterr().err.splitlines() if not line.endswith("...")]
    assert [line.partition(":")[0] for line in problems] == ["Strategy timeline"]
    assert "does not draw" in problems[0]
    assert [row["player"] for row in table("cross-play")] == ["run@2", "bot:random"]
    assert "ant: return" in page() and "ant: wins" not in page() and "No win was found" in page()


def test_agents_that_attend_to_nobody_get_no_section_and_no_problem_on_knock_outs(no_charts, no_workers, monkeypatch):
    monkeypatch.setattr(writing, "_PLAYED", {"Knock-outs": writing._PLAYED["Knock-outs"]})
    race = str(TESTS / "eval" / "race.py")  # which has no rows
    assert run(f"train {BRIEF} --save-dir run --env-name", race) == 0
    report = write_report("run", "x.html", episodes=2, game={"env_name": race})
    assert not report.problems and "Knock-outs" not in page() and "Did it learn?" in page()


def test_a_run_is_judged_as_it_trained_unless_told_otherwise(no_charts, monkeypatch):
    monkeypatch.setattr(writing, "_PLAYED", {"Knock-outs": writing._PLAYED["Knock-outs"]})
    small = f"train {BRIEF} --num-agents 6 --num-env-steps 4"
    assert run(f"{small} --laser-length 0.3 --guard-slots 0=bot:hold --save-dir short") == 0
    assert run(f"{small} --save-dir usual") == 0

    report = write_report(["short", "usual"], "x.html", episodes=2)
    assert all(words in " ".join(report.conditions) for words in ("laser_length 0.3", "bot:hold in slot 0"))
    assert "usual with laser_length 0.8, but short with laser_length 0.3" in report.problems[0]
    assert report.conditions[1] in page().replace("&#39;", "'")

    assert run("report short --out x.html --num-eval-episodes 2 --threads 1 --alone --laser-length 0.5") == 0
    assert "laser_length 0.5" in page() and "trained in another game, with laser_length 0.3, bot:hold" in page()
    paper = write_report("short", "x.html", episodes=2, paper_game=True, max_steps=3).conditions
    assert "guards (5) against attackers (5)" in paper[0] and "laser" not in paper[1]


@pytest.mark.parametrize(
    ("players", "verdicts"),
    [
        (("untrained", "zoo:guards"), ("Yes.", "Yes.", "Nothing", "Yes.")),
        (("zoo:guards", "untrained"), ("No, it", "No.", "does.")),
    ],
)
def test_a_report_opens_with_answers_that_follow_the_players(players, verdicts, monkeypatch):
    monkeypatch.setattr(writing, "_PLAYED", {})
    untrained = NetworkPolicy(TeamNetwork(16, seed=0))
    for update, player in enumerate(players):
        policies = {"guards": untrained if player == "untrained" else load_policy(player, "guards")}
        policies["attackers"] = load_policy("zoo:attackers-early", "attackers")
        Checkpoint({team: each.state_dict() for team, each in policies.items()}).save(Path(f"run/ep{update}.pt"))
    headline, *answers = write_report("run", "x.html", episodes=40).answers
    assert headline.startswith("Team guards wins") and "40 episodes against each of bot:rush" in headline
    assert all(verdict in answer for verdict, answer in zip(verdicts, answers, strict=False))
    assert all(" to " in answer for answer in answers)
    assert page().index("Did it learn?") < page().index('id="learning-curves"')
