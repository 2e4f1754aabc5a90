"""A person's games, one after another: takes each move, says what there is to see, and keeps what was played."""

import base64
import io
import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from PIL import Image

from eval.live.seating import Table
from eval.page.content import PageEpisode
from eval.page.data import episode_data
from eval.recording import Recording, Wave, recording_of
from eval.retake import Recorder
from fortattack.utils.gifs import FPS
from fortattack.utils.labels import short_names
from master.rollout.waves import seat, steps

_RESULTS = {1.0: "won", 0.5: "drawn", 0.0: "lost"}
_LEAST_ATTENTION = 0.05  # of an agent's on one side, for it to count as attending to the person


class Session:
    """Pairings take turns, for at most `games`. `on_end` is given the replay of each game that is played to its end."""

    def __init__(self, table: Table, games: int, on_end: Callable[[Any], None], records: bool = False) -> None:
        self.results = dict.fromkeys(_RESULTS.values(), 0)  # of the person's team
        self._matchup, self._human, self._agent = table.matchup, table.human, table.agent
        self._games, self._on_end, self._records = games, on_end, records
        self._waves: list[Wave] = []
        self._lived = np.zeros(sum(self._matchup.sizes.values()), bool)  # who has, in this game
        names = [player.name for roster in self._matchup.rosters.values() for player in roster.everyone]
        self._labels = dict(zip(names, short_names(names), strict=True))
        # Whatever compiles or fails at the first step does so before the person is waiting for it.
        self._start()
        self._recorder.add(next(self._steps))
        self.view()
        self._start()

    @property
    def played(self) -> int:
        return sum(self.results.values())

    @property
    def is_finished(self) -> bool:
        return self.played == self._games

    def recording(self) -> Recording:
        return recording_of(self._matchup, self._waves)

    def play(self, move: Any) -> None:
        """One step, with an option for each choice, or with [] where the person has no say. After a game, that starts
        the next. Anything else changes nothing.
        """
        allowed = self._allowed()
        if self.is_finished or not _is_allowed(move, allowed):
            return
        if self._recorder.replay:
            self._start()
            return
        self._human.move = move
        step, team = next(self._steps), self._human.team
        self._recorder.add(step)
        self._step += 1
        self._return += float(step.transition.teams[team].reward[0, self._human.slot])
        if self._records:
            self._wave.add(step)
        if replay := self._recorder.replay:
            self._waves.append(self._wave)
            self.results[_RESULTS[float(step.ended.scores[team][0])]] += 1
            self._on_end(replay)

    def view(self) -> dict[str, Any]:
        """Plain values for the page. Its "episode" is the last step alone, packed as a replay is."""
        episode, is_over = self._recorder.latest().for_page(), self._recorder.replay is not None
        teams = [replace(team, attention={}, rows={}, probs=None, values=None) for team in episode.teams]
        data = episode_data(replace(episode, teams=teams, pictures=(), visible=None), "", self._agent, self._labels)
        if episode.pictures and not episode.stage:
            data["frames"] = _frame(episode.pictures[-1])
        self._lived |= episode.alive.any(axis=0)
        data["lived"] = self._lived.tolist()  # one step cannot tell the dead from those who have yet to join
        fps = self._collector.arena.render_fps
        return {
            "episode": data,
            "game": self.played + (not is_over),
            "step": self._step,
            "allowed": self._allowed(),
            "watchers": _watchers(episode, self._agent),
            "return": self._return,
            "results": self.results,
            "is_over": is_over,
            "is_finished": self.is_finished,
            "takes_turns": any(team.waiting is not None for team in teams),
            "fps": float(fps) if isinstance(fps, Real) and 0 < float(fps) < math.inf else FPS,
        }

    def _start(self) -> None:
        pairing = self._matchup.pairings[self.played % len(self._matchup.pairings)]
        self._collector = seat(self._matchup, np.array([pairing]), self.played)
        self._recorder = Recorder(self._matchup, self._collector.arena, 0, pairing)
        self._steps, self._wave = steps(self._collector), Wave(1)
        self._step, self._return, self._lived[:] = 0, 0.0, False

    def _allowed(self) -> list[list[bool]]:
        return [] if self._recorder.replay else self._human.allowed(self._collector.arena.observe(self._human.team))


def _is_allowed(move: Any, allowed: list[list[bool]]) -> bool:
    if not (isinstance(move, list) and len(move) == len(allowed)):
        return False
    return all(
        type(each) is int and 0 <= each < len(own) and own[each] for each, own in zip(move, allowed, strict=True)
    )


def _watchers(episode: PageEpisode, agent: int) -> list[dict[str, Any]]:
    """Those who attended to `agent` in the episode's one move, the keenest first."""
    watchers: list[dict[str, Any]] = [
        {"agent": other, "weight": glance.weight, "side": "teammates" if glance.teammate else "opponents"}
        for other in range(len(episode.places))
        for glance in episode.glances(0, other)
        if glance.agent == agent != other and glance.weight >= _LEAST_ATTENTION
    ]
    return sorted(watchers, key=lambda watcher: -watcher["weight"])


def _frame(picture: bytes) -> dict[str, Any]:
    """As the game drew it. Packing it as a replay's would take longer than a step may."""
    size = Image.open(io.BytesIO(picture)).size
    return {"type": "image/png", "images": [base64.b64encode(picture).decode()], "every": 1, "size": size}
