import json
import shlex
import signal
from pathlib import Path
from types import SimpleNamespace

import imageio.v3 as imageio
import pytest
import torch

from fortattack_cli import main
from master import load_policy
from master.runs.loading import checkpoint_of, load_players

TINY = shlex.split("--num-games 8 --num-steps 4 --num-frames 64 --num-env-steps 3 --threads 1")


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(flags):
    return main(["train", *TINY, *shlex.split(flags)])


def read(run, name="params.json"):
    return json.loads(Path("marlsave", run, name).read_text())


def metrics_of(run):
    return [json.loads(line) for line in Path("marlsave", run, "metrics.jsonl").read_text().splitlines()]


def same_weights(first, second, team="guards"):
    return all(map(torch.equal, *(load_policy(player, team).network.parameters() for player in (first, second))))


def on_disk():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_a_run_leaves_pictures_and_its_suggestions_work(no_charts, capsys):
    assert train("--num-agents 3 --save-dir 'my run'") == 0
    out, err = capsys.readouterr()
    assert "Trained 64 steps (to update 2)" in out
    assert "steps/s  wins: guards 100%, attackers 0%" in err  # nobody crosses the field in three steps
    assert imageio.imread("marlsave/my run/learning_curve.png").std() > 0
    frames = imageio.imread("marlsave/my run/attention.gif", index=None)
    assert (frames[0] != frames[2]).any()

    commands = [shlex.split(line)[1:] for line in out.splitlines() if "fortattack " in line]
    assert [words[0] for words in commands] == ["render", "match", "sweep", "report"]
    for words in commands:
        assert main([*words, "--num-eval-episodes", "2", "--num-env-steps", "2", "--threads", "1"]) == 0


def test_a_failure_while_drawing_still_says_where_the_run_is(monkeypatch, capsys):
    monkeypatch.setattr("eval.callbacks.experiment.draw_results", lambda *_: 1 / 0)
    assert train("--save-dir run") == 0
    out, err = capsys.readouterr()
    assert "marlsave/run/ep2.pt" in out
    assert "the run is saved, but drawing its pictures failed: ZeroDivisionError" in err


def test_the_originals_flags_reach_the_run_and_params_json_repeats_it(no_pictures):
    flags = "--num-agents 5 --seed 3 --num-processes 4 --no-cuda --algo ppo --lr 0.002 --gamma 0.9 --tau 0.8 "
    flags += "--entropy-coef 0.03 --value-loss-coef 0.4 --max-grad-norm 0.7 --ppo-epoch 2 --num-mini-batch 3 "
    flags += "--clip-param 0.1 --no-clipped-value-loss --log-dir board --save-interval 3 --log-interval 2 "
    assert train(flags + "--env-name fortattack-v1 --mask-dist 1.0 --identity-size 0 --save-dir first") == 0
    expected = {"num_guards": 3, "num_attackers": 2, "seed": 3, "num_games": 4, "device": "cpu", "lr": 0.002}
    expected |= {"gamma": 0.9, "gae_lambda": 0.8, "entropy_coef": 0.03, "value_loss_coef": 0.4, "max_grad_norm": 0.7}
    expected |= {"ppo_epoch": 2, "num_mini_batch": 3, "clip_param": 0.1, "clipped_value_loss": False}
    assert {name: read("first")[name] for name in expected} == expected
    saved = torch.load("marlsave/first/ep4.pt", weights_only=True)
    assert saved["training"]["learners"]["guards/learner"]["adam"]["steps"] == 4 * 2 * 3

    assert main(["train", "--config", "marlsave/first/params.json"]) == 0
    (second,) = {path.name for path in Path("marlsave").iterdir()} - {"first"}
    assert same_weights("first", second)


def test_flags_override_a_config_file_and_the_paper_preset(no_pictures):
    Path("c.toml").write_text(
        'preset = "paper"\nseed = 5\ntime_limit = 900\n[learner]\nppo_epoch = 1\nnum_mini_batch = 1\n'
    )
    assert train("--config c.toml --seed 6 --save-dir run") == 0
    assert (read("run")["seed"], [m["guards/lr"] for m in metrics_of("run")]) == (6, [1e-4, 1e-4])
    assert sum(weight.numel() for weight in load_policy("run", "guards").network.parameters()) == 158_153


def test_test_saves_nothing_and_render_says_that_there_is_no_display(monkeypatch, capsys):
    monkeypatch.setattr("fortattack.utils.window._has_display", lambda: False)
    assert train("--test --render --save-dir run") == 0
    out, err = capsys.readouterr()
    assert ("Nothing was saved" in out, "no display" in err, on_disk()) == (True, True, {})


def test_render_shows_each_step_until_the_window_is_closed(monkeypatch):
    frames = []

    def show(frame):
        frames.append(frame.tobytes())
        window.is_open = len(frames) < 3

    window = SimpleNamespace(is_open=True, show=show, close=lambda: None)
    monkeypatch.setattr("master.callbacks.watchers.open_window", lambda: window)
    assert train("--test --render") == 0
    assert len(set(frames)) == len(frames) == 3


