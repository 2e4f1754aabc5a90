"""Train a league on two hosts with no folder in common, kill one, and resume: sudo python -m benchmarks.hosts

The hosts are network namespaces of this machine, joined by a veth pair. Each has a name and a working folder of its
own, and cannot see the other's. It needs Linux, root and iproute2, and fails unless the run that was killed ends with
the same weights and metrics as one that was not.
"""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import ROOT, hardware
from benchmarks.kills import outcome
from master.runs.folder import Run
from master.runs.loading import ZOO

LEAGUE = (
    "--league --attackers ./rival.pt bot:rush --snapshot-interval 2 --num-agents 4 --width 16 --num-games 16 "
    "--num-frames 7680 --save-interval 4 --eval-interval 12 --num-eval-episodes 4 --eval-attackers ./unseen.pt"
)
_PATIENCE = 600  # seconds


@dataclass(frozen=True)
class Host:
    rank: int
    folder: Path  # its own. On the host, this is mounted over the folder that holds both.

    @property
    def name(self) -> str:
        return f"fortattack-{os.getpid()}-{self.rank}"

    @contextmanager
    def training(self, flags: str) -> Iterator[subprocess.Popen]:
        """The recipe of docs/hardware.md."""
        torchrun = f"{shlex.quote(sys.executable)} -m torch.distributed.run"
        job = f"--nnodes 2 --node-rank {self.rank} --master-addr 192.0.2.1 --nproc-per-node 1"
        own, both = shlex.quote(str(self.folder)), shlex.quote(str(self.folder.parent))
        script = (
            f"hostname {self.name} && mount --bind {own} {both} && cd {both} && GLOO_SOCKET_IFNAME=eth0 "
            f"exec {torchrun} {job} -m fortattack_cli train {flags} --device cpu --threads 1"
        )
        command = ["ip", "netns", "exec", self.name, "unshare", "--mount", "--uts", "sh", "-c", script]
        with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(ROOT)}) as process:
            try:
                yield process
            finally:
                self.kill()

    def kill(self) -> None:
        """Every process on it, with no warning."""
        for pid in _ip(f"netns pids {self.name}").split():
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)


def _ip(words: str) -> str:
    return subprocess.run(["ip", *words.split()], check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def two_hosts() -> Iterator[list[Host]]:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        hosts = [Host(rank, Path(folder, str(rank))) for rank in range(2)]
        for host in hosts:
            host.folder.mkdir()
            _ip(f"netns add {host.name}")
            stack.callback(_ip, f"netns delete {host.name}")
        _ip(f"link add eth0 netns {hosts[0].name} type veth peer name eth0 netns {hosts[1].name}")
        for host in hosts:
            for words in (f"address add 192.0.2.{host.rank + 1}/24 dev eth0", "link set eth0 up", "link set lo up"):
                _ip(f"-netns {host.name} {words}")
        yield hosts


def train(hosts: list[Host], flags: str, victim: Host | None = None, after: Path = Path()) -> list[int]:
    """Each host's exit status. The `victim` is killed once the file `after` is there."""
    with hosts[0].training(flags) as first, hosts[1].training(flags) as second:
        if victim:
            while not after.exists() and first.poll() is None:
                time.sleep(0.01)
            victim.kill()
        return [first.wait(_PATIENCE), second.wait(_PATIENCE)]


def main() -> None:
    with two_hosts() as hosts:
        first, second = hosts
        whole, killed = first.folder / "marlsave/whole", first.folder / "marlsave/killed"
        for name in ("rival.pt", "unseen.pt"):
            shutil.copy(min(ZOO.glob("attackers*.pt")), first.folder / name)
        resume = "--continue-training --load-dir killed"
        assert train(hosts, f"{LEAGUE} --save-dir whole") == [0, 0]
        assert train(hosts, f"{LEAGUE} --save-dir whole") == [1, 1], "the folder is taken"
        assert train(hosts, f"{LEAGUE} --save-dir killed", second, killed / "ep8.pt") == [1, -signal.SIGKILL]
        stops = [Run(killed).checkpoint().name]
        (first.folder / "rival.pt").unlink()  # the run has a copy
        assert train(hosts, resume, first, killed / "ep16.pt") == [-signal.SIGKILL, 1]
        stops.append(Run(killed).checkpoint().name)
        assert train(hosts, resume) == [0, 0]
        assert outcome(killed) == outcome(whole)
        assert not list(second.folder.iterdir())
        print(f"{hardware()}\nResumed from {' and '.join(stops)}: {Run(killed).checkpoint().name} is as if unbroken.")


if __name__ == "__main__":
    main()
