"""The limits of a process in a nested control group, read from a made-up /proc and /sys."""

import os

import proclimits
import pytest

from fortattack.utils.limits import allowed_cores, allowed_memory

pytestmark = pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="control groups are Linux's")
GB = 2**30


def version_2(quota, memory):
    files = {"cpu.max": f"{quota or 'max'} 100000", "memory.max": memory or "max", "memory.current": 0}
    return files | {"memory.stat": "inactive_file 0", "cgroup.controllers": "cpu memory"}


def version_1(quota, memory):
    files = {"cpu.cfs_quota_us": quota or -1, "cpu.cfs_period_us": 100_000, "memory.stat": "total_inactive_file 0"}
    return files | {"memory.limit_in_bytes": memory or 2**63 - 4096, "memory.usage_in_bytes": 0}


@pytest.fixture(params=[version_1, version_2])
def run_in(request, tmp_path, monkeypatch):
    """Puts this process in the group /job/step, on a machine of 64 cores and 256 GB. Limits are (quota, bytes)."""

    def enter(job, step, affinity=64):
        for group, limits in {"": (None, None), "job": job, "job/step": step}.items():
            (folder := tmp_path / "groups" / group).mkdir(parents=True)
            for name, value in request.param(*limits).items():
                (folder / name).write_text(f"{value}\n")
        is_old = request.param is version_1
        mount = "cgroup cgroup rw,cpu,memory" if is_old else "cgroup2 cgroup2 rw"
        system = {
            "_PROC_SELF_CGROUP": "3:cpu,memory:/job/step" if is_old else "0::/job/step",
            "_PROC_SELF_MOUNTINFO": f"30 20 0:26 / {tmp_path / 'groups'} rw - {mount}",
            "_PROC_MEMINFO": f"MemTotal: {256 * 2**20} kB",
            "_SYS_CPU_ONLINE": "0-63",
        }
        for name, text in system.items():
            (tmp_path / name).write_text(text + "\n")
            monkeypatch.setattr(f"proclimits._cgroup.{name}", tmp_path / name)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(affinity)))
        proclimits.clear_cache()
        return allowed_cores(), allowed_memory()

    yield enter
    proclimits.clear_cache()


@pytest.mark.parametrize(
    ("job", "step", "affinity", "expected"),
    [
        ((None, None), (None, None), 64, (64, 256 * GB)),
        ((None, None), (250_000, 4 * GB), 64, (3, 4 * GB)),
        ((400_000, 2 * GB), (800_000, 4 * GB), 64, (4, 2 * GB)),
        ((400_000, 2 * GB), (None, None), 2, (2, 2 * GB)),
        ((10_000, None), (None, None), 64, (1, 256 * GB)),
    ],
    ids=["none", "its own group's", "a parent's", "affinity", "a tenth of a core"],
)
def test_the_tightest_limit_counts(run_in, job, step, affinity, expected):
    assert run_in(job, step, affinity) == expected
