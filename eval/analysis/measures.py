"""What is measured of a team's play in any game, and the seam through which a game brings measures of its own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from eval.analysis.pairings import in_waves, start_afresh
from eval.play.matchup import Matchup
from fortattack.envs.arena import Observation, movers
from fortattack.envs.names import action_names
from fortattack.envs.spaces import Actions, TeamSpace
from fortattack.game.drawing.scene import picture_of
from master.rollout.collector import Collector
from master.rollout.episodes import Episodes
from master.rollout.waves import Progress, steps

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WIN_RATE = {"win_rate": "over all the opponents in the cross-play"}
SCENE_EPISODES = 15  # to choose a typical one from
_MOST_COLUMNS = 64  # of an own row: the rest of a longer one is not measured
_GROUP_WEIGHT = 4  # many actions, or a long row, together count as no more than this many measures


@dataclass(frozen=True, eq=False)
class Measure:
    """One number for a team in each of E episodes."""

    meaning: str
    values: np.ndarray  # [E]
    unit: float = 1.0  # the size of a change from one extreme to the other
    weight: float = 1.0  # in a distance over all the measures


class Scene(Protocol):
    """A picture of one moment of an episode."""

    def draw(self, axes: "Axes") -> None: ...


@dataclass(frozen=True)
class Lens:
    """How to look at a game's episodes. Both functions play one for each row of a table of pairings."""

    # By team and name. Every team has a "win_rate", and a "draw_rate" if it drew any episode.
    measure: Callable[[Matchup, np.ndarray, Progress | None], dict[str, dict[str, Measure]]]
    # One for each of the teams given, from a typical one of its SCENE_EPISODES rows.
    scenes: Callable[[Matchup, np.ndarray, Sequence[str]], list[Scene]]
    moment: str  # when in the episode that is, in words


@dataclass(frozen=True, eq=False)
class Frame:
    picture: np.ndarray  # uint8 [height, width, 3], as the game drew it

    def draw(self, axes: "Axes") -> None:
        axes.imshow(self.picture)


def measure(matchup: Matchup, pairings: np.ndarray, progress: Progress | None = None) -> dict[str, dict[str, Measure]]:
    """What every game has: wins, returns, lifetimes, actions, and the numbers in each agent's own row."""
    arena = matchup.envs.arena
    waves = [
        _played(start_afresh(matchup, *wave), len(wave[0])) for wave in in_waves(pairings, matchup.envs.games, progress)
    ]
    episodes, measures = Episodes.joined([played for played, _ in waves]), {}
    for team, space in arena.spaces.items():
        lifetime, actions, *rows = map(np.concatenate, zip(*(means[team] for _, means in waves), strict=True))
        returns, names = episodes.returns[team], _action_measures(space.actions, action_names(arena)[team])
        own = {
            "win_rate": Measure(WIN_RATE["win_rate"], episodes.scores[team] > 0.5),
            "return": Measure("an agent's, on average", returns, _span(returns)),
            "length": Measure("steps in the episode", episodes.length, episodes.length.max()),
            "lifetime": Measure("share of the episode", lifetime),
        }
        if (drawn := episodes.scores[team] == 0.5).any():
            own["draw_rate"] = Measure(WIN_RATE["win_rate"], drawn)
        for (name, meaning), values in zip(names.items(), actions.T, strict=True):
            own[name] = Measure(meaning, values, weight=_weight(len(names)))
        for index, row in enumerate(rows):
            own |= _row_measures(row, f"{space.kinds[index].agents[0]}_" if len(rows) > 1 else "")
        measures[team] = own
    return measures


def typical(values: np.ndarray, scene: int) -> int:
    """Of one scene's SCENE_EPISODES among `values` [E, F], the episode that is nearest their mean."""
    own = values[scene * SCENE_EPISODES :][:SCENE_EPISODES]
    return scene * SCENE_EPISODES + int(np.square(own - own.mean(axis=0)).sum(axis=1).argmin())


