"""Matches during training, against players that the learners never meet."""

import functools
import hashlib
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from fortattack.envs.arena import Venue
from fortattack.utils.errors import InputError
from master.callbacks.verdict import describe_standstill, has_gained
from master.cluster import first_rank_reads
from master.config.config import Config
from master.config.team_flags import FLAGS, spelled
from master.master import Callback, Master
from master.players.policy import NetworkPolicy
from master.players.roster import Player, Roster
from master.players.scripted import scripts_of
from master.rollout.episodes import Episodes
from master.rollout.eval_envs import EvalEnvs
from master.rollout.metrics import Metrics
from master.rollout.waves import Lineup, frozen, play
from master.runs.loading import load_players, zoo_for

_UPDATES_FOR_A_VERDICT = 10


class HeldOut(Callback):
    """At each `eval_interval`, adds `<team>/held_out`: a learner's mean score or, for a lone team, its return.

    Its shares of wins and of draws go in `<team>/held_out_win_rate` and `held_out_draw_rate`.
    The matches have the run's physics, sizes and stand-ins, but no handicaps, and the game's own rewards. Where
    training has those rewards too, it adds `<team>/held_out_return`, which breaks ties. A game that runs in this
    process gives every checkpoint the same starts. Any other stays open, so its starts go on changing.

    At the end it plays the learners as they began, too, and warns of any that has gained nothing.
    """

    def __init__(self, config: Config, venue: Venue, master: Master) -> None:
        self._config, self._venue, self._master = config, venue.for_judging(), master
        self._adds_return = self._venue == venue
        self._learning = [team for team, roster in master.rosters.items() if roster.players[0].learner]
        met = [team for team in master.rosters if set(self._learning) - {team}]
        self._names = {team: _held_out_names(master, team, config) for team in met}
        self._starts: dict[str, Player] = {}  # the learners before the run's first update
        self._latest: dict[str, Episodes] = {}
        self._envs: EvalEnvs | None = None
        if any(config.table(team).held_out for team in met):
            self.conditions()  # which loads them, so that a wrong name is refused before anything is written

    @functools.cached_property
    def _opponents(self) -> dict[str, Roster]:
        """Loaded when first needed, as a short run never plays them."""
        with first_rank_reads():
            load = functools.partial(load_players, arena=self._master.arena, teammates=True)
            return {
                team: Roster([player for name in names for player in load(name, team)])
                for team, names in self._names.items()
            }

    def conditions(self) -> dict[str, Any]:
        """What the scores depend on besides the learner, as plain values. Scores compare only if these are equal."""
        against = {team: sorted(map(_identity, roster.everyone)) for team, roster in self._opponents.items()}
        return {"against": against, "game": self._venue.conditions()}

    def on_start(self, master: Master) -> None:
        if not master.clock.update:
            self._starts = {team: frozen(master.rosters[team].players[0]) for team in self._learning}

    def on_update(self, master: Master, metrics: Metrics) -> None:
        if not (all(self._names.values()) and is_due(self._config, master, metrics)):
            return
        for team in self._learning:
            played = self._latest[team] = self._play(team, frozen(master.rosters[team].players[0]))
            score, earned = (float(np.mean(each[team], dtype=float)) for each in (played.scores, played.returns))
            metrics[f"{team}/held_out"] = score if len(master.rosters) > 1 else earned
            metrics[f"{team}/held_out_win_rate"] = float(np.mean(played.scores[team] > 0.5))
            metrics[f"{team}/held_out_draw_rate"] = float(np.mean(played.scores[team] == 0.5))
            if self._adds_return:
                metrics[f"{team}/held_out_return"] = earned
        if metrics["progress"] >= 1:
            self._warn_of_standstill(master)

    def close(self) -> None:
        if self._envs:
            self._envs.close()
        self._envs = None

    def _play(self, team: str, player: Player) -> Episodes:
        run, rivals = self._config.run, {rival: roster for rival, roster in self._opponents.items() if rival != team}
        if not self._envs:
            pairings = math.prod(len(roster.players) for roster in rivals.values())
            self._envs = EvalEnvs(self._venue, pairings * run.num_eval_episodes, run.seed)
        rosters = self._master.rosters | rivals | {team: Roster([player], self._master.rosters[team].stand_ins)}
        return Episodes.joined([batch.episodes for batch in play(Lineup(self._envs, rosters), run.num_eval_episodes)])

    def _warn_of_standstill(self, master: Master) -> None:
        judged = list(self._starts)[:1] if self._config.run.symmetric else self._starts
        for team in judged if master.clock.update >= _UPDATES_FOR_A_VERDICT else ():
            before, after = self._play(team, self._starts[team]), self._latest[team]
            if master.cluster.leads and not has_gained(before, after, team):
                warnings.warn(describe_standstill(before, after, team, self._config, master.clock.update), stacklevel=1)


def is_due(config: Config, master: Master, metrics: Metrics) -> bool:
    """At each interval and at the end. Unasked, a run that is far shorter than an interval is not worth judging."""
    update, interval = master.clock.update, config.run.eval_interval
    is_worth_it = "eval_interval" in config.given or update >= max(interval / 2, _UPDATES_FOR_A_VERDICT)
    return update % interval == 0 or (metrics["progress"] >= 1 and is_worth_it)


def _identity(player: Player) -> str:
    """A script's name, or a hash of a network's weights: a run may move, and may train on under the same name."""
    if not isinstance(player.policy, NetworkPolicy):
        return f"bot:{player.policy.script}"
    digest = hashlib.sha256()
    for tensor in player.policy.network.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    temperature = player.policy.temperature
    return f"weights:{digest.hexdigest()[:16]}" + (f"~{temperature:g}" if temperature != 1 else "")


def _held_out_names(master: Master, team: str, config: Config) -> Sequence[str]:
    """Those that are named, or else the game's scripts and the first zoo, or else random play.

    None of them may be trained against.
    """
    arena, players, named = master.arena, master.rosters[team].players, config.table(team).held_out
    trained_on = {player.name for player in players} | {f"bot:{player.policy.script}" for player in players}
    place = f"held_out in [teams.{team}]" + (f" or {spelled(team, 'held_out')}" if team in FLAGS else "")
    if seen := trained_on.intersection(named):
        raise InputError(f"{min(seen)} is trained against, so it is not held out: drop it from {place}")
    too_weak = ["bot:random", "bot:idle"] if arena.scripts(team) else ["bot:idle"]
    # Later zoos stay out, since a resumed run compares its scores with the best that it had.
    zoo = [name for name in zoo_for(team, arena) if name.removeprefix(f"zoo:{team}") in ("", "-early", "-middle")]
    usual = [name for name in (*scripts_of(arena, team), *zoo) if name not in {*trained_on, *too_weak}]
    names = named or usual or [name for name in too_weak if name not in trained_on][:1]
    if not names and "eval_interval" in config.given:
        raise InputError(f"team {team} has no player left to hold out: name one with {place}")
    return names
