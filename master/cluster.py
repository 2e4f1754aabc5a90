"""The processes that `torchrun` started, or this one alone."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from fortattack.utils import threads
from fortattack.utils.errors import InputError

Value = TypeVar("Value")


@dataclass(frozen=True)
class Cluster:
    """Every rank must make the same calls in the same order. Alone, they cost nothing."""

    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> "Cluster":
        joined = distributed.is_available() and distributed.is_initialized()
        return cls(distributed.get_rank(), distributed.get_world_size()) if joined else cls()

    @property
    def leads(self) -> bool:
        """Whether this rank is the one that writes and prints."""
        return self.rank == 0

    def sum(self, tensor: Tensor) -> Tensor:
        """The sum over ranks, in place."""
        if self.size > 1:
            distributed.all_reduce(tensor)
        return tensor

    def gather(self, value: Value) -> list[Value]:
        """Each rank's value, on every rank."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values


@contextmanager
def joined_cluster() -> Iterator[Cluster]:
    """Join the other ranks, if `torchrun` started this process and the caller has not joined them already."""
    joins = int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized()
    if joins:
        distributed.init_process_group("cpu:gloo,cuda:nccl" if distributed.is_nccl_available() else "gloo")
    try:
        yield Cluster.current()
    finally:
        if joins:
            distributed.destroy_process_group()


def choose_device(name: str) -> torch.device:
    """The device for auto, cpu or cuda. Each rank on a machine takes a GPU of its own."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise InputError("--device cuda needs a GPU, and torch finds none: use --device cpu")
    index = int(os.environ.get("LOCAL_RANK", 0))
    if index >= torch.cuda.device_count():
        raise InputError(f"more ranks than this machine's {torch.cuda.device_count()} GPUs: start fewer")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


@contextmanager
def using_threads(count: int = 0) -> Iterator[None]:
    """Work on `count` threads, or on this rank's share of the allowed cores.

    The threads take whole jobs, such as a team's forward pass, and torch runs each job on one core. That beats
    torch's own threads on layers this small, and never spins against another run.
    """
    before = threads.num_threads(), torch.get_num_threads()
    threads.set_threads(count or max(1, threads.allowed_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))))
    torch.set_num_threads(1)
    _keep_freed_memory()
    try:
        yield
    finally:
        threads.set_threads(before[0])
        torch.set_num_threads(before[1])


def _keep_freed_memory() -> None:
    """Let each minibatch reuse the last one's memory. By default glibc hands it back, and every page faults anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        for option, value in {trim_threshold: 2**29, mmap_threshold: 2**25, arena_max: 1}.items():
            ctypes.CDLL(None).mallopt(option, value)