@pytest.mark.parametrize(("learner", "frozen", "listing"), [("guard", "attacker", "-l"), ("attacker", "guard", None)])
def test_the_originals_ensemble_command_and_its_mirror(reference, no_pictures, learner, frozen, listing):
    source = reference / "marlsave/tmp_1"
    flags = f"--train-{learner}s-only --pretrained-{learner} --{learner}-load-dir {source} --{learner}-ckpt 1600 "
    flags += f"--{frozen}-load-dir {source} {listing or '--guard-ckpts'} 220 650 --num-mini-batch 1 --save-dir run"
    assert train(flags) == 0
    assert list(read("run", "opponents.json")[f"{frozen}s"]) == [f"{source}@220", f"{source}@650"]
    assert same_weights("run@0", f"{source}@1600", f"{learner}s")
    assert not same_weights("run", f"{source}@1600", f"{learner}s")
    fielded = load_players("run", f"{frozen}s")
    assert len(fielded) == 2
    last = load_policy(f"{source}@650", f"{frozen}s")
    assert all(map(torch.equal, fielded[1].policy.network.parameters(), last.network.parameters()))


def test_eval_interval_keeps_the_best_checkpoint(no_pictures, no_films):
    flags = "--num-frames 160 --num-env-steps 30 --save-interval 9 --eval-interval 2 --num-eval-episodes 8"
    assert train(f"{flags} --eval-attackers bot:rush --eval-guards bot:idle --save-dir run") == 0
    for team in ("guards", "attackers"):
        scores = {m["update"]: m[f"{team}/held_out"] for m in metrics_of("run") if f"{team}/held_out" in m}
        assert list(scores) == [2, 4, 5]
        assert checkpoint_of("run@best", team) == Path(f"marlsave/run/ep{max(scores, key=scores.get)}.pt")


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--num-agents 1", "--num-agents"),
        ("--lr fast", "--lr"),
        ("--num-frames 1M", "a whole number"),
        ("--train-guards-only --attackers zoo-attackers", "did you mean zoo:attackers?"),
        ("--algo sarsa", "--algo"),
        ("--env-name pong", "cannot import pong"),
        ("--num-games 1e15", "--num-games"),
        ("--algo dqn --replay-size 1e12", "--replay-size"),
        ("--league --width 4096 --rounds 16", "--width"),
        ("--device cuda", "needs a GPU"),
        ("--entity-mp", "--entity-mp"),
        *[(f"{flag} 2", flag) for flag in ("--mask-dist", "--identity-size", "--arena-size", "--dist-threshold")],
        ("--config none.toml", "none.toml"),
        ("--save-dir ./old", "--load-dir ./old"),
        ("--save-dir old/ep1.pt/run", "cannot write to old/ep1.pt/run"),
        ("--log-dir ../logs", "--log-dir"),
        ("--log-dir params.json", "--log-dir"),
        ("--load-dir old", "--continue-training"),
        ("--ckpt 1", "--continue-training"),
        ("--continue-training", "--load-dir"),
        ("--continue-training --load-dir none", "none"),
        ("--continue-training --load-dir old --ckpt 2", "no checkpoint 2"),
        ("--continue-training --load-dir old", "cut off"),
        ("--train-guards-only --train-attackers-only", "nobody to train"),
        ("--train-guards-only --league", "the frozen attackers have no players"),
        ("--league --attackers nobody", "nobody"),
        ("--league --attackers bot:hold", "bot:hold is no player for the attackers"),
        ("--attackers bot:rush", "--league"),
        ("--pretrained-guard", "--guard-load-dir"),
        ("--pretrained-guard --guard-load-dir bot:hold", "bot:hold is a script"),
        ("--num-agents 4 --guard-slots 2=bot:hold", "no slot 2"),
        ("--num-agents 2 --guard-slots 0=bot:hold", "none to train"),
        ("--eval-interval 0 --eval-attackers bot:rush", "--eval-interval"),
        ("--league --attackers bot:rush --eval-interval 1 --eval-attackers bot:rush", "not held out"),
        ("--seeds 1 1", "twice"),
        ("--seeds 1 2 --seed 3", "--seeds"),
        ("--seeds 1 2 --league --guards nobody", "nobody"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(flags, named, capsys, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("master.build.allowed_memory", lambda: 17 * 10**9)
    Path("old").mkdir()
    Path("old/ep1.pt").write_bytes(b"PK\x03\x04")
    before = on_disk()
    assert train(flags) == 2
    out, err = capsys.readouterr()
    assert (out, len(err.splitlines()), on_disk()) == ("", 1, before)
    assert named in err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_says_how_to_go_on(no_pictures, monkeypatch, capsys, number):
    with monkeypatch.context() as patch:
        patch.setattr("master.callbacks.logs.TensorBoard.on_update", lambda *_: signal.raise_signal(number))
        assert train("--save-dir run --save-interval 9") == 128 + number
    assert checkpoint_of("run").name == "ep1.pt"
    assert main(shlex.split(capsys.readouterr().out.splitlines()[-1])[1:]) == 0
    assert checkpoint_of("run").name == "ep2.pt"


def test_a_second_ctrl_c_does_not_wait_for_a_save(monkeypatch):
    monkeypatch.setattr(
        "master.callbacks.logs.TensorBoard.on_update", lambda *_: [signal.raise_signal(2) for _ in range(2)]
    )
    assert train("--save-dir run --save-interval 9") == 128 + signal.SIGINT
    assert checkpoint_of("run").name == "ep0.pt"


def test_paths_and_checkpoints_as_people_type_them(no_pictures, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert train("--save-dir '~/mes essais/été 1/' --save-interval 1") == 0
    first = tmp_path / "home" / "mes essais" / "été 1" / "ep1.pt"
    assert {checkpoint_of(f"~/mes essais/été 1/@{which}") for which in ("1", "ep1", "ep1.pt")} == {first}
    fork = "train --continue-training --load-dir '~/mes essais/été 1' --ckpt ep1.pt --save-dir b"
    assert main(shlex.split(fork)) == 0
    assert same_weights("b", first.parent)
