"""Callbacks that show a run while it trains."""

import itertools
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from eval.callbacks.held_out import is_due
from eval.play.envs import EvalEnvs
from eval.play.matchup import Matchup
from eval.play.sides import frozen
from eval.play.waves import seat, steps
from eval.rendering import watch
from eval.replays.media import as_gif
from eval.replays.window import Window
from eval.retake import can_draw
from fortattack.utils.errors import GameError, InputError
from master.callbacks.logs import Camera
from master.master import Callback, Master
from master.players.roster import Roster
from master.rollout.metrics import Metrics
from master.training import Training

_MOST_FRAMES = 300  # of an episode, in a replay that nobody asked for


def open_to_draw(training: Training) -> EvalEnvs | None:
    """One game of the run's kind, to watch. None if it cannot draw."""
    with ExitStack() as stack:
        envs = EvalEnvs(training.venue.for_judging(), 1, training.config.run.seed, shard=False, frames=True)
        if not can_draw(stack.enter_context(closing(envs))):
            return None
        stack.pop_all()
    return envs


def latest(master: Master, envs: EvalEnvs) -> Matchup:
    """Each team's learner as it is now, or its first frozen player."""
    firsts = {team: roster.players[0] for team, roster in master.rosters.items()}
    players = {team: frozen(p, f"ep{master.clock.update}") if p.learner else p for team, p in firsts.items()}
    return Matchup(envs, {team: Roster([players[team]], roster.stand_ins) for team, roster in master.rosters.items()})


def episodes_as_gif(matchup: Matchup, episodes: int) -> bytes:
    replays = [watch(matchup, matchup.pairings[0], index) for index in range(episodes)]
    frames = (frame for replay in replays for frame in itertools.islice(replay.frames(), _MOST_FRAMES))
    return as_gif(frames, replays[0].palette)


class Replays(Camera):
    """At each `eval_interval`, puts an episode of the latest players in the logs, if the game can draw."""

    def __init__(self, training: Training) -> None:
        self._training = training
        self._envs: EvalEnvs | None = None

    def on_start(self, master: Master) -> None:
        try:
            self._envs = open_to_draw(self._training) if self.boards else None
        except GameError as error:
            self._give_up(error)

    def on_update(self, master: Master, metrics: Metrics) -> None:
        if self._envs and is_due(self._training.config, master, metrics):
            try:
                gif = episodes_as_gif(latest(master, self._envs), 1)
            except (GameError, InputError) as error:
                self._give_up(error)
            else:
                self.show(gif, master.clock.update)

    def close(self) -> None:
        if self._envs:
            self._envs.close()
        self._envs = None

    def _give_up(self, error: Exception) -> None:
        warnings.warn(f"training goes on without replays in its logs: {error}", stacklevel=1)
        self.close()


class LiveView(Callback):
    """Shows a step of one game for each step of training, at the window's pace, until the window is closed.

    That is training's first game if its arena has `preview`. Otherwise the latest players play one more, on `envs`.
    """

    def __init__(self, window: Window, master: Master, envs: EvalEnvs | None = None) -> None:
        self._window, self._envs = window, envs
        self._frames = _endless_play(master, envs) if envs else None

    def on_step(self, master: Master, actions: dict[str, np.ndarray]) -> None:
        if self._window.is_open:
            arena: Any = master.arena
            self._window.show(next(self._frames) if self._frames else arena.preview(actions))

    def close(self) -> None:
        with closing(self._window):
            if self._envs:
                self._envs.close()


def _endless_play(master: Master, envs: EvalEnvs) -> Iterator[np.ndarray]:
    for index in itertools.count():
        matchup = latest(master, envs)
        for _ in steps(seat(matchup, np.array(matchup.pairings), index)):
            yield envs.arena.frame(0)
