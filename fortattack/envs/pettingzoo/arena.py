"""PettingZoo games as an `Arena`. It cannot save them, as PettingZoo has no way to."""

import copy
import itertools
import math
from collections.abc import Mapping
from contextlib import closing
from typing import Any, Self

import numpy as np

from fortattack.envs.arena import Bots, Observation, TeamStep, Transition, select_games
from fortattack.envs.pettingzoo import memory
from fortattack.envs.pettingzoo.env_copy import shared_fields
from fortattack.envs.pettingzoo.factory import Recipe
from fortattack.envs.pettingzoo.pool import WorkerPool
from fortattack.envs.pettingzoo.teams import TeamCheck, in_words
from fortattack.envs.pettingzoo.winner import Winner, as_result
from fortattack.envs.pettingzoo.worker import Job
from fortattack.envs.remote import RemoteArena
from fortattack.envs.scenes import Scene
from fortattack.envs.spaces import TeamSpace
from fortattack.utils.errors import InputError, did_you_mean
from fortattack.utils.settings import check_count

_LEAST_TIME_TO_START, _TIMEOUTS_TO_START = 30.0, 5  # imports, compilers and engines are slow to start
_NO_RESULT = (
    'an episode ended with values of info["score"] that are no win, draw and loss, so there the highest wins and a tie '
    "draws. To go by the rewards, give --winner return"
)
_LARGEST = float(np.finfo(np.float32).max)


def is_batched_in_worker(name: str, timeout: float) -> bool:
    """Whether `name` is a `fortattack.Arena`. A worker imports it, since this process must not if it is not."""
    recipe = Recipe.of(name, {}, frames=False)
    with closing(WorkerPool(name, 1, timeout)) as pool:
        return pool.ask({0: ("is_batched", recipe)}, _time_to_start(timeout))[0]


def _time_to_start(timeout: float) -> float:
    return max(_LEAST_TIME_TO_START, _TIMEOUTS_TO_START * timeout)


