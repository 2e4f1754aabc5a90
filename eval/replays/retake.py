"""Plays a wave of FortAttack once more, to keep some of its episodes with all that lay behind each move.

A wave is seeded by its index, so the same call to `start_games` gives the same episodes. A search can therefore play
at full speed and keep nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from eval.play.matchup import Matchup
from eval.play.waves import Step, start_games, steps
from eval.replays.attention import Attention, attention_of, insights_of
from eval.replays.replay import Replay
from fortattack.envs.arena import select_games
from fortattack.game.arena import FortArena
from fortattack.game.rules import ATTACKERS, GUARDS, Action, Outcome
from fortattack.game.sight import Sight
from master.players.policy import Insight, NetworkPolicy, Policy
from master.players.roster import Roster
from master.rollout.collector import Move


def retake(lineup: Matchup, pairings: np.ndarray, wave: int, games: Sequence[int]) -> list[Replay]:
    """A replay for each of `games`, which are indices into the `pairings` [E, teams] of `start_games`'s `wave`."""
    collector = start_games(lineup, pairings, wave)
    arena = collector.arena
    assert isinstance(arena, FortArena)
    takes = {int(game): _Take(lineup, arena, int(game), [arena.game.state[game].copy()]) for game in games}
    playing = steps(collector)
    while unfinished := [take for take in takes.values() if take.outcome == Outcome.PLAYING]:
        step = next(playing)
        for take in unfinished:
            take.add(step)
    return [takes[game].replay(tuple(pairings[game])) for game in games]


@dataclass
class _Take:
    """One of an arena's games, so far."""

    matchup: Matchup
    arena: FortArena
    game: int
    states: list[np.ndarray]
    moves: list[dict[str, np.ndarray]] = field(default_factory=list)  # a row for some of `Replay`'s fields
    attention: dict[str, list[Attention]] = field(default_factory=dict)
    outcome: Outcome = Outcome.PLAYING

    def add(self, step: Step) -> None:
        only, moves = slice(self.game, self.game + 1), []
        for team, whole in step.moves.items():
            arrays = {name: array[only] for name, array in vars(whole).items() if name != "seen"}
            roster, move = self.matchup.rosters[team], Move(select_games(whole.seen, only), **arrays)
            insights = insights_of(roster, move, step.memory[team][only])
            moves.append(_move(roster, move, insights))
            if self.arena.sight != Sight():
                moves[-1]["visible"] = _visible(team, move, sees_all=np.isnan(moves[-1]["values"][:, 0]))
            if attended := attention_of(move, insights):
                self.attention.setdefault(team, []).append(attended)
        self.moves.append({name: np.concatenate([move[name] for move in moves]) for name in moves[0]})
        self.states.append(self.arena.game.state[self.game].copy())
        if step.transition.done[self.game]:
            self.outcome = next(end for end in list(Outcome)[1:] if step.transition.facts[end.name.lower()][self.game])

    def replay(self, pairing: tuple[int, ...]) -> Replay:
        game, rosters = self.arena.game, self.matchup.rosters
        first = {GUARDS: 0, ATTACKERS: game.num_guards}
        rows = {name: np.stack([move[name] for move in self.moves]) for name in self.moves[0]}
        return Replay(
            np.stack(self.states),
            rows["actions"],
            self.outcome,
            game.num_guards,
            game.rules,
            players=self.matchup.names(pairing),
            attention={team: Attention.joined(each) for team, each in self.attention.items()},
            probs=rows["probs"],
            values=rows["values"],
            stand_ins={first[t] + slot: p.name for t in rosters for slot, p in rosters[t].stand_ins.items()},
            sight=self.arena.sight,
            visible=rows.get("visible"),
        )


def _move(roster: Roster, move: Move, insights: Mapping[int, Insight]) -> dict[str, np.ndarray]:
    """A team's rows in one game, each from whoever plays the slot."""
    seats = move.seats[0]
    probs, values = np.zeros((len(seats), len(Action)), np.float32), move.values[0].copy()
    for index, insight in insights.items():
        slots = seats == index
        probs[slots] = insight.probs[0, slots]
        values[slots, _critics(roster.everyone[index].policy) :] = np.nan
    return {"actions": move.actions[0], "probs": probs, "values": values}


def _critics(policy: Policy) -> int:
    """How many of the two values mean anything. Neither the published network nor DQN learns the team's score."""
    if not isinstance(policy, NetworkPolicy):
        return 0
    learnt_by_dqn = policy.greedy and not policy.scale.updates
    return 1 if learnt_by_dqn or policy.network.architecture["kind"] == "published" else 2


def _visible(team: str, move: Move, sees_all: np.ndarray) -> np.ndarray:
    """bool [N, agents]. Limits do not bind the slots in `sees_all` [N], which scripts play."""
    own, others = (move.seen[rows].shape[1] for rows in ("own", "opponents"))
    sides = [
        move.seen[name][0] if name in move.seen else np.ones((own, size), bool)
        for name, size in (("sees_team", own), ("sees_opponents", others))
    ]
    return np.hstack(sides if team == GUARDS else sides[::-1]) | sees_all[:, None]
