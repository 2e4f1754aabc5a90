"""Teams are said at the start, and rewards that contradict them get one warning."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

from fortattack.envs.pettingzoo.teams import TeamCheck

SKIRMISH = str(Path(__file__).parents[2] / "skirmish.py")
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, 100))
FIRST = np.eye(3)[RNG.integers(3, size=100)].T  # which of three won


def warnings_of(teams, returns, scores=0.5):
    check, rows = TeamCheck({team: tuple(agents.split()) for team, agents in teams.items()}), np.transpose(returns)
    return [text for row in rows if (text := check.add(row[None], np.full((1, len(teams)), scores)))]


def tables_in(warning):
    return {team: table["agents"] for team, table in tomllib.loads(warning.partition("\n")[2])["teams"].items()}


@pytest.mark.parametrize(
    ("teams", "returns", "mended"),
    [
        ({"a": "a0 a1"}, [X, -X], ["a0", "a1"]),
        ({"a": "a0 a1"}, [X > 0, X <= 0], ["a0", "a1"]),  # a constant sum
        ({"a": "a0 a1"}, [X, 0.1 * Y - X], ["a0", "a1"]),
        ({"a": "a0 a1 a2 a3", "b": "b0"}, [X, -X, X, -X, Y], ["a0 a2", "a1 a3", "b0"]),
        ({"a": "a0 a1 a2 a3"}, [X, X, X, -X], ["a0 a1 a2", "a3"]),
        ({"a": "a0 a1 a2"}, FIRST, ["a0", "a1", "a2"]),
        ({"a.é": 'a"0 a1', "b": "b0", "c": "c0", "d": "d0"}, [X, X, X, -X, X], ['a"0 a1 b0 d0', "c0"]),
    ],
)
def test_a_contradiction_gets_one_warning_whose_tables_mend_it(teams, returns, mended):
    (warning,) = warnings_of(teams, np.array(returns, float))
    assert [" ".join(agents) for agents in tables_in(warning).values()] == mended


@pytest.mark.parametrize(
    ("teams", "returns", "scores"),
    [
        ({"a": "a0 a1"}, [X, Y], 0.5),
        ({"a": "a0 a1", "b": "b0"}, [X, X, -X], 0.5),
        ({"a": "a0", "b": "b0"}, [0 * X - 1, 0 * X - 1], 0.5),  # nothing has happened yet
        ({"a": "a0 a1"}, [X > 2, -1.0 * (X > 2)], 0.5),  # too seldom to tell
        ({"a": "a0", "b": "b0"}, [X, X], [1, 0]),  # both pay for time, and the game says who won
    ],
)
def test_no_false_alarm(teams, returns, scores):
    assert not warnings_of(teams, np.array(returns, float), scores)


@pytest.mark.parametrize(
    ("game", "arguments"),
    [
        ("fortattack", {"num_guards": 2, "num_attackers": 2, "max_steps": 30}),
        (SKIRMISH, {"red": 2, "blue": 1}),
        *((f"mpe2.simple_{name}", {"max_cycles": 4}) for name in ("tag_v4", "spread_v4", "adversary_v3")),
    ],
)
def test_no_false_alarm_in_real_games(inline, play, game, arguments):
    pytest.importorskip("mpe2")
    arena, rng, episodes = inline(game, arguments, games=4), np.random.default_rng(0), 0
    while episodes < 60:
        arena.reset(done := play(arena, rng).done)
        episodes += done.sum()
    assert len(arena.notes) == 1


def test_training_says_the_teams_and_warns_once_until_they_are_mended(toy, training, recwarn):
    class Pennies(toy):
        def step(self, actions):
            views, _, *rest = super().step(actions)
            gain = 1 if actions["agent_0"] == actions["agent_1"] else -1
            return views, {"agent_0": gain, "agent_1": -gain}, *rest

    def game():
        return Pennies(["agent_0", "agent_1"], {1: {"agents": []}})

    first = training(game, num_frames=768)
    assert first.notes[0] == "One team: agent (agent_0, agent_1)."
    first.run()
    (warning,) = (str(each.message) for each in recwarn)
    assert warning.startswith("agent_0 and agent_1 are teammates, but what one gains the other loses")
    mended = training(game, teams={team: {"agents": agents} for team, agents in tables_in(warning).items()})
    assert mended.notes[0] == "Teams: agent_0 (agent_0) against agent_1 (agent_1)."
    mended.run()
    assert len(recwarn) == 1
