"""Callbacks that show a run while it trains: films in its logs, and a live window."""

import itertools
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing

import numpy as np

from fortattack.envs.arena import Arena, Venue, random_actions
from fortattack.game.drawing.scene import picture_of
from fortattack.utils.errors import GameError, InputError
from fortattack.utils.gifs import as_gif
from fortattack.utils.window import Window, open_window
from master.callbacks.held_out import is_due
from master.callbacks.logs import Camera
from master.config.config import Config
from master.master import Callback, Master
from master.players.roster import Roster
from master.rollout.eval_envs import EvalEnvs
from master.rollout.metrics import Metrics
from master.rollout.waves import Lineup, frozen, seat, steps

MOST_FRAMES = 300  # of an episode, in a film that nobody asked for


def open_to_draw(venue: Venue, seed: int) -> EvalEnvs | None:
    """One game of the run's kind, to watch. None if it cannot draw. One that crashes as it draws raises that error."""
    with ExitStack() as stack:
        envs = stack.enter_context(closing(EvalEnvs(venue.for_judging(), 1, seed, shard=False, frames=True)))
        if isinstance(envs.drawing_error, GameError):
            raise envs.drawing_error
        if not (envs.frames or _has_preview(envs.arena) or envs.arena.scene(0)):
            return None
        stack.pop_all()
    return envs


def latest_players(master: Master) -> dict[str, Roster]:
    """Each team's learner as it is now, or its first frozen player."""
    rosters = {}
    for team, roster in master.rosters.items():
        first = roster.players[0]
        rosters[team] = Roster(
            [frozen(first, f"ep{master.clock.update}") if first.learner else first], roster.stand_ins
        )
    return rosters


def film(lineup: Lineup) -> list[np.ndarray]:
    """Frames (uint8 [H, W, 3]) of one episode of the first pairing: before each step, and at the end."""
    collector = seat(lineup, np.array(lineup.pairings[:1]), 0)
    arena, frames = collector.arena, []

    def take(actions: dict[str, np.ndarray]) -> None:
        frame = arena.preview(actions)
        frames.append(picture_of(arena, 0) if frame is None else frame)

    for step in itertools.islice(steps(collector, take), MOST_FRAMES - 1):
        idle = {team: np.zeros_like(move.actions) for team, move in step.moves.items()}
    take(idle)
    return frames


class Replays(Camera):
    """At each `eval_interval`, puts an episode of the latest players in the logs, if the game can draw."""

    def __init__(self, config: Config, venue: Venue) -> None:
        self._config, self._venue = config, venue
        self._envs: EvalEnvs | None = None

    def on_start(self, master: Master) -> None:
        try:
            self._envs = open_to_draw(self._venue, self._config.run.seed) if self.boards else None
        except (GameError, InputError) as error:
            self._give_up(error)

    def on_update(self, master: Master, metrics: Metrics) -> None:
        if self._envs and is_due(self._config, master, metrics):
            try:
                gif = as_gif(film(Lineup(self._envs, latest_players(master))))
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
            frame = next(self._frames) if self._frames else master.arena.preview(actions)
            assert frame is not None
            self._window.show(frame)

    def close(self) -> None:
        with closing(self._window):
            if self._envs:
                self._envs.close()


def open_live_view(master: Master, venue: Venue, seed: int) -> LiveView | str:
    """The view, or in words why there can be none."""
    if not (window := open_window()):
        return "There is no display"
    if _has_preview(master.arena):
        return LiveView(window, master)
    if envs := open_to_draw(venue, seed):
        return LiveView(window, master, envs)
    window.close()
    return f"{venue.name} cannot draw"


def _has_preview(arena: Arena) -> bool:
    return arena.preview(random_actions(arena, np.random.default_rng(0))) is not None


def _endless_play(master: Master, envs: EvalEnvs) -> Iterator[np.ndarray]:
    for index in itertools.count():
        lineup = Lineup(envs, latest_players(master))
        for _ in steps(seat(lineup, np.array(lineup.pairings), index)):
            yield picture_of(envs.arena, 0)
