"""Teams that train against each other, against pools of frozen players, and against exploiters."""

from collections import defaultdict
from collections.abc import Callable
from itertools import product
from math import comb
from typing import Any

import numpy as np

from fortattack.utils.errors import InputError
from master.config.settings import LeagueSettings
from master.league.exploiters import KINDS, Kind
from master.league.matchmaker import Matchmaker, Trainer, most_redundant, weigh
from master.league.payoffs import Payoffs, Standings, SymmetricPayoffs
from master.league.solvers import Pair
from master.learner.base import Learner
from master.players.policy import NetworkPolicy
from master.players.roster import Player, Roster
from master.rollout.episodes import Episodes

# Each opponent in play costs a forward pass a step. So a plan picks a few by their weights, and episodes draw among
# those until the next plan. Over time, each gets the share that its weight asks for.
_OPPONENTS_PER_PLAN, _PLAN_INTERVAL = 3, 16
_FADE = 0.985  # of a learner's record, at each update, because the learner has changed
_MAIN = 0


class League(Matchmaker):
    """A roster holds its main learner, its exploiters, any outside players, and then snapshots of those that learn.

    A team with no learner has outside players alone. `new_learner` makes an exploiter's learner, given its team, its
    policy, a seed and its kind.
    A side is a team's index, and a pairing has a player's index for each side.

    If one main learner plays for every team, the league is symmetric: the rosters, which must list the same outside
    players, then share the same exploiters and snapshots, and one table.
    """

    def __init__(
        self,
        rosters: dict[str, Roster],
        settings: LeagueSettings,
        new_learner: Callable[[str, NetworkPolicy, int, Kind], Learner],
        seed: int = 0,
    ) -> None:
        if len(rosters) < 2:
            raise InputError(
                f"a league needs at least two teams, and {', '.join(rosters)} has nobody to play against: "
                "drop --league, or split its agents into teams with [teams.NAME] tables in a --config file"
            )
        self._teams, self._players = list(rosters), [roster.players for roster in rosters.values()]
        self._settings, self._new_learner = settings, new_learner
        self._rng = np.random.default_rng(seed)  # the same on every rank, so that all keep the same pools
        self._sides = range(len(rosters))
        self._learning = [side for side in self._sides if self._players[side][_MAIN].learner]
        self._symmetric = all(players[_MAIN] is self._players[0][_MAIN] for players in self._players)
        self._owners = self._learning[:1] if self._symmetric else self._learning  # of a pool each
        self._exploiting = self._owners if len(self._learning) > 1 and settings.exploiter_share else []
        kinds = [kind for name, kind in KINDS.items() if name in settings.exploiters and self._exploiting]
        self._kinds = dict(enumerate(kinds, start=_MAIN + 1))  # by their index in a roster
        for side, (index, kind) in product(self._exploiting, self._kinds.items()):
            exploiter = self._new_exploiter(side, kind, _MAIN)
            for sharer in self._sharers(side):
                self._players[sharer].insert(index, exploiter)
        self._first_snapshot = self._sizes()
        self._born = [[0] * size for size in self._sizes()]  # the update at which each joined
        self._payoffs = (SymmetricPayoffs if self._symmetric else Payoffs)(self._sizes())
        self._pairings, self._odds = self._plan_pairings(self._payoffs.standings(), update=0)

    def draw(self, rosters: dict[str, Roster], count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        cumulative = self._odds.cumsum()
        drawn = cumulative.searchsorted((1 - rng.random(count)) * cumulative[-1])
        return dict(zip(self._teams, self._pairings[drawn].T, strict=True))

    def record(self, master: Trainer, episodes: Episodes) -> dict[str, float]:
        update, fair = master.clock.update, episodes.select(episodes.fair)
        self._payoffs.fade([np.array([bool(player.learner) for player in own]) for own in self._players], _FADE)
        self._payoffs.add([fair.players[team] for team in self._teams], [fair.scores[team] for team in self._teams])

        snapshots_due = self._owners if update % self._settings.snapshot_interval == 0 else []
        exploiters_due = self._exploiting if update % self._settings.exploiter_interval == 0 else []
        for side in snapshots_due:
            self._add_snapshot(update, side, _MAIN, f"ep{update}")
        for side, (index, kind) in product(exploiters_due, self._kinds.items()):
            self._add_snapshot(update, side, index, f"{kind.name}{update}")
            if not kind.lasts:
                start = self._draw_exploiter_start(side)
                self._put_player(update, side, index, self._new_exploiter(side, kind, start), start)
        if update % _PLAN_INTERVAL and not snapshots_due and not exploiters_due:
            return {}
        standings = self._payoffs.standings()
        self._pairings, self._odds = self._plan_pairings(standings, update)
        return self._metrics(standings)

    def _plan_pairings(self, standings: Standings, update: int) -> tuple[np.ndarray, np.ndarray]:
        """Choose the pairings [L, sides] that episodes are drawn from until the next plan, and their odds [L]."""
        odds: dict[tuple[int, ...], float] = defaultdict(float)
        settings, contested = self._settings, len(self._learning) > 1  # whether learners meet one another
        if contested:
            mains = [_MAIN if side in self._learning else self._draw_any_player(side) for side in self._sides]
            odds[tuple(mains)] = 1 - settings.pool_share - settings.exploiter_share
        for side in self._learning:
            need = self._share_of_games(standings, side) if contested else 1
            share = settings.pool_share * need if contested else 1
            drawn = [self._draw_opponents(standings, side, rival, update) for rival in self._rivals(side)]
            for opponents in zip(*drawn, strict=True):
                odds[*opponents[:side], _MAIN, *opponents[side:]] += share / _OPPONENTS_PER_PLAN
            for index in self._kinds:
                odds[*mains[:side], index, *mains[side + 1 :]] += settings.exploiter_share * need / len(self._kinds)
        pairings = sorted(odds)
        return np.array(pairings), np.array([odds[pairing] for pairing in pairings], float).clip(min=0)

    def _share_of_games(self, standings: Standings, side: int) -> float:
        """The side's part of the games against pools and of the exploiters' games: more if it is losing."""
        losses = 1 - self._scores_against_mains(standings, side)[_MAIN]
        return losses.clip(0.25, 0.75).sum() / comb(len(self._learning), 2)  # each pair of learners shares out one

    def _draw_opponents(self, standings: Standings, side: int, rival: int, update: int) -> np.ndarray:
        """Draw the players of the rival's pool whom the side's main learner meets next."""
        pool = np.array(self._pool(rival) or [_MAIN])
        scores, ages = standings.scores(side, rival)[_MAIN], update - np.array(self._born[rival])
        weights = weigh(self._settings.matchmaker, scores[pool], standings.mixture(rival, side)[pool], ages[pool])
        return self._rng.choice(pool, _OPPONENTS_PER_PLAN, p=weights / weights.sum())

    def _draw_any_player(self, side: int) -> int:
        return int(self._rng.integers(len(self._players[side])))

    def _scores_against_mains(self, standings: Standings, side: int) -> np.ndarray:
        """Scores [the side's players, the other sides' main learners]."""
        return np.stack([standings.scores(side, r)[:, _MAIN] for r in self._learning if r != side], axis=1)

    def _rivals(self, side: int) -> list[int]:
        return [rival for rival in self._sides if rival != side]

    def _sharers(self, side: int) -> list[int]:
        """The sides that field this one's players."""
        return list(self._sides) if self._symmetric else [side]

    def _pool(self, side: int) -> list[int]:
        return [index for index, player in enumerate(self._players[side]) if not player.learner]

    def _sizes(self) -> list[int]:
        return [len(players) for players in self._players]

    def _add_snapshot(self, update: int, side: int, learner: int, name: str) -> None:
        """Put a snapshot of a learner in its pool. In a full pool it replaces the most redundant one."""
        first, index = self._first_snapshot[side], len(self._players[side])
        if index - first >= self._settings.pool_size:
            standings = self._payoffs.standings()
            scores = np.hstack([standings.scores(side, rival) for rival in self._rivals(side)])
            index = first + most_redundant(scores[first:])
        self._put_player(update, side, index, Player(name, _network(self._players[side][learner]).snapshot()), learner)

    def _put_player(self, update: int, side: int, index: int, player: Player, source: int) -> None:
        """Add or replace a player, who starts with the record of the one that it was copied from."""
        self._payoffs.inherit(side, index, source)
        for sharer in self._sharers(side):
            self._players[sharer][index : index + 1] = [player]
            self._born[sharer][index : index + 1] = [update]

    def _draw_exploiter_start(self, side: int) -> int:
        """Draw a snapshot by its score against the other main learners, as a hopeless start would get no signal."""
        first = self._first_snapshot[side]
        promise = self._scores_against_mains(self._payoffs.standings(), side)[first:].mean(axis=1) + 0.01
        return first + int(self._rng.choice(len(promise), p=promise / promise.sum()))

    def _new_exploiter(self, side: int, kind: Kind, start: int) -> Player:
        policy = _network(self._players[side][start]).snapshot()
        learner = self._new_learner(self._teams[side], policy, int(self._rng.integers(2**62)), kind)
        round_updates = self._settings.exploiter_interval if kind.lasts else 0
        return Player(kind.name, policy, learner, pay=kind.pay, round_updates=round_updates)

    def _metrics(self, standings: Standings) -> dict[str, float]:
        metrics = {"league/value": standings.equilibrium((0, 1)).value} if len(self._teams) == 2 else {}
        for side in self._learning:
            team = self._teams[side]
            metrics[f"{team}/rating"] = float(standings.ratings[side][_MAIN])
            metrics[f"{team}/pool_size"] = len(self._pool(side))
            rivals = [rival for rival in self._learning if rival != side]
            for index, kind in self._kinds.items():
                if not self._payoffs.has_record(side, index):  # its estimates would rest on other players' games
                    continue
                wins = [self._payoffs.win_rates(standings, side, rival)[index, _MAIN] for rival in rivals]
                scores = self._scores_against_mains(standings, side)[index]
                metrics[f"{team}/{kind.name}/win_rate"] = float(np.mean(wins))
                metrics[f"{team}/{kind.name}/score"] = float(scores.mean())
        return metrics

    def summary(self) -> dict[str, Any]:
        """The content of league.json: one table or, with more than two teams, all ratings and a table for each pair."""
        standings = self._payoffs.standings()
        pairs = [self._pair_summary(standings, pair) for pair in self._payoffs.counts]
        if self._symmetric:
            players = dict.fromkeys(self._teams, pairs[0]["players"][self._teams[0]])
            return pairs[0] | {"players": players, "symmetric": True}
        if len(pairs) == 1:
            return pairs[0]
        return {
            "players": {self._teams[side]: self._list_ratings(standings, side) for side in self._sides},
            "pairs": pairs,
        }

    def _pair_summary(self, standings: Standings, pair: Pair) -> dict[str, Any]:
        players = {
            self._teams[side]: [
                player | {"nash": round(float(weight), 4)}
                for player, weight in zip(
                    self._list_ratings(standings, side), standings.mixture(side, rival), strict=True
                )
            ]
            for side, rival in (pair, pair[::-1])
        }
        return {
            "players": players,
            "value": standings.equilibrium(pair).value,
            "win_rate": self._payoffs.win_rates(standings, *pair).round(4).tolist(),
            "score": standings.tables[pair].round(4).tolist(),
            "games": self._payoffs.games(pair).round(1).tolist(),
        }

    def _list_ratings(self, standings: Standings, side: int) -> list[dict[str, Any]]:
        rated = zip(self._players[side], standings.ratings[side], strict=True)
        return [{"name": player.name, "rating": round(float(rating), 1)} for player, rating in rated]

    def state_dict(self) -> dict[str, Any]:
        snapshots = []
        for side in [0] if self._symmetric else self._sides:
            players = self._players[side][self._first_snapshot[side] :]
            snapshots.append([{"name": player.name, "policy": _network(player).state_dict()} for player in players])
        return {
            "snapshots": snapshots,
            "born": [list(updates) for updates in self._born],
            **self._payoffs.state_dict(),
            "lineups": self._pairings,
            "odds": self._odds,
            "rng": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for side in self._owners:
            device = _network(self._players[side][_MAIN]).device
            snapshots = [
                Player(kept["name"], NetworkPolicy.from_state_dict(kept["policy"], device))
                for kept in state["snapshots"][side]
            ]
            for sharer in self._sharers(side):
                self._players[sharer][self._first_snapshot[sharer] :] = snapshots
        sizes, self._odds = self._sizes(), state["odds"].ravel()
        self._born = [[int(update) for update in born] for born in state["born"]]
        self._payoffs = self._payoffs.from_state_dict(sizes, state)
        # Where no pairings are listed, the odds are a table of them all.
        self._pairings = state["lineups"] if "lineups" in state else np.array(list(np.ndindex(state["odds"].shape)))
        self._rng.bit_generator.state = state["rng"]
        if not (
            [len(born) for born in self._born] == sizes
            and self._pairings.shape == (len(self._odds), len(sizes))
            and ((self._pairings >= 0) & (self._pairings < sizes)).all()
            and (self._odds >= 0).all()
            and np.isclose(self._odds.sum(), 1)
        ):
            raise ValueError("the league's plan does not fit its players")


def _network(player: Player) -> NetworkPolicy:
    assert isinstance(player.policy, NetworkPolicy)
    return player.policy
