import functools
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
from matplotlib.text import Text
from PIL import Image

from eval import strategy_timeline
from eval.plots.bands import band_of
from eval.plots.figures import narrow_figures
from fortattack.game.rules import Action
from fortattack.utils.errors import InputError
from fortattack_cli import main
from master.players.policy import NetworkPolicy
from master.runs.checkpoint import Checkpoint
from models.architecture import Architecture
from models.build import build_network

LEFT, RIGHT, UP = Action.PUSH_LEFT, Action.PUSH_RIGHT, Action.PUSH_UP
SMALL = {"num_guards": 2, "num_attackers": 2, "num_env_steps": 30}


@functools.cache
def leaning(action):
    """A player that takes `action` about half the time, and otherwise any."""
    network = build_network(Architecture(published=True), seed=0)
    with torch.no_grad():
        network.dist["linear"].weight.zero_()
        network.dist["linear"].bias[action] = 2
    return NetworkPolicy(network).state_dict()


@pytest.fixture
def splice(tmp_path, monkeypatch):
    """Makes a run, 2 against 2, with a checkpoint every 10 updates from each team's list of leanings."""
    monkeypatch.chdir(tmp_path)

    def make(name="run", first=10, settings=(), **teams):
        for index, actions in enumerate(zip(*teams.values(), strict=True)):
            policies = dict(zip(teams, map(leaning, actions), strict=True))
            checkpoint = Checkpoint(policies, dict(settings or SMALL))
            checkpoint.save(Path(name, f"ep{first + 10 * index}.pt"))
        return Path(name)

    return make


@pytest.mark.parametrize("seed", range(2))
def test_each_team_is_cut_at_its_own_splice(splice, seed):
    timeline = strategy_timeline(splice(guards=[LEFT] * 3 + [RIGHT], attackers=[UP] + [LEFT] * 3), 10, seed=seed)
    assert (timeline.cuts("guards"), timeline.cuts("attackers")) == ([40], [20])
    assert timeline.strategies["guards"][1].changed[0] == "x"
    assert timeline.ensemble("attackers")[0] == "./run@10"
    assert len(timeline.ensemble("attackers")) == 2


@pytest.mark.parametrize("seed", range(3))
def test_an_unchanging_run_is_not_cut(splice, seed):
    timeline = strategy_timeline(splice(guards=[Action.SHOOT] * 4, attackers=[UP] * 4), 10, seed=seed)
    assert timeline.cuts("guards") == timeline.cuts("attackers") == []
    assert len(timeline.ensemble("guards")) == 1


def test_two_published_players_are_cut_at_their_splice(reference, tmp_path):
    for update, source in enumerate((1600, 1600, 2520, 2520), start=1):
        (tmp_path / f"ep{update}.pt").symlink_to(reference / "marlsave" / "tmp_1" / f"ep{source}.pt")
    timeline = strategy_timeline(tmp_path, 10)
    assert timeline.cuts("guards") == timeline.cuts("attackers") == [3]


def test_a_long_run_is_thinned_and_a_bad_checkpoint_is_named_even_between_those_kept(splice):
    run = splice(first=0, guards=[LEFT] + [RIGHT] * 3 + [UP] * 2, attackers=[UP] * 6)
    (run / "ep10.pt").write_bytes(b"")
    with pytest.warns(UserWarning, match="ep10.pt is empty"):
        timeline = strategy_timeline(run, 10, most_checkpoints=3, most_strategies=2)
    assert timeline.series.updates == [0, 30, 50]
    assert "3 of 5 checkpoints" in timeline.notes[0] and "guards changed more often" in timeline.notes[1]
    assert timeline.cuts("guards") == [30]
    assert "./run@0" not in timeline.ensemble("guards")  # it is untrained
    assert main([*shlex.split(timeline.commands("attackers")[0])[1:], "--num-env-steps", "3"]) == 0


