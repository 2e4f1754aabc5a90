"""The recorder: plays a wave of any game, and keeps some of its episodes with all that lay behind each move."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import imageio.v3 as imageio
import numpy as np

from eval.play.matchup import Matchup
from eval.replays.attention import Attention, merged
from eval.replays.episode import Episode
from eval.replays.replay import Replay
from fortattack.envs.arena import Observation, Venue, select_games
from fortattack.envs.entities import OPPONENTS, TEAMMATES
from fortattack.envs.names import action_names
from fortattack.envs.scenes import Scene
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
    recorders = {int(game): Recorder(lineup, collector.arena, int(game), tuple(pairings[game])) for game in games}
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
    return envs.frames or has_own_replay(envs.arena) or envs.arena.scene(0) is not None


def why_no_pictures(venue: Venue) -> str:
    if venue.in_process:
        return f"{venue.name} cannot draw, as it has neither scene(game) nor frame(game)"
    return f'{venue.name} cannot draw, as it has no scene() and gives no picture with render_mode="rgb_array"'


class Recorder:
    """Follows one of an arena's games from its start. Once that is over, it has the `replay`."""

    def __init__(self, matchup: Matchup, arena: Any, game: int, pairing: tuple[int, ...]) -> None:
        self.replay: Episode | Replay | None = None
        self._matchup, self._arena, self._game, self._pairing = matchup, arena, game, pairing
        self._only, self._action_names = slice(game, game + 1), action_names(arena)
        self._log: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))  # by field, then by team
        self._pictures: list[bytes] = []
        self._snapshots: list[np.ndarray] = []
        self._scenes: list[Scene] = []
        self._last: Step | None = None
        self._look()

    def add(self, step: Step) -> None:
        self._look()
        for team in step.moves:
            self._explain(team, step)
        self._last = step
        if step.transition.done[self._game]:
            self.replay = self._as_replay(self._episode(step, first=0), step)

    def latest(self) -> Episode | Replay:
        """The last step alone, to show a game that goes on. Before the first, that is a step in which nothing moves."""
        if self._last:
            episode = self._episode(self._last, first=len(next(iter(self._log["actions"].values()))) - 1)
        else:
            episode = self._start()
        # One step is too little to fit the teams' coordinates to one another.
        spaces = {team: _without_positions(space) for team, space in episode.spaces.items()}
        return self._as_replay(replace(episode, spaces=spaces), self._last)

    def _as_replay(self, episode: Episode, last: Step | None) -> Episode | Replay:
        if not (own := _OWN_REPLAYS.get(type(self._arena))):
            return episode
        return own(episode, self._arena, select_games(last.transition.facts, self._only) if last else {})

    def _look(self) -> None:
        """Keep what the game shows of itself."""
        if (snapshot := self._arena.snapshot(self._game)) is not None:
            self._snapshots.append(snapshot)
        if (self._scenes or not self._last) and (scene := self._arena.scene(self._game)):
            self._scenes.append(scene)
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
            values[slots] = np.where(policy.known_values(seen), values[slots], np.nan)
            if not policy.built_in:
                insight = policy.explain(seen, step.memory[team][self._only, :, : policy.memory_size].copy())
                probs[slots] = policy.count_in(insight.probs, move.actions[self._only])[0, slots]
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

    def _episode(self, last: Step, first: int) -> Episode:
        """From the step `first` on."""

        def stacked(name: str) -> dict[str, np.ndarray]:
            return {team: np.stack(rows[first:]) for team, rows in self._log[name].items()}

        def result(by_team: dict[str, np.ndarray]) -> dict[str, float]:
            ended = np.flatnonzero(last.ended.game == self._game)
            return {team: values[ended].item() for team, values in by_team.items() if len(ended)}

        seen = {}
        for team, before in self._log["seen"].items():
            rows = [*before[first:], self._seen_now(team)]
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
            attention={team: Attention.joined(rows[first:]) for team, rows in self._log["attention"].items()},
            pictures=self._pictures[first:],
            snapshots=self._snapshots[first:],
            scenes=self._scenes[first:],
            action_names=self._action_names,
        )

    def _start(self) -> Episode:
        spaces, sizes = dict(self._arena.spaces), self._arena.team_sizes
        return Episode(
            players=self._matchup.names(self._pairing),
            stand_ins={team: {} for team in sizes},
            spaces=spaces,
            scores={},
            returns={},
            seen={team: {key: each.repeat(2, axis=0) for key, each in self._seen_now(team).items()} for team in sizes},
            actions={team: np.zeros((1, n, *spaces[team].actions.shape), int) for team, n in sizes.items()},
            probs={team: np.zeros((1, n, spaces[team].actions.mask_size)) for team, n in sizes.items()},
            values={team: np.full((1, n, 2), np.nan) for team, n in sizes.items()},
            attention={},
            pictures=self._pictures * 2,
            snapshots=self._snapshots * 2,
            scenes=self._scenes * 2,
            action_names=self._action_names,
        )

    def _seen_now(self, team: str) -> Observation:
        return _without_maps(select_games(self._arena.observe(team), self._only))


def _without_positions(space: TeamSpace) -> TeamSpace:
    return replace(space, kinds=tuple(replace(kind, positions={}) for kind in space.kinds))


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
