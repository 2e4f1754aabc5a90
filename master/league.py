"""Two teams that train against each other, against pools of frozen players, and against exploiters."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from fortattack.errors import InputError
from master.episodes import Episodes
from master.learner import Learner
from master.matchmaker import Matchmaker
from master.payoffs import Payoffs, Standings
from master.policy import NetworkPolicy
from master.pool import WEIGHTS, most_redundant
from master.roster import Player, Roster
from master.settings import LeagueSettings

if TYPE_CHECKING:
    from master.master import Master

# Each opponent in play costs a forward pass a step. So a few are picked by their weights to be on duty for a few
# updates, and episodes draw among those. Over time, each gets the share that its weight asks for.
_ON_DUTY, _SHIFT_UPDATES = 3, 16
_FADE = 0.985  # of a learner's record, at each update, because the learner has changed
_MAIN, _EXPLOITER = 0, 1


class League(Matchmaker):
    """A roster holds its main learner, its exploiter, any outside players, and then snapshots of the first two.

    A team with no learner has outside players alone. `recruit` makes a learner, given a team, a policy and a seed.
    """

    def __init__(
        self,
        rosters: dict[str, Roster],
        settings: LeagueSettings,
        recruit: Callable[[str, NetworkPolicy, int], Learner],
        seed: Any = 0,
    ) -> None:
        if len(rosters) != 2:
            raise InputError(f"a league needs two teams, and this game has {', '.join(rosters)}: regroup its agents")
        self._teams, self._players = list(rosters), [roster.players for roster in rosters.values()]
        self._settings, self._recruit = settings, recruit
        self._rng = np.random.default_rng(seed)  # the same on every rank, so that all keep the same pools
        self._learning = [side for side in (0, 1) if self._players[side][_MAIN].learner]
        self._exploiting = self._learning if len(self._learning) == 2 and settings.exploiter_share else []
        for side in self._exploiting:
            self._players[side].insert(_EXPLOITER, self._new_exploiter(side, _MAIN))
        self._first_snapshot = [len(players) for players in self._players]
        self._born = [[0] * len(players) for players in self._players]  # the update at which each joined
        self._payoffs = Payoffs(np.zeros((*self._first_snapshot, 2)))
        self._odds = self._plan(self._payoffs.standings(), update=0)

    def draw(self, rosters: dict[str, Roster], count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        cumulative = self._odds.cumsum()
        cells = cumulative.searchsorted((1 - rng.random(count)) * cumulative[-1])
        return dict(zip(self._teams, np.divmod(cells, self._odds.shape[1]), strict=True))

    def record(self, master: "Master", episodes: Episodes) -> dict[str, float]:
        update, fair = master.clock.update, episodes.select(episodes.fair)
        rows, columns = (np.array([bool(player.learner) for player in players]) for players in self._players)
        self._payoffs.counts[rows[:, None] | columns] *= _FADE
        self._payoffs.add(fair.players[self._teams[0]], fair.players[self._teams[1]], fair.scores[self._teams[0]])

        snapshots_due = self._learning if update % self._settings.snapshot_interval == 0 else []
        exploiters_due = self._exploiting if update % self._settings.exploiter_interval == 0 else []
        for side in snapshots_due:
            self._retire(master, side, _MAIN, f"ep{update}")
        for side in exploiters_due:
            self._retire(master, side, _EXPLOITER, f"exploiter{update}")
            start = self._promising_snapshot(side)
            self._seat(master, side, _EXPLOITER, self._new_exploiter(side, start), start)
        if update % _SHIFT_UPDATES and not snapshots_due and not exploiters_due:
            return {}
        standings = self._payoffs.standings()
        self._odds = self._plan(standings, update)
        return self._metrics(standings)

    def _plan(self, standings: Standings, update: int) -> np.ndarray:
        """The odds [R, C] of each pairing, for the next shift."""
        odds, settings = np.zeros(standings.win_rate.shape), self._settings
        if len(self._learning) == 2:
            odds[_MAIN, _MAIN] = 1 - settings.pool_share - settings.exploiter_share
        for side in self._learning:
            own_view, win_rates = odds.swapaxes(0, side), standings.win_rates(side)[_MAIN]
            need = np.clip(1 - win_rates[_MAIN], 0.25, 0.75)  # the side that is losing gets more of the games
            pool = np.array(self._pool(1 - side) or [_MAIN])
            ages = update - np.array(self._born[1 - side])[pool]
            weights = WEIGHTS[settings.matchmaker](win_rates[pool], standings.mixtures[1 - side][pool], ages)
            on_duty = self._rng.choice(pool, _ON_DUTY, p=weights / weights.sum())
            share = settings.pool_share * need if len(self._learning) == 2 else 1
            np.add.at(own_view[_MAIN], on_duty, share / _ON_DUTY)
            if self._exploiting:
                own_view[_EXPLOITER, _MAIN] += settings.exploiter_share * need
        return odds.clip(min=0)

    def _pool(self, side: int) -> list[int]:
        return [index for index, player in enumerate(self._players[side]) if not player.learner]

    def _retire(self, master: "Master", side: int, learner: int, name: str) -> None:
        """Put a snapshot of a learner in its pool. In a full pool it replaces the most redundant one."""
        first, index = self._first_snapshot[side], len(self._players[side])
        if index - first >= self._settings.pool_size:
            index = first + most_redundant(self._payoffs.standings().win_rates(side)[first:])
        self._seat(master, side, index, Player(name, _network(self._players[side][learner]).snapshot()), learner)

    def _seat(self, master: "Master", side: int, index: int, player: Player, source: int) -> None:
        """Add or replace a player, who starts with the record of the one that it was copied from."""
        self._players[side][index : index + 1] = [player]
        self._born[side][index : index + 1] = [master.clock.update]
        self._payoffs.inherit(side, index, source)
        master.collector.spoiled |= master.collector.drawn[self._teams[side]] == index

    def _promising_snapshot(self, side: int) -> int:
        """Drawn by its win rate against the other main learner: from a hopeless start, there is no signal."""
        first = self._first_snapshot[side]
        promise = self._payoffs.standings().win_rates(side)[first:, _MAIN] + 0.01
        return first + int(self._rng.choice(len(promise), p=promise / promise.sum()))

    def _new_exploiter(self, side: int, start: int) -> Player:
        policy = _network(self._players[side][start]).snapshot()
        return Player("exploiter", policy, self._recruit(self._teams[side], policy, int(self._rng.integers(2**62))))

    def _metrics(self, standings: Standings) -> dict[str, float]:
        metrics = {"league/value": standings.value}
        for side in self._learning:
            team, win_rates = self._teams[side], standings.win_rates(side)
            metrics[f"{team}/rating"] = float(standings.ratings[side][_MAIN])
            metrics[f"{team}/pool_size"] = len(self._pool(side))
            if self._exploiting:
                metrics[f"{team}/exploiter/win_rate"] = float(win_rates[_EXPLOITER, _MAIN])
        return metrics

    def summary(self) -> dict[str, Any]:
        standings = self._payoffs.standings()
        teams = {
            team: [
                {"name": player.name, "rating": round(float(rating), 1), "nash": round(float(weight), 4)}
                for player, rating, weight in zip(players, ratings, mixture, strict=True)
            ]
            for team, players, ratings, mixture in zip(
                self._teams, self._players, standings.ratings, standings.mixtures, strict=True
            )
        }
        table = {
            "win_rate": standings.win_rate.round(4).tolist(),
            "games": self._payoffs.counts[..., 1].round(1).tolist(),
        }
        return {"players": teams, "value": standings.value, **table}

    def state_dict(self) -> dict[str, Any]:
        snapshots = [
            [{"name": player.name, "policy": _network(player).state_dict()} for player in players[first:]]
            for players, first in zip(self._players, self._first_snapshot, strict=True)
        ]
        return {
            "snapshots": snapshots,
            "born": [list(born) for born in self._born],
            "payoffs": self._payoffs.counts.copy(),
            "odds": self._odds,
            "rng": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for side in self._learning:
            device = _network(self._players[side][_MAIN]).device
            self._players[side][self._first_snapshot[side] :] = [
                Player(kept["name"], NetworkPolicy.from_state_dict(kept["policy"], device))
                for kept in state["snapshots"][side]
            ]
        self._born, self._odds = [list(born) for born in state["born"]], state["odds"]
        self._payoffs = Payoffs(state["payoffs"].copy())
        self._rng.bit_generator.state = state["rng"]


def _network(player: Player) -> NetworkPolicy:
    assert isinstance(player.policy, NetworkPolicy)
    return player.policy
