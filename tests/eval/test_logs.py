"""Evaluation replays and metrics in TensorBoard and in Weights & Biases, which only ever runs offline here."""

import io
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fortattack.utils.errors import InputError
from master import Training

TINY = {"num_agents": 2, "num_games": 2, "num_steps": 2, "num_frames": 12, "num_env_steps": 2, "threads": 1}
JUDGED = {"eval_interval": 2, "num_eval_episodes": 1, "eval_guards": "bot:idle", "eval_attackers": "bot:idle"}


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for kind in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{kind}_DIR", str(tmp_path / "home"))
    yield
    if wandb := sys.modules.get("wandb"):
        wandb.teardown()


def train(**settings):
    training = Training(**TINY | JUDGED | settings, save_dir="./run")
    return training.run()


def test_a_replay_reaches_tensorboard_at_each_evaluation_and_changes_no_training():
    train(log_interval=100)
    events = EventAccumulator("run/logs").Reload()
    assert [event.step for event in events.Scalars("guards/held_out")] == [2, 3]
    assert [image.step for image in events.Images("evaluation/replay")] == [2, 3]
    image = events.Images("evaluation/replay")[0]
    with Image.open(io.BytesIO(image.encoded_image_string)) as gif:
        assert (gif.format, gif.n_frames, gif.size) == ("GIF", 3, (image.width, image.height))
    Training(**TINY, save_dir="./plain").run()
    watched, plain = (Path(run, "metrics.jsonl").read_text().splitlines()[-1] for run in ("run", "plain"))
    assert json.loads(watched)["guards/value_loss"] == json.loads(plain)["guards/value_loss"]


def test_wandb_gets_the_settings_the_metrics_and_the_replays(capsys):
    pytest.importorskip("wandb")
    train(wandb="trial", seed=7)
    assert capsys.readouterr().out == ""
    (folder,) = Path("run/wandb").glob("offline-run-*")
    records = wandb_records(next(folder.glob("*.wandb")))
    run = next(record.run for record in records if record.HasField("run"))
    assert (run.project, run.display_name) == ("trial", "run")
    assert {item.key: item.value_json for item in run.config.update}["seed"] == "7"
    rows = [
        {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in record.history.item}
        for record in records
        if record.HasField("history")
    ]
    assert [(row["_step"], row["env_steps"], "guards/held_out" in row) for row in rows] == [
        (1, 4, False),
        (2, 8, True),
        (3, 12, True),
    ]
    with Image.open(folder / "files" / rows[1]["evaluation/replay.path"]) as gif:
        assert gif.n_frames == 3


def wandb_records(file):
    """A .wandb file is a LevelDB log: blocks of 32 KiB, cut into chunks that each have a header of 7 bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, records, parts = file.read_bytes(), 7, [], b""
    while at + 7 <= len(data):
        size, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        parts, at = parts + data[at + 7 : at + 7 + size], at + 7 + size
        if kind in (1, 4):  # whole, or the last of several
            records, parts = [*records, Record.FromString(parts)], b""
        at += -at % 32768 if -at % 32768 < 7 else 0
    return records


def test_a_missing_wandb_is_named_with_its_cure_before_anything_is_written(monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(InputError, match=r"^wandb= needs Weights & Biases: pip install wandb$"):
        train(wandb="trial")
    assert not Path("run").exists()


def test_a_failed_login_is_refused_before_anything_is_written(monkeypatch):
    wandb = pytest.importorskip("wandb")

    def login():
        raise wandb.errors.UsageError("No API key configured.")

    monkeypatch.setattr(wandb, "setup", lambda: SimpleNamespace(settings=SimpleNamespace(mode="online")))
    monkeypatch.setattr(wandb, "login", login)
    with pytest.raises(InputError, match="No API key configured; mend that, or drop wandb="):
        train(wandb="trial")
    assert not Path("run").exists()


def test_a_bad_project_name_is_refused_before_anything_is_written():
    pytest.importorskip("wandb")
    with pytest.raises(InputError, match="a/b"):
        train(wandb="a/b")
    assert not Path("run").exists()
