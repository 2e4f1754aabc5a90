"""A replay shows only those of a network's two values that its learner trained."""

import numpy as np
import pytest
import torch

from eval import render
from master import Training, load_policy

TINY = {"num_agents": 2, "num_games": 2, "num_steps": 2, "num_frames": 4, "width": 16, "threads": 1}


def shown(run, tmp_path, **options):
    """For the guard and the attacker: whether each value is in the replay."""
    (replay,) = render(run.path, run.path, out=tmp_path / "x.html", episodes=1, max_steps=3, **options).replays
    return np.isfinite(replay.values).any(axis=0).tolist()


@pytest.mark.parametrize("is_old", [False, True], ids=["new", "old"])
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"rewards": "paper"}, [[True, False]] * 2),
        ({"teams": {"attackers": {"team_reward": 1}}}, [[True, True], [False, True]]),
        ({"normalize_values": False, "teams": {"guards": {"algo": "dqn"}}}, [[True, False], [True, True]]),
    ],
)
def test_untrained_values_are_left_out(settings, expected, is_old, tmp_path):
    run = Training(**TINY, **settings, save_dir=tmp_path / "run").run()
    if is_old:
        content = torch.load(run.checkpoint())
        for policy in content["policies"].values():
            del policy["trained_values"]
            policy["architecture"] = {"kind": "team", "width": 16}
        torch.save(content | {"version": 2, "training": {}}, run.checkpoint())
    assert shown(run, tmp_path, deterministic=True) == expected


def test_a_frozen_copy_still_knows(tmp_path):
    paper = Training(**TINY, rewards="paper", save_dir=tmp_path / "paper").run()
    run = Training(**TINY, train_guards_only=True, attackers=[str(paper.path)], save_dir=tmp_path / "run").run()
    assert shown(run, tmp_path) == [[True, True], [True, False]]


def test_the_zoo_has_both():
    assert load_policy("zoo:guards", "guards").trained_values == (True, True)
