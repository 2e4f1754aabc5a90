"""What runs in a worker process: its share of the games, and the loop that answers the arena's commands."""

import atexit
import faulthandler
import os
import random
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import connection
from pathlib import Path
from typing import Any

import numpy as np

from fortattack.envs.arena import is_arena
from fortattack.envs.pettingzoo import api, memory, reaper, views
from fortattack.envs.pettingzoo.actions import own_mask
from fortattack.envs.pettingzoo.agent_rows import AgentRows
from fortattack.envs.pettingzoo.env_copy import EnvCopy, shared_fields
from fortattack.envs.pettingzoo.factory import Recipe, prefer_folder
from fortattack.envs.pettingzoo.layout import Layout, survey
from fortattack.envs.pettingzoo.randomness import GlobalGenerators
from fortattack.envs.pettingzoo.teams import Teams
from fortattack.envs.scenes import Scene
from fortattack.utils.errors import GameError, InputError, flags_in_errors
from fortattack.utils.threads import set_threads

# A command is a method of `Batch` with its arguments, or None to close. A reply is one of these, with a value.
DONE, BUSY, REFUSED, FAILED, CRASHED = range(5)


@dataclass(frozen=True)
class Job:
    """What every worker of an arena is told."""

    recipe: Recipe
    teams: Teams
    num_games: int
    seed: int
    max_steps: int
    state: bool
    scores: bool  # whether to read the game's own
    channels: str


class Batch:
    """One worker's games. Its public methods are the commands that the arena sends.

    `beat` is called before each game is touched, to show that the worker has not hung.
    """

    def __init__(self, beat: Callable[[], None]) -> None:
        self._beat = beat
        self._envs: dict[int, Any] = {}
        self._games: dict[int, EnvCopy] = {}

    def is_batched(self, recipe: Recipe) -> bool:
        """Import the game, to see whether it is a `fortattack.Arena`."""
        return is_arena(recipe.load()[0])

    def open(self, job: Job, share: range) -> list[Layout]:
        """Make and reset the games. Some know their agents and their state only after that."""
        self._job, self._share, self._rows = job, share, slice(share.start, share.stop)
        self.reseed(job.seed)
        job.recipe.load()  # only a worker's first copy would see what importing the game does to the generators
        self._first, layouts = {}, []
        for index in self._each_game(share):
            random.seed(f"{job.seed} {index}")
            env = job.recipe.make()
            if any(env is other for other in self._envs.values()):
                raise InputError(f"{job.recipe.name} returned the same game twice: make a new one at each call")
            self._envs[index] = env
            self._first[index] = self._reset(index, {})
            self._layout, self._groups = survey(env, job.teams, views.state_size(env) if job.state else 0, job.channels)
            layouts.append(self._layout)
        return layouts

    def begin(self, handle: memory.Handle) -> None:
        """Show the first observations, now that there is memory for them."""
        self._arrays = memory.attach(handle, shared_fields(self._layout, self._job.num_games))
        self._floats = [array for array in self._arrays.values() if array.dtype == np.float32]
        for index in self._each_game(self._share):
            env, job = self._envs[index], self._job
            self._games[index] = EnvCopy(env, self._agent_rows(index), self._arrays, index, job.max_steps, job.scores)
            self._games[index].begin(*self._first.pop(index))
        self._check_finite(self._rows)

    def reseed(self, seed: int) -> None:
        self._seeds = {index: np.random.default_rng([seed, index, 0]) for index in self._share}
        self._generators = {index: GlobalGenerators([seed, index, 1]) for index in self._share}
        for game in self._games.values():
            game.revives = None

    def step(self, games: range) -> None:
        """Step those of `games` that are its own and in progress."""
        own = range(max(games.start, self._share.start), min(games.stop, self._share.stop))
        actions = []
        for group in self._groups:
            actions += self._layout.decode(group, self._arrays[group.team, "actions"][self._rows])
        for index in self._each_game([index for index in own if self._games[index].living]):
            self._games[index].step(actions)
        self._check_finite(slice(own.start, own.stop))

    def reset(self, bots: dict[int, dict[str, str]]) -> None:
        """Start anew the games that `bots` has an entry for."""
        for index in self._each_game(bots):
            self._games[index].begin(*self._reset(index, bots[index]))
        self._check_finite(list(bots))

    def declarations(self) -> tuple[Any, Any]:
        return views.declarations(self._envs[self._share.start])

    def scene(self, index: int) -> Scene | None:
        with GlobalGenerators([0]):
            return views.scene(self._envs[index])

    def frame(self, index: int) -> np.ndarray:
        with GlobalGenerators([0]):  # drawing must not use up a game's numbers
            return views.draw(self._envs[index])

    def envs(self) -> list[Any]:
        return list(self._envs.values())

    def _each_game(self, games: Iterable[int]) -> Iterator[int]:
        """Each of `games` in turn, with its own global generators in place."""
        for index in games:
            self._beat()
            with self._generators[index]:
                yield index

    def _reset(self, index: int, bots: dict[str, str]) -> tuple[api.Table, api.Table]:
        seed = int(self._seeds[index].integers(1, 2**31))
        random.seed(seed)
        return api.reset(self._envs[index], seed=seed, **({"options": {"bots": bots}} if bots else {}))

    def _agent_rows(self, game: int) -> list[AgentRows]:
        """In the order of their slots. `step` lists actions by kind, then by game, then by agent."""
        agents: list[AgentRows] = []
        for group in self._groups:
            slot, size = len(agents), len(group.agents)
            place = slot * len(self._share) + (game - self._share.start) * size
            mask = own_mask(group.decoder.actions, self._layout.spaces[group.team].actions)
            agents += [AgentRows(group, i, slot + i, place + i, mask, self._arrays, game) for i in range(size)]
        return agents

    def _check_finite(self, games: slice | list[int]) -> None:
        """One pass over whole arrays is far cheaper than a look at each agent, which can wait for a failure."""
        if all(np.isfinite(array[games]).all() for array in (self._arrays["reward"], *self._floats)):
            return
        for index, game in self._games.items():
            for rows in game.agents.values():
                if not np.isfinite(reward := self._arrays["reward"][index, rows.slot]):
                    raise InputError(f"the game gave {rows.name} a reward of {reward}: rewards must be finite")
                rows.check_finite()
        raise InputError("the game's state() holds NaN or infinity: it must be finite")


class Heartbeat:
    """Tells the arena, at most once in `interval` seconds, that a long command is still making progress."""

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
    heartbeat = Heartbeat(pipe, interval)
    batch = Batch(heartbeat.beat)
    with suppress(EOFError, OSError):  # the arena has gone
        while command := pipe.recv():
            heartbeat.restart()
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
