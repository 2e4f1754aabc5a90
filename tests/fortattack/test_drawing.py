import math
import subprocess
import sys

import numpy as np
import pytest
from PIL import ImageColor

from fortattack import Action, Game, InputError, Outcome, Rules
from fortattack.game.drawing import Focus, draw_frame, field, palette
from fortattack.game.drawing.scoreboard import HEADER
from fortattack.game.rules import ALIVE, HEADING, X, Y

NOBODY = np.zeros(2)


@pytest.fixture
def state():
    """Two guards and two attackers, far apart."""
    rows = np.zeros((4, 6))
    rows[:, ALIVE] = 1
    rows[:, X], rows[:, Y] = [-0.5, 0.5, -0.5, 0.5], [0.4, 0.4, -0.5, -0.5]
    return rows


def near(picture, x, y, reach=0, rules=None):
    """The pixels within `reach` of a point of the field."""
    at = field.view_of(rules or Rules()).point(x, y)
    row, column = int(at.imag) + HEADER, int(at.real)
    return picture[row - reach : row + reach + 1, column - reach : column + reach + 1]


def count(pixels, colour):
    return np.count_nonzero((pixels == ImageColor.getrgb(colour)).all(axis=-1))


@pytest.mark.parametrize(("guards", "attackers"), [(1, 1), (5, 5), (50, 50), (256, 1)])
def test_frames_are_not_blank_and_change_and_suit_video(guards, attackers):
    game = Game(num_guards=guards, num_attackers=attackers, seed=0)
    focus = Focus(0, np.full(guards, 1 / guards), np.full(attackers, 1 / attackers))
    before = draw_frame(game.state[0], guards)
    game.step(np.full((1, guards + attackers), Action.PUSH_UP))
    after, focused = draw_frame(game.state[0], guards), draw_frame(game.state[0], guards, focus=focus)
    assert (before.shape, focused.shape, before.dtype) == ((688, 720, 3), (688, 976, 3), np.uint8)
    assert before.std() > 10
    assert (before != after).any()


def test_agents_stand_where_they_are_in_their_team_colour(state):
    picture = draw_frame(state, 2)
    for row, team in zip(state, ["guards", "guards", "attackers", "attackers"], strict=True):
        assert count(near(picture, row[X], row[Y], 16), palette.TEAM[team]) > 500


@pytest.mark.parametrize("heading", [0, math.pi / 2, 2.5, 200 * math.pi - 1])
def test_the_nose_points_along_the_heading(state, heading):
    state[0, HEADING] = heading
    picture, dx, dy = draw_frame(state, 2), 0.058 * math.cos(heading), 0.058 * math.sin(heading)
    assert count(near(picture, -0.5 + dx, 0.4 + dy), palette.BLUE)
    assert not count(near(picture, -0.5 - dx, 0.4 - dy), palette.BLUE)


