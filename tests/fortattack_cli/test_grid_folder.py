import json
from pathlib import Path

import pytest

from fortattack_cli import main
from master import Training

GRID = "num_agents = 2\nnum_games = 2\nnum_steps = 2\nnum_frames = 8\nthreads = 1\n[grid]\nlr = [{}]\n"


@pytest.fixture(autouse=True)
def grids(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.toml").write_text(GRID.format(0.1))
    Path("b.toml").write_text(GRID.format(0.2))


def train(config):
    return main(["train", "--config", config, "--save-dir", "./grid"])


def test_a_second_command_on_a_grids_folder_is_refused_while_the_first_trains(monkeypatch, capsys):
    statuses = []

    def with_rivals(_, runs, *options):
        monkeypatch.setattr("master.runs.seeds.run_side_by_side", lambda *_: pytest.fail("two commands train"))
        statuses.extend(train(config) for config in ("a.toml", "b.toml"))
        return [Training(**run).run() and 0 for run in runs]

    monkeypatch.setattr("master.runs.seeds.run_side_by_side", with_rivals)
    assert (train("a.toml"), statuses) == (0, [2, 2])
    said = capsys.readouterr()
    assert (said.out.count("The grid is complete"), said.err.count("another process is training in grid")) == (1, 2)
    assert list(json.loads(Path("grid/grid.json").read_text())) == ["lr=0.1"]


def test_a_grid_whose_runs_stopped_early_is_not_complete(monkeypatch, capsys):
    def stopped(_, runs, *options):
        return [Training(**run).run(lambda master, metrics: master.stop()) and 0 for run in runs]

    monkeypatch.setattr("master.runs.seeds.run_side_by_side", stopped)
    train("a.toml")
    said = capsys.readouterr().out
    assert "stopped short of their budget" in said and "complete" not in said
