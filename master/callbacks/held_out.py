"""Matches during training, against players that the learners never meet."""

import hashlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fortattack.envs.arena import Venue
from fortattack.utils.errors import InputError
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


class HeldOut(Callback):
    """At each `eval_interval`, adds `<team>/held_out`: a learner's mean score or, for a lone team, its return.

    Its shares of wins and of draws go in `<team>/held_out_win_rate` and `held_out_draw_rate`.
    The matches have the run's physics, sizes and stand-ins, but no handicaps, and the game's own rewards. Where
    training has those rewards too, it adds `<team>/held_out_return`, which breaks ties. A game that runs in this
    process gives every checkpoint the same starts. Any other stays open, so its starts go on changing.
    """

    def __init__(self, config: Config, venue: Venue, master: Master) -> None:
        self._config, self._venue, rosters = config, venue.for_judging(), master.rosters
        self._adds_return = self._venue == venue
        learning = [team for team, roster in rosters.items() if roster.players[0].learner]
        met = [team for team in rosters if set(learning) - {team}]
        held_out = {team: Roster(_held_out_players(master, team, config.table(team).held_out)) for team in met}
        self._rivals = {team: {rival: held_out[rival] for rival in met if rival != team} for team in learning}
        self._envs: EvalEnvs | None = None

    def conditions(self) -> dict[str, Any]:
        """What the scores depend on besides the learner, as plain values. Scores compare only if these are equal."""
        met = {rival: roster for rivals in self._rivals.values() for rival, roster in rivals.items()}
        against = {rival: sorted(map(_identity, roster.everyone)) for rival, roster in met.items()}
        return {"against": against, "game": self._venue.conditions()}

    def on_start(self, master: Master) -> None:
        pairings = min(math.prod(len(r.players) for r in rivals.values()) for rivals in self._rivals.values())
        self._envs = EvalEnvs(self._venue, pairings * self._config.run.num_eval_episodes, self._config.run.seed)

    def on_update(self, master: Master, metrics: Metrics) -> None:
        if not (self._envs and is_due(self._config, master, metrics)):
            return
        for team, rivals in self._rivals.items():
            own = master.rosters[team]
            rosters = master.rosters | rivals | {team: Roster([frozen(own.players[0])], own.stand_ins)}
            batches = play(Lineup(self._envs, rosters), self._config.run.num_eval_episodes)
            played = Episodes.joined([batch.episodes for batch in batches])
            score, earned = (float(np.mean(each[team], dtype=float)) for each in (played.scores, played.returns))
            metrics[f"{team}/held_out"] = score if rivals else earned
            metrics[f"{team}/held_out_win_rate"] = float(np.mean(played.scores[team] > 0.5))
            metrics[f"{team}/held_out_draw_rate"] = float(np.mean(played.scores[team] == 0.5))
            if self._adds_return:
                metrics[f"{team}/held_out_return"] = earned

    def close(self) -> None:
        if self._envs:
            self._envs.close()


def is_due(config: Config, master: Master, metrics: Metrics) -> bool:
    return master.clock.update % config.run.eval_interval == 0 or metrics["progress"] >= 1


def _identity(player: Player) -> str:
    """A script's name, or a hash of a network's weights: a run may move, and may train on under the same name."""
    if not isinstance(player.policy, NetworkPolicy):
        return f"bot:{player.policy.script}"
    digest = hashlib.sha256()
    for tensor in player.policy.network.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    temperature = player.policy.temperature
    return f"weights:{digest.hexdigest()[:16]}" + (f"~{temperature:g}" if temperature != 1 else "")


@first_rank_reads()
def _held_out_players(master: Master, team: str, named: Sequence[str]) -> list[Player]:
    """Those that are named, or else the game's scripts and the first zoo. None of them may be trained against."""
    arena, players = master.arena, master.rosters[team].players
    trained_on = {player.name for player in players} | {f"bot:{player.policy.script}" for player in players}
    place = f"held_out in [teams.{team}]" + (f" or {spelled(team, 'held_out')}" if team in FLAGS else "")
    if seen := trained_on.intersection(named):
        raise InputError(f"{min(seen)} is trained against, so it is not held out: drop it from {place}")
    too_weak = {"bot:idle", "bot:random"} if arena.scripts(team) else {"bot:idle"}
    # Later zoos stay out, since a resumed run compares its scores with the best that it had.
    zoo = [name for name in zoo_for(team, arena) if name.removeprefix(f"zoo:{team}") in ("", "-early", "-middle")]
    usual = [name for name in (*scripts_of(arena, team), *zoo) if name not in trained_on | too_weak]
    if not (names := named or usual):
        raise InputError(f"team {team} has no player left to hold out: name one, such as bot:idle, with {place}")
    return [player for name in names for player in load_players(name, team, arena, teammates=True)]
