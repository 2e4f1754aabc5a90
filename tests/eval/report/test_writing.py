"""What a report makes of runs that are odd or incomplete. tests/eval/page/test_report.py has a whole one."""

import csv
import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest

from eval import write_report
from eval.report import blocks, writing
from eval.sources import experiments, find_sources
from fortattack.utils.errors import InputError
from fortattack_cli import main
from master.runs.checkpoint import Checkpoint


@pytest.fixture(autouse=True)
def undrawn(monkeypatch, tmp_path, no_charts):
    monkeypatch.chdir(tmp_path)


def logged(name, team="guards", value=1.0, **settings):
    Path(name).mkdir(parents=True)
    Path(name, "params.json").write_text(json.dumps(settings))
    lines = [{"update": n, "env_steps": 10 * n, f"{team}/return": value, f"{team}/win_rate": 0.5} for n in (1, 2)]
    Path(name, "metrics.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return name


def table(report, name):
    return list(csv.DictReader(io.StringIO((report.folder / name).read_text(encoding="utf-8"))))


def test_only_runs_that_differ_in_seed_alone_share_a_band():
    runs = [logged("a", seed=0, lr=1), logged("b", seed=1, lr=1, value=3), logged("c", seed=0, lr=2, value=9)]
    report = write_report([*runs, "./a"], "x.html")
    rows = {(row["experiment"], row["low"], row["high"]) for row in table(report, "curve-return-guards.csv")}
    assert rows == {("a and 1 more", "1", "3"), ("c", "9", "9")}


def test_runs_whose_settings_are_unknown_are_not_taken_for_seeds():
    assert list(experiments(find_sources([logged("a"), logged("b")]))) == ["a", "b"]


def test_a_folder_of_seeds_stands_for_its_runs_in_numeric_order():
    for seed in (10, 2):
        logged(f"marlsave/study/seed{seed}", num_frames=seed)
    sources = find_sources(["study"])
    assert [Path(source.name).as_posix() for source in sources] == ["study/seed2", "study/seed10"]
    assert list(experiments(sources)) == ["study"]


@pytest.mark.parametrize("has_params", [True, False])
def test_an_outside_game_gets_curves_and_settings_and_is_not_imported(has_params, monkeypatch, tmp_path):
    Path("my_game.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    run = logged("run", team="=<red>", env_name="my_game")
    Checkpoint({}, {"env_name": "my_game"}).save(Path(run, "ep2.pt"))
    if not has_params:
        Path(run, "params.json").unlink()
    report = write_report(run, "x.html")
    assert "my_game" not in sys.modules
    assert {file.name for file in report.files} == {"curve-return.pdf", "curve-return.csv", "settings.csv"}
    assert table(report, "curve-return.csv")[0]["team"] == "'=<red>"
    assert len(report.problems) == 1 and report.problems[0].endswith("add --env-name my_game")


def test_each_damaged_file_is_named_and_the_rest_goes_on():
    run = logged("run")
    for name in ("params.json", "ep1.pt", "ep2.pt", "reward_data_ensemble.npy"):
        Path(run, name).write_text("damaged")
    report = write_report(run, "x.html")
    page = report.page.read_text(encoding="utf-8")
    assert all(f"run/{name} is" in page for name in ("params.json", "ep1.pt", "ep2.pt", "reward_data_ensemble.npy"))
    assert "Roles: there is no checkpoint that can play" in report.problems
    assert len(table(report, "curve-return.csv")) == 2


def test_a_section_that_crashes_keeps_what_it_had_made(monkeypatch):
    def section(subject):
        yield blocks.Text("so far so good")
        raise ZeroDivisionError("then not")

    monkeypatch.setattr(writing, "_PLAYED", {"Odd": section})
    report = write_report(logged("run", seed=3), "x.html")
    assert "so far so good" in report.page.read_text(encoding="utf-8")
    assert report.problems[-1] == "Odd: ZeroDivisionError: then not"
    assert table(report, "settings.csv") == [{"run": "run", "setting": "seed", "value": "3"}]


def test_the_originals_ensemble_run_shows_its_sweep_and_plays_five_against_five(reference, monkeypatch):
    monkeypatch.setattr(writing, "_PLAYED", {title: writing._PLAYED[title] for title in list(writing._PLAYED)[:2]})
    run = reference / "marlsave" / "tmp_2"
    report = write_report(run, "x.html", episodes=2, max_steps=10)
    page, sweep = report.page.read_text(encoding="utf-8"), np.load(run / "reward_data_ensemble.npy")
    assert "Played 5 against 5" in page and "num_agents had no effect" in page
    assert [problem.partition(":")[0] for problem in report.problems] == ["Learning curves", "Strategy timeline"]
    last = table(report, "sweep.csv")[-1]
    assert last["attackers"] == "2520"
    assert float(last["guard_return"]) == pytest.approx(sweep[-1, -sweep.shape[1] // 5 :, 1:6].mean())


def test_a_new_report_removes_the_old_ones_figures_and_nothing_else():
    write_report(logged("a", seed=0), "x.html")
    Path("x-figures/mine.pdf").touch()
    Path("a/metrics.jsonl").unlink()
    write_report("a", "x.html")
    assert {file.name for file in Path("x-figures").iterdir()} == {"mine.pdf", "settings.csv"}


@pytest.mark.parametrize("name", ["x.html", "x-figures/curve-return.csv"])
def test_a_users_own_file_is_replaced_only_on_request(name, capsys):
    logged("run")
    Path("x-figures").mkdir()
    Path(name).write_text("mine")
    assert main(["report", "run", "--out", "x.html"]) == 2
    assert "--overwrite" in capsys.readouterr().err and Path(name).read_text() == "mine"
    assert main(["report", "run", "--out", "x.html", "--overwrite"]) == 0 and Path(name).read_text() != "mine"


def test_curves_show_draws_and_say_which_games_they_count():
    run = logged("run", league=True)
    rates = {"red": {"win_rate": 0.1, "draw_rate": 0.6, "score": 0.4}, "blue": {"win_rate": 0.3, "draw_rate": 0.6}}
    line = {"update": 1, "env_steps": 9} | {f"{t}/{name}": rate for t in rates for name, rate in rates[t].items()}
    Path(run, "metrics.jsonl").write_text(json.dumps(line) + "\n")
    report = write_report(run, "x.html")
    assert [row["mean"] for row in table(report, "curve-win-rate.csv")] == ["0.1", "0.3"]
    assert [row["mean"] for row in table(report, "curve-draw-rate.csv")] == ["0.6", "0.6"]
    page = report.page.read_text(encoding="utf-8")
    assert "self-play" in page and "earlier players and exploiters are left out" in page and "curve-score" not in page


def test_text_stays_text_in_a_csv_and_numbers_stay_numbers():
    rows = [{"=a": "\t=1", "b": -1.5}, {"=a": "x\r=1", "b": float("nan"), "c": "@x"}]
    read = list(csv.reader(io.StringIO(blocks.as_csv(rows).decode(), newline="")))
    assert read == [["'=a", "b", "c"], ["'\t=1", "-1.5", ""], ["x\r=1", "", "'@x"]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing", "there is no run missing"),
        ("run empty", "empty holds no checkpoint"),
        ("run --out x.pdf", "ends in .html"),
        ("run --out taken.html", "cannot write taken-figures"),
        ("run --num-eval-episodes 1", "episodes cannot be 1"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(arguments, cause, capsys):
    logged("run")
    Path("empty").mkdir()
    Path("taken-figures").touch()
    before = sorted(Path().rglob("*"))
    assert main(["report", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert sorted(Path().rglob("*")) == before


def test_no_run_is_refused():
    with pytest.raises(InputError, match="one or more runs"):
        write_report([], "x.html")
