"""Teams with coordinates of their own are put on one map, on which every row points at its agent."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from pettingzoo import AECEnv

import fortattack
from eval import render
from eval.replays.maps import lay_out

pytestmark = pytest.mark.usefixtures("no_workers")

NAMED = {"own": (0, 1), "teammates": (1, 2), "opponents": (1, 2)}
AXES = {
    "shared": lambda z: z,
    "turned round": lambda z: -z,
    "flipped": lambda z: 3 - z.conj(),
    "at an angle": lambda z: z * np.exp(2j) + 5 - 1j,
}


def episode_of(sizes, axes, positions=NAMED, scale=1, sight=9, noise=0):
    """Agents drift about. The first team's coordinates are the true ones, and rows are shuffled at every step."""
    teams, paths = dict(zip("abc", sizes, strict=False)), {}
    own_axes = {"a": AXES["shared"], "b": axes, "c": AXES["flipped"]}
    rng = np.random.default_rng(0)
    for team, size in teams.items():
        paths[team] = (rng.uniform(-1, 1, (size, 2)) + rng.normal(0, 0.05, (7, size, 2)).cumsum(0)) @ [1, 1j]

    class Drift(fortattack.Arena):
        team_sizes, action_space = teams, Discrete(2)

        def __init__(self, num_games, rng):
            self.positions, self.time = positions, np.zeros(num_games, int)

        def reset(self, mask):
            self.time[mask] = 0

        def observe(self, team):
            def rows(others):
                others = own_axes[team](np.hstack([paths[each][self.time] for each in others]))
                gaps = self.rng.permuted(others[:, None] - own[..., None], axis=-1)
                blurred = scale * gaps + self.rng.normal(0, noise, gaps.shape)
                return np.stack([abs(gaps), blurred.real, blurred.imag], axis=-1) * (abs(gaps) < sight)[..., None]

            own = own_axes[team](paths[team][self.time])
            sides = {"teammates": rows([team]), "opponents": rows([each for each in teams if each != team])}
            return {"alive": np.ones(own.shape, bool), "own": np.stack([own.real, own.imag], axis=-1), **sides}

        def step(self, actions):
            self.time += 1
            done = self.time == 6
            return fortattack.Transition({t: fortattack.TeamStep(0 * done, done, False, 0.5) for t in teams}, done)

    return render(others="bot:random", game={"env_name": Drift}).replays[0], paths


def check_map(episode, paths, tolerance=1e-4):
    field = lay_out(episode.spaces, episode.seen)
    for team, path in paths.items():
        np.testing.assert_allclose(field.agents[team] @ [1, 1j], path, atol=tolerance)
    for (team, side), rows in field.rows.items():
        others = np.hstack([path for name, path in paths.items() if (name == team) == (side == "teammates")])
        gaps = abs((rows @ [1, 1j])[..., None] - others[:, None, None]).min(axis=-1)
        assert not (gaps > tolerance).any()
    return field


@pytest.mark.parametrize("axes", AXES)
@pytest.mark.parametrize("sizes", [(1, 1), (3, 2), (40, 60), (2, 3, 2)])
def test_every_team_is_where_it_truly_is(sizes, axes):
    field = check_map(*episode_of(sizes, AXES[axes]))
    assert len(field.rows) == 2 * len(sizes) and not field.note


@pytest.mark.parametrize("axes", ["shared", "at an angle"])
@pytest.mark.parametrize(
    ("options", "tolerance"), [({"positions": (0, 1)}, 1e-4), ({"sight": 0.8}, 1e-4), ({"noise": 0.005}, 0.04)]
)
def test_also_with_unnamed_columns_limited_sight_or_noise(axes, options, tolerance):
    assert not check_map(*episode_of((4, 4), AXES[axes], **options), tolerance).note


def test_rows_that_point_at_nobody_give_no_map():
    page = episode_of((3, 3), AXES["shared"], scale=0.5)[0].for_page()
    assert all(team.poses is None for team in page.teams)
    assert page.lacks.startswith("The game gave no frames. There is no map, as the game's rows of opponents do not")


def test_with_nothing_to_go_by_the_map_says_what_it_assumes():
    field = check_map(*episode_of((3, 3), AXES["shared"], positions=(0, 1), scale=0.5))
    assert field.note.endswith("taken to share their coordinates.")


class Steps(AECEnv):
    """Two agents take turns to step up."""

    metadata = {"positions": {"own": (0, 1), "opponents": (0, 1)}}  # noqa: RUF012
    possible_agents = ["left_0", "right_0"]  # noqa: RUF012

    def observation_space(self, agent):
        return Dict({"own": Box(-9, 9, (2,)), "opponents": Box(-9, 9, (1, 2))})

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.at = list(self.possible_agents), "left_0", np.float32([[1, 0], [4, 0]])
        self.rewards, self._cumulative_rewards = dict.fromkeys(self.agents, 0), dict.fromkeys(self.agents, 0)
        self.terminations, self.truncations = dict.fromkeys(self.agents, False), dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}

    def observe(self, agent):
        me = self.possible_agents.index(agent)
        return {"own": self.at[me].copy(), "opponents": self.at[None, 1 - me] - self.at[me]}

    def step(self, action):
        me = self.possible_agents.index(self.agent_selection)
        self.at[me, 1] += 1
        self.terminations = dict.fromkeys(self.agents, self.at[1, 1] == 2)
        self.agent_selection = self.possible_agents[1 - me]


def test_an_agent_that_waits_for_its_turn_stays_on_its_place():
    (episode,) = render(others="bot:random", game={"env_name": Steps}).replays
    left, right = (team.poses[:, 0].tolist() for team in episode.for_page().teams)
    assert left == [[1, 0], [1, 1], [1, 1], [1, 2], [1, 2]] and right == [[4, 0], [4, 0], [4, 1], [4, 1], [4, 2]]
