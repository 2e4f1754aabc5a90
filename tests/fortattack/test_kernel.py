"""The rules, on hand-worked cases."""

import math

import numpy as np
import pytest
from pytest import approx

from fortattack import Action, Game, Outcome, Rules
from fortattack.game.rules import ALIVE, HEADING, VX, VY, X, Y

WAIT, RIGHT, LEFT, UP, DOWN, TURN_LEFT, TURN_RIGHT, SHOOT = Action
EAST, NORTH, WEST, SOUTH = (quarter * math.pi / 2 for quarter in range(4))


def at(x, y, heading=EAST, vx=0, vy=0, alive=1):
    return [alive, x, y, heading, vx, vy]


FAR = at(-0.9, -0.7)


def play(guards, attackers, actions, steps=0, **rules):
    """The rows, rewards and outcome after one step."""
    game = Game(1, len(guards), len(attackers), rules=Rules(**rules))
    game.state[0], game.steps[0] = guards + attackers, steps
    result = game.step([actions])
    return game.state[0], result.reward[0], result.outcome[0]


def test_two_agents_kill_each_other_and_keep_their_rows():
    guard, attacker = at(0, 0.3, SOUTH, vx=1), at(0, 0, NORTH, vy=1)
    rows, reward, outcome = play([guard], [attacker], [SHOOT, SHOOT])
    assert rows.tolist() == [[0, *guard[1:]], [0, *attacker[1:]]]
    assert reward == approx([9.9, -11])
    assert outcome == Outcome.ATTACKERS_DEAD


@pytest.mark.parametrize(
    ("x", "y", "dies"),
    [
        (0.04, 0, False),  # behind the apex
        (0.06, 0, True),
        (0.78, 0, True),
        (0.80, 0, False),  # past the straight far edge, though within 0.8 of the apex
        (0.78, 0.30, True),
        (0.78, -0.31, False),
        (-0.3, 0, False),
    ],
)
def test_the_laser_is_a_triangle(x, y, dies):
    rows, _, _ = play([at(0, 0)], [at(x, y)], [SHOOT, WAIT])
    assert rows[1, ALIVE] == (not dies)


def test_a_shot_passes_through_teammates_and_pays_once_for_two_kills():
    rows, reward, _ = play([at(0, 0), at(0.2, 0)], [at(0.4, 0), at(0.6, 0), FAR], [SHOOT, WAIT, WAIT, WAIT, WAIT])
    assert rows[:, ALIVE].tolist() == [1, 1, 0, 0, 1]
    assert reward == approx([2.9, 0, -3, -3, 0])


def test_the_dead_neither_shoot_nor_collide_nor_count_as_kills():
    guards, attackers = [at(0, 0, alive=0), at(0.05, 0, NORTH)], [at(0.4, 0), at(0.05, 0.3, alive=0)]
    rows, reward, _ = play(guards, attackers, [SHOOT, SHOOT, WAIT, UP])
    assert rows.tolist() == guards + attackers
    assert reward == approx([0, -0.1, 0, 0])


@pytest.mark.parametrize(("action", "x", "y"), [(RIGHT, 1, 0), (LEFT, -1, 0), (UP, 0, 1), (DOWN, 0, -1)])
def test_pushes_ignore_the_heading(action, x, y):
    rows, _, _ = play([at(0, 0, heading=1)], [FAR], [action, WAIT])
    assert rows[0] == approx(at(0.03 * x, 0.03 * y, 1, 0.3 * x, 0.3 * y))


def test_a_right_turn_goes_the_long_way_and_nothing_wraps():
    rows, _, _ = play([at(0, 0, heading=7)], [at(0.5, 0, heading=7)], [TURN_LEFT, TURN_RIGHT])
    assert rows[:, HEADING] == approx([7.17, 13.113185])


def test_overlapping_agents_repel():
    rows, _, _ = play([at(0, 0)], [at(0.03, 0.04)], [WAIT, WAIT])
    assert rows[:, VX:] == approx(np.array([[-0.3, -0.4], [0.3, 0.4]]))


def test_agents_at_one_point_feel_no_force():
    rows, _, _ = play([at(0.2, 0.1)], [at(0.2, 0.1)], [WAIT, WAIT])
    assert rows.tolist() == [at(0.2, 0.1)] * 2


