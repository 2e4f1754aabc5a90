"""The recorder: plays a wave of any game, and keeps some of its episodes with all that lay behind each move."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import imageio.v3 as imageio
import numpy as np

from eval.play.matchup import Matchup
from eval.replays.attention import Attention, merged
from eval.replays.episode import Episode
from eval.replays.replay import Replay
from fortattack.envs.arena import Observation, select_games
from fortattack.envs.entities import OPPONENTS, TEAMMATES
from fortattack.envs.spaces import TeamSpace
from fortattack.game.arena import FortArena
from fortattack.utils.errors import GameError
from master.players.architectures import space_seen_by
from master.players.policy import Insight, Policy
from master.rollout.eval_envs import EvalEnvs
from master.rollout.waves import Step, seat, steps

# Games with a replay of their own, which draws their snapshots with the attention on them.
_OWN_REPLAYS: dict[type, Any] = {FortArena: Replay.of}


def retake(lineup: Matchup, pairings: np.ndarray, wave: int, games: Sequence[int]) -> list[Any]:
    """Record each of `games`, which are indices into the `pairings` [E, teams] of `seat`'s `wave`.

    Gives FortAttack's `Replay`s, or any other game's `Episode`s. Where the venue is `in_process`, they are the very
    episodes that this wave gave before. In any other they are new ones. Recording changes no move.
    """
    collector = seat(lineup, pairings, wave)
    recorders = {int(game): _Recorder(lineup, collector.arena, int(game), tuple(pairings[game])) for game in games}
    playing = steps(collector)
    while unfinished := [recorder for recorder in recorders.values() if recorder.replay is None]:
        step = next(playing)
        for recorder in unfinished:
            recorder.add(step)
    return [recorders[game].replay for game in games]


def has_own_replay(arena: object) -> bool:
    return type(arena) in _OWN_REPLAYS


def can_draw(envs: EvalEnvs) -> bool:
    """Whether what is recorded in these envs has `frames`. A game that crashed as it drew raises that error."""
    if isinstance(envs.drawing_error, GameError):
        raise envs.drawing_error
    return envs.frames or has_own_replay(envs.arena)


class _Recorder:
    """Follows one of an arena's games from its start. Once that is over, it has the `replay`."""

    def __init__(self, matchup: Matchup, arena: Any, game: int, pairing: tuple[int, ...]) -> None:
        self.replay: Episode | Replay | None = None
        self._matchup, self._arena, self._game, self._pairing = matchup, arena, game, pairing
        self._only = slice(game, game + 1)
        self._log: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))  # by field, then by team
        self._pictures: list[bytes] = []
        self._snapshots: list[np.ndarray] = []
        self._look()

    def add(self, step: Step) -> None:
        self._look()
        for team in step.moves:
            self._explain(team, step)
        if step.transition.done[self._game]:
            episode = self._episode(step)
            own = _OWN_REPLAYS.get(type(self._arena))
            self.replay = own(episode, self._arena, select_games(step.transition.facts, self._only)) if own else episode

    def _look(self) -> None:
        """Keep what the game shows of itself."""
        if (snapshot := self._arena.snapshot(self._game)) is not None:
            self._snapshots.append(snapshot)
        if self._matchup.envs.frames:
            frame = self._arena.frame(self._game)  # the raw frames of a long episode would fill the memory
            self._pictures.append(imageio.imwrite("<bytes>", frame, extension=".png", compress_level=1))

    def _explain(self, team: str, step: Step) -> None:
        """Keep a team's move, with each agent's numbers from whoever plays its slot."""
        move, space, everyone = step.moves[team], self._arena.spaces[team], self._matchup.rosters[team].everyone
        seen, seats = select_games(move.seen, self._only), move.seats[self._game]
        probs = np.full((len(seats), space.actions.mask_size), np.nan, np.float32)
        values, attended = move.values[self._game].copy(), []
        beside = self._stand_ins(team, step)
        for player in dict.fromkeys(seats[slot] for slot in sorted(range(len(seats)), key=beside.__contains__)):
            policy, slots = everyone[player].policy, seats == player
            values[slots] = np.where(policy.trained_values, values[slots], np.nan)
            if not policy.built_in:
                insight = policy.explain(seen, step.memory[team][self._only, :, : policy.memory_size].copy())
                probs[slots] = insight.probs[0, slots]
                attended.append((slots, _attention(insight, policy, space)))
        row = {
            "seen": _without_maps(seen),
            "actions": move.actions[self._game].copy(),
            "probs": probs,
            "values": values,
        }
        for name, value in (row | {"attention": merged(attended)}).items():
            if value is not None:
                self._log[name][team].append(value)

    def _stand_ins(self, team: str, step: Step) -> dict[int, str]:
        drawn = dict(zip(self._matchup.rosters, self._pairing, strict=True))[team]
        roster, seats = self._matchup.rosters[team], step.moves[team].seats[self._game]
        return {slot: roster.everyone[seats[slot]].name for slot in roster.names_beside(drawn, len(seats))}

    def _episode(self, last: Step) -> Episode:
        def stacked(name: str) -> dict[str, np.ndarray]:
            return {team: np.stack(rows) for team, rows in self._log[name].items()}

        def result(by_team: dict[str, np.ndarray]) -> dict[str, float]:
            return {team: values[last.ended.game == self._game].item() for team, values in by_team.items()}

        seen = {}
        for team, before in self._log["seen"].items():
            rows = [*before, _without_maps(select_games(self._arena.observe(team), self._only))]
            seen[team] = {key: np.concatenate([row[key] for row in rows]) for key in rows[-1]}
        return Episode(
            players=self._matchup.names(self._pairing),
            stand_ins={team: self._stand_ins(team, last) for team in seen},
            spaces=dict(self._arena.spaces),
            scores=result(last.ended.scores),
            returns=result(last.ended.returns),
            seen=seen,
            actions=stacked("actions"),
            probs=stacked("probs"),
            values=stacked("values"),
            attention={team: Attention.joined(rows) for team, rows in self._log["attention"].items()},
            pictures=self._pictures,
            snapshots=self._snapshots,
        )


def _without_maps(seen: Observation) -> Observation:
    """A copy, since a view would keep the whole wave's arrays."""
    return {key: array.copy() for key, array in seen.items() if array.ndim < 5}


def _attention(insight: Insight, policy: Policy, space: TeamSpace) -> Attention:
    teammates, opponents = (
        np.zeros(0) if weights is None else weights for weights in (insight.team_attention, insight.opponent_attention)
    )
    by_row = {
        OPPONENTS: bool(space.kinds),
        TEAMMATES: TEAMMATES in space_seen_by(policy, space).shapes,
    }
    return Attention(teammates, opponents, tuple(filter(by_row.get, by_row)))
