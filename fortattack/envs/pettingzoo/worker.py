"""A worker process: it answers the arena's commands, one at a time."""

import atexit
import faulthandler
import os
import signal
import sys
import time
import traceback
from contextlib import suppress
from multiprocessing import connection
from pathlib import Path
from typing import Any

from fortattack.envs.pettingzoo import reaper
from fortattack.envs.pettingzoo.batch import Batch
from fortattack.envs.pettingzoo.factory import prefer_folder
from fortattack.utils.errors import GameError, InputError, flags_in_errors
from fortattack.utils.threads import set_threads

# A command is a method of `Batch` with its arguments, or None to close. A reply is one of these, with a value.
DONE, BUSY, REFUSED, FAILED, CRASHED = range(5)


class Pulse:
    """Tells the arena, at most once in `interval` seconds, that a long command is still getting on."""

    def __init__(self, pipe: Any, interval: float) -> None:
        self._pipe, self._interval = pipe, interval
        self.restart()

    def restart(self) -> None:
        self._due = time.monotonic() + self._interval

    def beat(self) -> None:
        if time.monotonic() > self._due:
            self._pipe.send((BUSY, None))
            self.restart()


def main(pipe_handle: int, stacks: int, interval: float) -> None:
    """`stacks` is a file for the arena to read if this process dies or hangs."""
    signal.signal(signal.SIGINT, lambda *_: None)  # unlike SIG_IGN, this does not pass to the game's own processes
    if sys.platform == "win32":
        pipe = connection.PipeConnection(pipe_handle)
        faulthandler.enable()
    else:
        pipe = connection.Connection(pipe_handle)
        os.set_inheritable(pipe_handle, False)
        faulthandler.enable(stacks)
        faulthandler.register(signal.SIGUSR1, stacks)
    atexit.register(lambda: reaper.kill(reaper.descendants([os.getpid()])))  # first in, so it runs last
    if os.environ.get("SDL_AUDIODRIVER", "dsp") == "dsp":  # PettingZoo's choice in the parent, not the user's
        os.environ["SDL_AUDIODRIVER"] = "dummy"
    set_threads(1)
    prefer_folder(Path.cwd())
    pulse = Pulse(pipe, interval)
    batch = Batch(pulse.beat)
    with suppress(EOFError, OSError):  # the arena has gone
        while command := pipe.recv():
            pulse.restart()
            pipe.send(_answer(batch, *command))
    for env in batch.envs():
        try:
            getattr(env, "close", lambda: None)()
        except Exception:
            traceback.print_exc()
    pipe.close()


def _answer(batch: Batch, method: str, *arguments: Any) -> tuple[int, Any]:
    try:
        return DONE, getattr(batch, method)(*arguments)
    except InputError as error:
        with flags_in_errors():  # only the arena's process knows who will read it
            return REFUSED, " ".join(str(error).split())
    except GameError as error:  # an adapter's account of its engine, to which a traceback adds nothing
        return FAILED, str(error)
    except BaseException:  # a game may call sys.exit
        return CRASHED, traceback.format_exc().rstrip()