@pytest.mark.parametrize("rules", [Rules(), Rules(half_width=1.4, laser_length=0.6, laser_angle=1.5)])
def test_a_laser_covers_exactly_those_whom_the_game_kills(state, rules):
    state[0, HEADING] = -0.7
    dark, lit = (draw_frame(state, 2, rules=rules, actions=[action, 0, 0, 0]) for action in (0, Action.SHOOT))
    spots = np.random.default_rng(0).uniform((-0.42, -0.4), (0.4, 0.6), (500, 2))
    probes = spots[:, None] + 0.012 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    game = Game(num_games=probes.size // 2, num_guards=1, num_attackers=1, rules=rules)
    game.state[:, 0], game.state[:, 1, X : Y + 1] = state[0], probes.reshape(-1, 2)
    game.step(np.tile([Action.SHOOT, Action.WAIT], (game.num_games, 1)))
    killed = game.state[:, 1, ALIVE].reshape(-1, 4) == 0

    tinted = np.array([near(lit != dark, x, y, rules=rules).any() for x, y in spots])
    inside, outside = killed.all(axis=1), ~killed.any(axis=1)
    assert min(inside.sum(), outside.sum()) > 50
    assert tinted[inside].all()
    assert not tinted[outside].any()


def test_the_dead_leave_a_mark_and_do_not_shoot(state):
    state[0, ALIVE] = 0
    picture = draw_frame(state, 2)
    assert not count(near(picture, -0.5, 0.4, 16), palette.BLUE)
    assert not count(near(picture, -0.5, 0.4), palette.FIELD)
    assert (draw_frame(state, 2, actions=[Action.SHOOT, 0, 0, 0]) == picture).all()


@pytest.mark.parametrize(("agent", "teammate", "attended", "ignored"), [(0, 1, 3, 2), (2, 3, 1, 0)])
def test_attention_marks_the_right_agents(state, agent, teammate, attended, ignored):
    picture = draw_frame(state, 2, focus=Focus(agent, np.array([0, 1]), np.array([0, 1])))

    def marks_around(i):
        pixels = near(picture, state[i, X], state[i, Y], 28)
        return count(pixels, palette.TEAMMATE) > 0, count(pixels, palette.OPPONENT) > 0

    assert [marks_around(i) for i in (teammate, attended, ignored)] == [(True, False), (False, True), (False, False)]


def test_teammate_lines_are_solid_and_opponent_lines_dashed(state):
    picture = draw_frame(state, 2, focus=Focus(0, np.array([0, 1]), np.array([1, 0])))
    along = np.linspace(-0.3, 0.2, 100)
    assert all(count(near(picture, x, 0.4), palette.TEAMMATE) for x in along)
    assert 30 < sum(count(near(picture, -0.5, y), palette.OPPONENT) for y in along) < 70


def test_more_weight_is_more_ink_on_the_field_and_in_the_bars(state):
    light, heavy = (draw_frame(state, 2, focus=Focus(0, NOBODY, np.array([weight, 0]))) for weight in (0.4, 0.9))
    for part in (np.s_[:, : field.WIDTH], np.s_[:, field.WIDTH :]):
        assert count(heavy[part], palette.OPPONENT) > 1.5 * count(light[part], palette.OPPONENT)


def test_attention_to_the_dead_is_shown_but_not_theirs(state):
    state[2, ALIVE] = 0
    weights = np.array([1, 0])
    assert count(near(draw_frame(state, 2, focus=Focus(0, NOBODY, weights)), -0.5, -0.5, 28), palette.OPPONENT)
    attending, idle = (draw_frame(state, 2, focus=Focus(2, NOBODY, opponents)) for opponents in (weights, NOBODY))
    assert (attending == idle).all()


def test_an_agent_far_through_a_wall_stays_in_sight(state):
    state[0, X] = -3
    assert count(near(draw_frame(state, 2), -1.04, 0.4, 16), palette.BLUE) > 500


def test_step_outcome_and_players_change_the_header_alone(state):
    options = [{}, {"step": 7}, {"players": {"guards": "a"}}, {"players": {"guards": "long/\n" * 200}}]
    options += [{"outcome": outcome} for outcome in Outcome if outcome]
    pictures = [draw_frame(state, 2, **option) for option in options]
    assert len({picture[:HEADER].tobytes() for picture in pictures}) == len(options)
    assert len({picture[HEADER:].tobytes() for picture in pictures}) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"state": np.zeros((1, 4, 6))}, "one game's rows"),
        ({"state": np.full((4, 6), np.nan)}, "finite"),
        ({"num_guards": 4}, "num_guards"),
        ({"actions": [7]}, "actions"),
        ({"outcome": 5}, "outcome"),
        ({"focus": Focus(4, NOBODY, NOBODY)}, "no agent 4"),
        ({"focus": Focus(0, NOBODY, np.zeros(3))}, "opponents"),
    ],
)
def test_bad_input_is_refused(state, change, message):
    with pytest.raises(InputError, match=message):
        draw_frame(**{"state": state, "num_guards": 2} | change)


def test_drawing_needs_no_heavy_library():
    script = (
        "import sys, numpy, fortattack.game.drawing as drawing; drawing.draw_frame(numpy.ones((2, 6)), 1);"
        "assert not {'torch', 'numba', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
