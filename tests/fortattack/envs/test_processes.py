"""Real workers: however things end, the error says why and no process is left."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import cloudpickle
import numpy as np
import pytest

from fortattack import PettingZooVenue
from fortattack.utils.errors import GameError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks for processes in /proc")


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def soon(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@pytest.fixture
def engine(toy, tmp_path):
    """A game that starts processes of its own, and leaves a file for each process and each `close`."""

    class Engine(toy):
        def __init__(self, detach=True, **keywords):
            super().__init__(**keywords)
            self.children = [subprocess.Popen(["sleep", "100"], start_new_session=apart) for apart in (False, detach)]
            for pid in [os.getpid(), *(child.pid for child in self.children)]:
                (tmp_path / f"{pid}.pid").touch()

        def close(self):
            (tmp_path / f"{self.children[0].pid}.closed").touch()

    return Engine


@pytest.fixture
def all_gone(tmp_path):
    def check(count):
        pids = [int(file.stem) for file in tmp_path.glob("*.pid")]
        return len(pids) == count and soon(lambda: not any(map(running, pids)))

    return check


def test_workers_survive_ctrl_c_and_close_cleanly(arenas, engine, play, all_gone, tmp_path):
    files = set(os.listdir("/proc/self/fd"))  # noqa: PTH208
    arena = arenas(
        engine, {"script": {1: {"call": lambda env: os.kill(os.getpid(), signal.SIGINT)}}}, games=3, workers=2
    )
    assert all(os.getsid(int(file.stem)) != os.getsid(0) for file in tmp_path.glob("*.pid"))
    assert "memfd:fortattack" in Path("/proc/self/maps").read_text()  # memory that no death can leave behind
    play(arena)
    arena.reset(np.array([False, False, True]))
    arena.close()
    arena.close()
    assert all_gone(8) and len(list(tmp_path.glob("*.closed"))) == 3
    assert arena.observe("red")["own"].ravel().tolist() == [1, 1, 0]
    assert len(set(os.listdir("/proc/self/fd")) - files) <= 2  # noqa: PTH208 (the listing's, and the arrays')
    with pytest.raises(GameError, match="have ended"):
        play(arena)


def test_a_dropped_arena_ends_its_workers_and_has_no_more_than_games(engine, all_gone):
    arena = PettingZooVenue(engine, workers=4).open(1)
    assert len(arena._pool._workers) == 1
    del arena
    assert all_gone(3)


def test_a_crash_gives_the_games_traceback_and_ends_every_worker(arenas, engine, play, all_gone):
    def divide_the_spoils(env):
        return 1 / (len(env.resets) - 2)

    arena = arenas(engine, {"script": {1: {"call": divide_the_spoils}}}, games=2, workers=2)
    arena.reset(np.array([False, True]))
    with pytest.raises(GameError, match=r"(?s)Engine crashed\nTraceback.*divide_the_spoils.*ZeroDivisionError"):
        play(arena)
    assert all_gone(6)


def test_a_segfault_says_where(arenas, engine, play, all_gone):
    def fall_over(env):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.raise_signal(signal.SIGSEGV)

    arena = arenas(engine, {"detach": False, "script": {1: {"call": fall_over}}})
    with pytest.raises(GameError, match=r"(?s)died of signal 11.*fall_over"):
        play(arena)
    assert all_gone(3)


def test_a_killed_worker_is_noticed_though_its_fork_holds_the_pipe(arenas, toy, play):
    def fork_and_die(env):
        time.sleep(100) if os.fork() == 0 else os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(GameError, match="died of signal 9"):
        play(arenas(toy, {"script": {1: {"call": fork_and_die}}}))


def test_the_timeout_is_for_a_hung_game_not_a_long_batch(arenas, engine, play, all_gone):
    def hold_the_gil(env):
        sum(range(10**15))

    script = {1: {"call": lambda env: time.sleep(0.1)}, 2: {"call": hold_the_gil}}
    arena = arenas(engine, {"script": script}, games=14, timeout=1)
    play(arena)
    with pytest.raises(GameError, match=r"(?s)hung: it made no progress in 1 s.*hold_the_gil"):
        play(arena)
    assert all_gone(29)


def test_a_game_that_hangs_while_closing_is_killed(arenas, engine, all_gone):
    arena = arenas(engine, {"close": lambda: time.sleep(100)})
    arena._pool.close(grace=0.1)
    assert all_gone(3)


def test_nothing_outlives_a_killed_parent_while_the_game_hangs(engine, all_gone, tmp_path):
    def hang(env):
        (tmp_path / "hanging").touch()
        sum(range(10**15))

    venue = PettingZooVenue(engine, {"script": {0: {"call": hang}}})
    (tmp_path / "venue").write_bytes(cloudpickle.dumps(venue))
    code = "import pickle; pickle.load(open('venue', 'rb')).open(1)"
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as parent:
        hung = soon((tmp_path / "hanging").exists)
        parent.kill()
    assert hung and all_gone(3)