def frames(matchup: Matchup, pairings: np.ndarray, teams: Sequence[str]) -> list[Scene]:
    """None, if the game cannot draw. Drawing is slow, so the episodes are chosen first, and then played again."""
    if not (matchup.envs.frames or matchup.envs.arena.scene(0)):
        return []
    measures = measure(matchup, pairings)
    scaled = {
        team: np.transpose([m.values * m.weight / m.unit for m in own.values()]) for team, own in measures.items()
    }
    chosen = [typical(scaled[team], scene) for scene, team in enumerate(teams)]
    halfway, games = (measures[teams[0]]["length"].values - 1) // 2, matchup.envs.games
    found: dict[int, Scene] = {}
    for paired, wave in in_waves(pairings, games):
        collector, wanted = start_afresh(matchup, paired, wave), [each for each in chosen if each // games == wave]
        playing = steps(collector)
        for time in range(max(halfway[wanted], default=-1) + 1):
            found |= {
                each: Frame(picture_of(collector.arena, each % games)) for each in wanted if halfway[each] == time
            }
            next(playing, None)
    return [found[each] for each in chosen]


ANY_GAME = Lens(measure, frames, "halfway through")


def _played(collector: Collector, count: int) -> tuple[Episodes, dict[str, list[np.ndarray]]]:
    """The first `count` games, and for each team: its lifetime [E], its actions' means [E, A], and for each kind of
    agent the mean and the spread of its own row [E, 2, columns].
    """
    spaces, ended = collector.arena.spaces, []
    sums: dict[str, list[np.ndarray]] = {}
    for step in steps(collector):
        for team, move in step.moves.items():
            alive, acted = 1.0 * (np.stack([move.seen["alive"], movers(move.seen)]) & step.playing[:, None])[..., None]
            rows = [acted[:, slots] * row for slots, row in _own_rows(spaces[team], move.seen)]
            parts = [alive, acted, (acted * _encoded(move.actions, spaces[team].actions)).sum(axis=1), *rows]
            sums[team] = [total + part for total, part in zip(sums.get(team, [0.0] * len(parts)), parts, strict=True)]
        ended.append(step.ended)
    episodes, means = Episodes.joined(ended), {}
    episodes = episodes.select(episodes.game.argsort()[:count])
    for team, own in sums.items():
        lived, moved, actions, *rows = (total[:count] for total in own)
        kinds = np.split(moved, np.cumsum([row.shape[1] for row in rows])[:-1], axis=1)
        lifetime = lived.mean(axis=(1, 2)) / episodes.length
        means[team] = [lifetime, actions / moved.sum(axis=1).clip(1), *map(_mean_and_spread, rows, kinds)]
    return episodes, means


def _own_rows(space: TeamSpace, obs: Observation) -> Iterator[tuple[slice, np.ndarray]]:
    """For each kind of agent: its slots, and what it sees but for maps and others' rows, [B, agents, columns]."""
    if not space.kinds:
        yield slice(None), obs["own"][..., :_MOST_COLUMNS].astype(float)
    for kind, slots in zip(space.kinds, space.slots, strict=True):
        yield slots, obs["own"][:, slots, : min(kind.shapes["own"][0], _MOST_COLUMNS)].astype(float)


def _mean_and_spread(sums: np.ndarray, lived: np.ndarray) -> np.ndarray:
    """Over the agents that played: their rows' sums [E, N, F] over `lived` [E, N, 1] steps -> [E, 2, F]."""
    own, share = sums / lived.clip(1), (lived > 0) / (lived > 0).sum(axis=1, keepdims=True).clip(1)
    mean = (share * own).sum(axis=1, keepdims=True)
    return np.hstack([mean, np.sqrt((share * (own - mean) ** 2).sum(axis=1, keepdims=True))])


def _row_measures(row: np.ndarray, kind: str) -> dict[str, Measure]:
    measures, weight = {}, _weight(row.shape[-1])
    for column, (mean, spread) in enumerate(row.T):
        name, unit = f"{kind}own_{column}", max(_span(mean), 2 * spread.max())
        measures[name] = Measure(f"the mean of number {column} in an agent's own row", mean, unit, weight)
        if spread.any():
            measures[f"{name}_spread"] = Measure("the deviation of that between teammates", spread, unit, weight)
    return measures


def _encoded(actions: np.ndarray, space: Actions) -> np.ndarray:
    """[B, N, ...] -> [B, N, A]: each choice as one-hot, and then the numbers as the game takes them."""
    parts = np.atleast_3d(actions)
    chosen = [parts[..., [index]] == np.arange(options) for index, options in enumerate(space.choices)]
    return np.dstack([*chosen, parts[..., len(chosen) :].clip(-1, 1)])


def _action_measures(space: Actions, named: Sequence[tuple[str, ...]]) -> dict[str, str]:
    """Each one's name and meaning. `named` has the game's own names for each agent, which serve if they are alike."""
    choices = [f"choice_{index}_option" for index in range(len(space.choices))] if space.shape else ["action"]
    names = [f"{choice}_{n}" for choice, options in zip(choices, space.choices, strict=True) for n in range(options)]
    meanings = ["share of its agents' steps"] * len(names) + ["its mean in the action, from −1 to 1"] * space.continuous
    names += [f"number_{index}" for index in range(space.continuous)]
    if len(set(named)) == 1 and len(set(named[0])) == len(names):
        names = [f"action_{name}" for name in named[0]]
    return dict(zip(names, meanings, strict=True))


def _span(values: np.ndarray) -> float:
    """Never so small that rounding would pass for a change."""
    return max(float(np.ptp(values)), 1e-4 * float(np.abs(values).max()), 1e-9)


def _weight(measures: int) -> float:
    return min(1.0, _GROUP_WEIGHT / max(measures, 1)) ** 0.5
