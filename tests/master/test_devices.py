"""Which device a run takes on a machine that has GPUs. They are pretended, so nothing is computed on them."""

import os
import time
from pathlib import Path

import pytest
import torch

from fortattack.utils.errors import InputError
from master import Training, build
from master.runs import seeds

TINY = {"num_games": 4, "num_steps": 2, "num_agents": 2, "threads": 1, "test": True}


@pytest.fixture(autouse=True)
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", lambda index: None)

    def on_the_cpu(maker, tables, starts, device, copies):
        return build.build_master(maker, tables, starts, torch.device("cpu"), copies)

    monkeypatch.setattr("master.training.build_master", on_the_cpu)


@pytest.mark.parametrize(
    ("settings", "device"),
    [
        ({}, "cpu"),
        ({"league": True}, "cpu"),
        ({"rounds": 2}, "cuda:0"),
        ({"teams": {"guards": {"algo": "dqn"}}}, "cuda:0"),
        ({"device": "cuda"}, "cuda:0"),
        ({"rounds": 2, "device": "cpu"}, "cpu"),
    ],
)
def test_auto_is_the_cpu_wherever_the_kernels_apply(settings, device):
    assert str(Training(**TINY, **settings).device) == device


@pytest.mark.parametrize(("ranks", "rank", "device"), [(2, 1, "cuda:1"), (8, 0, "cpu"), (8, 7, "cpu")])
def test_more_ranks_than_gpus_all_take_the_cpu(monkeypatch, ranks, rank, device):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(ranks))
    monkeypatch.setenv("LOCAL_RANK", str(rank))
    assert str(Training(**TINY, rounds=2).device) == device
    assert str(Training(**TINY).device) == "cpu"
    if rank == 7:
        with pytest.raises(InputError, match="more ranks than this machine's 2 GPUs"):
            Training(**TINY, device="cuda")


def stay_until_the_others_start(settings):
    folder = Path(settings["folder"])
    (folder / f"{settings['seed']}-gpu{os.environ['LOCAL_RANK']}-threads{settings['threads']}").touch()
    while len([*folder.iterdir()]) < 2:
        time.sleep(0.01)


def test_runs_side_by_side_share_out_the_gpus(monkeypatch, tmp_path):
    monkeypatch.setattr(seeds, "_RUNS_PER_GPU", 1)
    runs = [{"seed": seed, "folder": str(tmp_path)} for seed in range(2)]
    assert seeds.run_side_by_side(stay_until_the_others_start, runs, cores=8, on_gpu=True) == [0, 0]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0-gpu0-threads4", "1-gpu1-threads4"]
