from pathlib import Path

import numpy as np
import pytest

from eval import sweep, sweep_seeds, sweeps
from fortattack import PettingZooVenue
from master import Training
from master.rollout import eval_envs
from master.rollout import waves as play

DUEL = f"{Path(__file__).parents[1] / 'master' / 'tiny_games.py'}:Duel"


@pytest.fixture(autouse=True)
def waves(monkeypatch):
    """Makes waves small, and lists the size of each that is played."""
    played, batch = [], play._batch
    monkeypatch.setattr(eval_envs, "_AGENTS_PER_WAVE", 20)
    monkeypatch.setattr(eval_envs, "_OUTSIDE_GAMES", 4)
    monkeypatch.setattr(sweeps, "plot_sweep", lambda data, opponents, size, out, **_: out.touch())
    monkeypatch.setattr(play, "_batch", lambda numbers, games: played.append(len(numbers)) or batch(numbers, games))
    return played


def interrupted(*arguments, **options):
    def progress(done, total):
        if done > 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep(*arguments, **options, progress=progress)


@pytest.mark.parametrize("outside", [False, True])
def test_an_interrupted_sweep_goes_on_where_it_was_to_the_same_result(make_run, tmp_path, waves, no_workers, outside):
    if outside:
        settings = {"num_games": 2, "num_steps": 1, "num_frames": 2, "threads": 1, "save_dir": tmp_path / "duel"}
        run = Training(env_name=DUEL, **settings).run().path
        options = {"venue": PettingZooVenue(DUEL, workers=1), "teams": {"blue": "bot:random"}}
    else:
        run, options = make_run(updates=(1, 2)), {"attackers": "bot:random", "max_steps": 4}
    whole = sweep(run, episodes=10, out=tmp_path / "whole.npy", **options)
    interrupted(run, episodes=10, **options)
    waves.clear()
    assert np.array_equal(sweep(run, episodes=10, **options).data, whole.data)
    assert sum(waves) == 12
    assert not list(run.glob(".*partial*"))


def test_a_sweep_of_seeds_goes_on_without_playing_a_finished_seed_again(make_run, waves):
    make_run("study/seed0")
    study = make_run("study/seed1").parent

    def stop_in_the_second_seed(done, total):
        if sum(waves) > 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep_seeds(study, "bot:rush", 8, max_steps=2, progress=stop_in_the_second_seed)
    waves.clear()
    assert all(result.array_file.exists() for result in sweep_seeds(study, "bot:rush", 8, max_steps=2))
    assert sum(waves) == 8 and not list(study.rglob(".*partial*"))


def test_the_journal_of_the_other_teams_sweep_is_not_used(make_run):
    run = make_run(updates=(1, 2))  # so few that both sweeps play the same pairings
    interrupted(run, episodes=4, max_steps=2)
    assert not sweep(run, episodes=4, max_steps=2, team="attackers").scores.any()


@pytest.mark.parametrize("change", ["seed", "damage"])
def test_the_journal_of_another_sweep_or_a_damaged_one_is_not_used(make_run, waves, change):
    run = make_run(updates=(1, 2))
    interrupted(run, "bot:random", 10, max_steps=4)
    if change == "damage":
        journal = next(run.glob(".*partial*"))
        journal.write_bytes(journal.read_bytes()[:200])
    waves.clear()
    sweep(run, "bot:random", 10, max_steps=4, seed=int(change == "seed"))
    assert sum(waves) == 20