def test_walls_push_back():
    rows, _, _ = play([at(0.97, -0.78)], [at(0, 0)], [WAIT, WAIT])
    assert rows[0, VX:] == approx([-0.2, 0.3])


def test_the_cap_keeps_the_direction():
    rows, _, _ = play([at(0, 0, vx=6, vy=8)], [FAR], [WAIT, WAIT])
    assert rows[0] == approx(at(0.18, 0.24, EAST, 1.8, 2.4))


def test_a_guard_pays_to_leave_its_post_and_is_paid_to_return():
    assert play([at(0, 0.51)], [FAR], [DOWN, WAIT])[1][0] == -1
    assert play([at(0, 0.49)], [FAR], [UP, WAIT])[1][0] == 1


def test_reaching_the_fort_beats_time_up_and_pays_only_those_inside():
    _, reward, outcome = play([at(0.5, 0), at(0, 0, alive=0)], [at(0, 0.63), FAR], [WAIT, WAIT, UP, WAIT], steps=99)
    assert outcome == Outcome.FORT_REACHED
    assert reward == approx([-10, 0, 10.06, 0])


def test_an_attacker_shot_on_the_doorstep_loses_and_that_beats_time_up():
    _, _, outcome = play([at(-0.3, 0.63)], [at(0, 0.63)], [SHOOT, UP], steps=99)
    assert outcome == Outcome.ATTACKERS_DEAD


@pytest.mark.parametrize(("steps", "expected"), [(98, Outcome.PLAYING), (99, Outcome.TIME_UP)])
def test_the_game_goes_on_without_guards_until_time_is_up(steps, expected):
    _, reward, outcome = play([at(0, 0, alive=0)], [FAR], [WAIT, WAIT], steps)
    assert outcome == expected
    assert not reward.any()


@pytest.mark.parametrize(
    ("rule", "guard", "action", "column", "expected"),
    [
        ({"push_force": 1}, at(0, 0), RIGHT, VX, 0.1),
        ({"time_step": 0.2}, at(0, 0), RIGHT, X, 0.12),
        ({"damping": 0.5}, at(0, 0, vy=1), WAIT, Y, 0.05),
        ({"max_speed": 0.2}, at(0, 0), UP, VY, 0.2),
        ({"turn_angle": 1}, at(0, 0), TURN_LEFT, HEADING, 1),
        ({"half_width": 0.5}, at(0.5, 0), WAIT, VX, -0.5),
        ({"half_height": 0.5}, at(0, 0.5), WAIT, VY, -0.5),
        ({"radius": 0.1}, at(1, 0), WAIT, VX, -1),
        ({"contact_force": 10}, at(1, 0), WAIT, VX, -0.05),
    ],
)
def test_changed_physics_take_effect(rule, guard, action, column, expected):
    rows, _, _ = play([guard], [FAR], [action, WAIT], **rule)
    assert rows[0, column] == approx(expected)


def test_changed_ranges_take_effect():
    assert play([at(0, 0)], [at(0.9, 0)], [SHOOT, WAIT], laser_length=1)[2] == Outcome.ATTACKERS_DEAD
    assert play([at(0, 0)], [at(0.4, 0.3)], [SHOOT, WAIT], laser_angle=math.pi / 2)[2] == Outcome.ATTACKERS_DEAD
    assert play([FAR], [at(0, 0.4)], [WAIT, WAIT], fort_radius=0.5)[2] == Outcome.FORT_REACHED


def test_changed_rewards_take_effect():
    fight = {"guard_shot_cost": 1, "attacker_shot_cost": 2, "kill_reward": 40, "death_cost": 10, "wipeout_reward": 500}
    assert play([at(0, 0.3, SOUTH)], [at(0, 0, NORTH)], [SHOOT, SHOOT], **fight)[1] == approx([529, -472])
    race = {"fort_reward": 50, "advance_reward": 100, "post_reward": 7, "post_radius": 0.6}
    assert play([at(0, 0.21)], [at(0, 0.63)], [DOWN, UP], **race)[1] == approx([-57, 53])