@pytest.mark.parametrize("team", ["guards", "attackers"])
def test_the_commands_sweep_and_train_against_the_ensemble(splice, team, no_pictures):
    run = splice(
        "-it's a run",
        settings=SMALL | {"sight_range": 1.5, "laser_length": 0.3},
        guards=[LEFT, RIGHT],
        attackers=[LEFT, UP],
    )
    timeline, rival = strategy_timeline(run, 10), "attackers" if team == "guards" else "guards"
    sweep, train = (shlex.split(command)[1:] for command in timeline.commands(team))
    assert main([*sweep, "--num-env-steps", "3"]) == 0
    assert np.load(f"{rival}-sweep.npy").shape == (2, 2 * 10, 1 + 4)
    brief = shlex.split("--num-frames 8 --num-games 2 --num-steps 4 --num-mini-batch 1 --threads 1 --save-dir next")
    assert main([*train, *brief]) == 0
    assert list(json.loads(Path("marlsave/next/opponents.json").read_text())[team]) == timeline.ensemble(team)
    start = Checkpoint.load(Path("marlsave/next/ep0.pt"))
    assert (start.settings["num_guards"], start.settings["sight_range"], start.settings["laser_length"]) == (
        2,
        1.5,
        0.3,
    )
    assert start.policies[rival]["weights"]["dist.linear.bias"].argmax() == (RIGHT if rival == "guards" else UP)


def test_a_frozen_team_has_no_timeline_and_the_figure_needs_no_log(splice):
    run = splice(guards=[LEFT, RIGHT])
    (run / "opponents.json").write_text(json.dumps({"attackers": {"bot:idle": "bot:idle"}}))
    timeline = strategy_timeline(run, 10)
    assert timeline.guard_win.shape == (2, 1) and [row["first"] for row in timeline.rows()] == [10, 20]
    with pytest.raises(InputError, match="attackers did not learn"):
        timeline.ensemble("attackers")
    left, right = (scene.states[-1, :2, 1] for scene in timeline.scenes["guards"])
    assert left.max() < -0.5 and right.min() > 0.5
    curve = timeline.plot("timeline.png").axes[0]
    assert [(span.get_x(), span.get_x() + span.get_width()) for span in curve.patches if span.get_hatch()] == [(10, 20)]
    assert not [line for line in curve.lines if 15 in line.get_xdata()]  # halfway, where nothing was measured
    assert np.asarray(Image.open("timeline.png")).std() > 10


def test_the_figure_has_the_learning_curve_and_no_mark_at_a_height(splice):
    run, rng = splice(first=0, guards=[LEFT, RIGHT], attackers=[UP] * 2), np.random.default_rng(0)
    logs = {"update": np.arange(3, 203), "episodes": rng.integers(1, 99, 200)}
    logs |= {f"{team}/return": rng.normal(size=200) for team in ("guards", "attackers")}
    lines = (json.dumps({name: values[i].item() for name, values in logs.items()}) for i in range(200))
    (run / "metrics.jsonl").write_text("\n".join(lines) + "\n")
    figure = strategy_timeline(run, 10).plot("timeline.png")
    curve = figure.axes[0]
    np.testing.assert_allclose(curve.lines[2].get_ydata(), band_of([logs], "update", "guards/return").mean)
    first, second = (text.get_bbox_patch().get_window_extent() for text in curve.texts if text.get_text().isdigit())
    assert first.y0 > curve.get_window_extent().y1 and not first.overlaps(second)  # nothing was logged at update 0


def test_on_a_phone_the_frames_and_the_type_are_large_enough(splice):
    timeline = strategy_timeline(splice(guards=[LEFT, RIGHT, UP], attackers=[UP] * 3), 10)
    with narrow_figures():
        figure = timeline.plot("timeline.png")
    pixels = 328 / (Image.open("timeline.png").width / 150)  # to an inch, on a screen 360 wide
    frames = [axes.get_window_extent().width / figure.dpi for axes in figure.axes if axes.images]
    assert len(frames) == 4 and min(frames) * pixels > 135
    assert min(text.get_size() for text in figure.findobj(Text) if text.get_text()) / 72 * pixels > 10


def test_what_has_no_timeline_is_refused(splice):
    with pytest.raises(InputError, match="two or more checkpoints"):
        strategy_timeline(splice("one", guards=[UP], attackers=[UP]))
    with pytest.raises(InputError, match="name it with env_name="):
        strategy_timeline(splice("other", settings={"env_name": "some.game"}, guards=[UP] * 2, attackers=[UP] * 2))
