"""The cores and the memory that this process may use, which a container or a scheduler may set below the machine's."""

import math
import os

import proclimits


def allowed_cores() -> int:
    """Under the affinity mask, and under the tightest quota of the process's control group and those above it."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = proclimits.get_cpu_limit()
    return min(cores, math.ceil(quota)) if quota else cores


def allowed_memory() -> int | None:
    """In bytes, or None where the system does not say."""
    budget = proclimits.get_memory_budget()
    return budget.limit if budget else proclimits.get_machine_memory_bytes()