class PettingZooArena(RemoteArena):
    """Games that worker processes play, each a run of adjacent ones. `PettingZooVenue.open` makes it."""

    notes: list[str]

    def __init__(self, job: Job, winner: Winner, workers: int, timeout: float) -> None:
        self.num_games, self._winner, self._frames = job.num_games, winner, job.recipe.frames
        edges = [job.num_games * worker // workers for worker in range(workers + 1)]
        shares = list(itertools.starmap(range, itertools.pairwise(edges)))
        self._numbers = range(job.num_games)  # of its games, as the workers know them
        self._worker_of = [worker for worker, share in enumerate(shares) for _ in share]
        self._pool = WorkerPool(job.recipe.name, workers, timeout)
        try:
            time_limit = _time_to_start(timeout)
            answers = self._pool.ask({worker: ("open", job, share) for worker, share in enumerate(shares)}, time_limit)
            layout, *others = itertools.chain(*answers)
            if any(other != layout for other in others):
                raise InputError(f"the copies of {job.recipe.name} differ: give all the same agents and spaces")
            winner.check(list(layout.spaces))
            self._arrays = memory.attach(self._pool.memory, shared_fields(layout, job.num_games))
            self._pool.ask(dict.fromkeys(range(workers), ("begin", self._pool.memory)), time_limit)
            self.action_names, self.render_fps = self._pool.ask({0: ("declarations",)})[0]
        except BaseException:
            self.close()
            raise
        self.spaces, self._slots = layout.spaces, layout.slots()
        teams = {team: tuple(layout.agents(team)) for team in self.spaces}
        self.team_sizes = {team: len(agents) for team, agents in teams.items()}
        self.notes = [in_words(teams), *layout.guesses]
        self._team_check = None if job.teams else TeamCheck(teams)  # teams that the user has chosen are meant
        self._checks = {team: ActionCheck(team, space) for team, space in self.spaces.items()}
        self._returns = np.zeros_like(self._arrays["reward"])
        self._scores = np.zeros((job.num_games, len(self.spaces)))
        self._seen = {team: layout.observation(self._arrays, team) for team in self.spaces}

    def observe(self, team: str) -> Observation:
        if team not in self._seen:
            raise InputError(
                f"the game's teams are {', '.join(self._seen)}, not {team}{did_you_mean(team, self._seen)}"
            )
        return {name: array.copy() for name, array in self._seen[team].items()}

    def part(self, games: slice) -> Self:
        part = copy.copy(self)
        part._numbers, part._worker_of = self._numbers[games], self._worker_of[games]
        part.num_games, part._returns, part._scores = len(part._numbers), self._returns[games], self._scores[games]
        part._arrays = select_games(self._arrays, games)
        part._seen = {team: select_games(seen, games) for team, seen in self._seen.items()}
        return part

    def send(self, actions: dict[str, np.ndarray]) -> None:
        arrays, acted = self._arrays, self._arrays["alive"].copy()
        for team, slots in self._slots.items():
            arrays[team, "actions"][:] = self._checks[team].rows(actions.get(team), acted[:, slots])
        arrays["reward"].fill(0)
        arrays["truncated"].fill(False)
        arrays["reborn"].fill(False)
        workers = (self._worker_of[game] for game in np.flatnonzero(acted.any(axis=1)).tolist())
        self._acted, self._request = acted, self._pool.send(dict.fromkeys(workers, ("step", self._numbers)))

    def receive(self) -> Transition:
        self._pool.receive(self._request)
        arrays, acted = self._arrays, self._acted
        reward, truncated = arrays["reward"].copy(), arrays["truncated"].copy()
        done = np.all(~arrays["alive"], axis=1)
        lives_on = acted & arrays["alive"] & ~arrays["reborn"]
        terminated = ~(lives_on | truncated)
        self._returns += reward
        if len(ended := np.flatnonzero(done & acted.any(axis=1))):
            self._judge(ended)
        teams = {
            team: TeamStep(reward[:, slots], terminated[:, slots], truncated[:, slots], self._scores[:, index].copy())
            for index, (team, slots) in enumerate(self._slots.items())
        }
        return Transition(teams, done, np.ones(self.num_games, bool), {})

    def reset(self, mask: np.ndarray, bots: Bots | None = None) -> None:
        mask = np.asarray(mask)
        if mask.shape != (self.num_games,) or mask.dtype != bool:
            raise InputError(f"the mask must be bool [{self.num_games}], not {mask.dtype} {list(mask.shape)}")
        shares: dict[int, dict[int, dict[str, str]]] = {}
        for game, names in _bots_by_game(np.flatnonzero(mask).tolist(), bots or {}, self.spaces).items():
            shares.setdefault(self._worker_of[game], {})[self._numbers[game]] = names
        self._pool.ask({worker: ("reset", share) for worker, share in shares.items()})
        self._returns[mask], self._scores[mask] = 0, 0

    def reseed(self, seed: Any) -> None:
        number = int(np.random.default_rng(seed).integers(2**63))
        self._pool.ask(dict.fromkeys(self._worker_of, ("reseed", number)))

    def scene(self, game: int) -> Scene | None:
        game = check_count("game", game, least=0, most=self.num_games - 1)
        return self._pool.ask({self._worker_of[game]: ("scene", self._numbers[game])})[0]

    def frame(self, game: int) -> np.ndarray:
        """The game's own picture of itself: uint8 [height, width, 3]."""
        if not self._frames:
            raise InputError("this arena does not draw: open it with frames=True")
        game = check_count("game", game, least=0, most=self.num_games - 1)
        return self._pool.ask({self._worker_of[game]: ("frame", self._numbers[game])})[0]

    def close(self) -> None:
        self._pool.close()

    def _judge(self, games: np.ndarray) -> None:
        means = np.transpose([self._returns[games, slots].mean(axis=1) for slots in self._slots.values()])
        for game, returns, told in zip(games, means.tolist(), self._arrays["told"][games].tolist(), strict=True):
            given = {team: score for team, score in zip(self.spaces, told, strict=True) if not math.isnan(score)}
            scores = self._winner.scores(dict(zip(self.spaces, returns, strict=True)), given)
            result = as_result(scores) if given else scores
            self._scores[game] = [result[team] for team in self.spaces]
            if result != scores and _NO_RESULT not in self.notes:
                self.notes.append(_NO_RESULT)
        if self._team_check and (warning := self._team_check.add(self._returns[games], self._scores[games])):
            self.notes.append(warning)


class ActionCheck:
    """Checks a team's actions, so that a game never gets what is outside its spaces."""

    def __init__(self, team: str, space: TeamSpace) -> None:
        self._team, self._shape = team, space.actions.shape
        self._agents = [agent for kind in space.kinds for agent in kind.agents]
        own = [kind.actions for kind in space.kinds for _ in kind.agents]
        choices = len(space.actions.choices)
        shape = len(own), choices + space.actions.continuous
        self._used, self._low, self._high = np.zeros(shape, bool), np.full(shape, -_LARGEST), np.full(shape, _LARGEST)
        for slot, actions in enumerate(own):
            chosen = slice(len(actions.choices))
            self._used[slot, chosen] = self._used[slot, choices : choices + actions.continuous] = True
            self._low[slot, chosen], self._high[slot, chosen] = 0, np.subtract(actions.choices, 1)

    def rows(self, actions: Any, alive: np.ndarray) -> np.ndarray:
        """The actions as [games, agents, parts], with zeros for the dead and for parts that an agent lacks."""
        if np.shape(actions) != (shape := (*alive.shape, *self._shape)):
            given = "none" if actions is None else list(np.shape(actions))
            raise InputError(f"team {self._team} needs actions of shape {list(shape)}, and was given {given}")
        rows = np.where(alive[..., None] & self._used, np.reshape(actions, (len(alive), *self._used.shape)), 0)
        allowed = (rows >= self._low) & (rows <= self._high)
        if not allowed.all():
            game, slot, part = np.argwhere(~allowed)[0]
            expected = "a finite number" if self._low[slot, part] else f"0 to {self._high[slot, part]:.0f}"
            raise InputError(f"{self._agents[slot]} cannot play {rows[game, slot, part]}: expected {expected}")
        return rows


def _bots_by_game(games: list[int], bots: Bots, spaces: Mapping[str, TeamSpace]) -> dict[int, dict[str, str]]:
    """For each of `games`, the teams that the game is to play itself, and with which bot."""
    chosen: dict[int, dict[str, str]] = {game: {} for game in games}
    for team, names in bots.items():
        if len(names) != len(games):
            raise InputError(f"{len(games)} games are being reset, but team {team} has bots for {len(names)}")
        known = spaces[team].bots if team in spaces else ()
        for game, name in zip(games, names, strict=True):
            if name and name not in known:
                hint = did_you_mean(name, known) or f": it has {', '.join(known) or 'none'}"
                raise InputError(f"the game has no bot {name} for team {team}{hint}")
            if name:
                chosen[game][team] = str(name)
    return chosen
