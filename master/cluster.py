"""The processes that `torchrun` started, or this one alone."""

import ctypes
import functools
import os
import platform
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, distributed

from fortattack.utils import threads
from fortattack.utils.errors import InputError
from fortattack.utils.limits import allowed_cores

Value = TypeVar("Value")
Arguments = ParamSpec("Arguments")

_first_rank_reads = ContextVar("first_rank_reads", default=False)
_cpu_groups: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()  # by default group


@dataclass(frozen=True)
class Cluster:
    """This process's rank among all. Every rank must make the same calls in the same order. Alone, they are free."""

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
            with _report_lost_rank():
                distributed.all_reduce(tensor, group=_cpu_group() if tensor.is_cpu else None)
        return tensor

    def gather(self, value: Value) -> list[Value]:
        """Each rank's value, on every rank."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            with _report_lost_rank():
                distributed.all_gather_object(values, value, _cpu_group())
        return values

    def from_first(self, function: Callable[[], Value]) -> Value:
        """Call `function` on the first rank alone. Every rank gets its result, or its refusal."""
        if self.size == 1:
            return function()
        outcome: list[Any] = [None]
        if self.leads:
            try:
                with first_rank_reads(False):
                    outcome = [function()]
            except (InputError, OSError) as error:
                outcome = [error]
        with _report_lost_rank():
            distributed.broadcast_object_list(outcome, 0, _cpu_group())
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]

    def check_same(self, settings: Mapping[str, Any]) -> None:
        """Refuse settings that differ between ranks, which would add up unrelated gradients."""
        first, *others = self.gather(settings)
        for rank, other in enumerate(others, 1):
            if name := next((name for name in (*first, *other) if first.get(name) != other.get(name)), None):
                values = f"{first.get(name, 'not given')} on rank 0 and {other.get(name, 'not given')} on rank {rank}"
                raise InputError(f"--{name.replace('_', '-')} is {values}: give every rank the same")


@contextmanager
def first_rank_reads(on: bool = True) -> Iterator[None]:
    """Within it, only the first rank needs the files that `reads_disk` functions use. Every rank must enter it."""
    token = _first_rank_reads.set(on)
    try:
        yield
    finally:
        _first_rank_reads.reset(token)


def reads_disk(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Mark a function whose result depends on the files of runs, which other machines may not have."""

    @functools.wraps(function)
    def shared(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        cluster = Cluster.current() if _first_rank_reads.get() else Cluster()
        return cluster.from_first(lambda: function(*arguments, **keywords))

    return shared


def _cpu_group() -> Any:
    """The default group, or a gloo group beside it if the caller has joined by NCCL alone, which takes no CPU data."""
    if (world := distributed.group.WORLD) not in _cpu_groups:
        takes_cpu = "cpu:" in distributed.get_backend_config()
        _cpu_groups[world] = None if takes_cpu else distributed.new_group(backend="gloo")
    return _cpu_groups[world]


@contextmanager
def _report_lost_rank() -> Iterator[None]:
    """Turn a collective's failure into a `ConnectionError` that says what to do."""
    try:
        yield
    except RuntimeError as error:
        if not (isinstance(error, distributed.DistError) or "gloo/transport" in str(error)):  # gloo's have no class
            raise
        cure = "see its output for the cause, then start all ranks again (a training resumes with --continue-training)"
        raise ConnectionError(f"another rank has ended or cannot be reached: {cure}") from error


@contextmanager
def joined_cluster() -> Iterator[Cluster]:
    """Join the other ranks, if `torchrun` started this process and the caller has not joined them already."""
    joins = int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized()
    if joins:
        has_nccl = distributed.is_nccl_available() and torch.cuda.is_available()  # it is built in even with no GPU
        distributed.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo")
    yield Cluster.current()
    if joins:  # never after an error: NCCL would wait for ranks that are waiting for this one
        distributed.destroy_process_group()


def choose_device(name: str, kernels_apply: bool = False) -> torch.device:
    """The device for auto, cpu or cuda. Each rank on a machine takes a GPU of its own.

    auto is the CPU where the CPU `kernels_apply` to every network, and where some rank would be left without a GPU.
    """
    if name == "auto":
        ranks = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        has_gpus = torch.cuda.is_available() and ranks <= torch.cuda.device_count()
        name = "cuda" if has_gpus and not kernels_apply else "cpu"
    if name == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise InputError("--device cuda needs a GPU, and torch finds none: use --device cpu")
    index = int(os.environ.get("LOCAL_RANK", 0))
    if index >= torch.cuda.device_count():
        raise InputError(
            f"more ranks than this machine's {torch.cuda.device_count()} GPUs: start fewer, or use --device cpu"
        )
    torch.cuda.set_device(index)
    torch.backends.cudnn.deterministic = True  # or a run whose agents see maps would not repeat
    return torch.device("cuda", index)


@contextmanager
def using_threads(count: int = 0) -> Iterator[None]:
    """Work on `count` threads, or on this rank's share of the allowed cores.

    The threads take jobs, such as a team's forward pass, and torch runs each job on one core. That beats
    torch's own threads on layers this small, and never spins against another run.
    """
    before = threads.num_threads(), torch.get_num_threads()
    threads.set_threads(count or max(1, allowed_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))))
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
