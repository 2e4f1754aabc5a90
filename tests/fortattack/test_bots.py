from dataclasses import dataclass

import numpy as np
import pytest

from fortattack import Action, FortArena, Game, Outcome, Rules
from fortattack.game.arena import observation
from fortattack.game.bots import BOTS
from fortattack.game.rules import ALIVE, TEAMS, VX, X, Y

ATTACKS, DEFENCES = ["rush", "flank", "decoy", "snipe"], ["hold", "patrol", "hunt"]
OTHER_RULES = [Rules(half_width=1.6, half_height=1.2, laser_length=0.5), Rules(damping=0.12, turn_angle=0.3)]


@dataclass
class Record:
    states: np.ndarray  # [steps, games, agents, 6], NaN once a game is over
    outcome: np.ndarray  # [games]

    def share(self, outcome):
        return (self.outcome == outcome).mean()


def play(guards, attackers, sizes=(5, 5), rules=None, only_slot=None):
    """40 games to their end. With `only_slot`, every other agent waits."""
    arena = FortArena(Game(40, *sizes, seed=0, rules=rules))
    game, sides = arena.game, dict(zip(TEAMS, (BOTS[guards], BOTS[attackers]), strict=True))
    states, outcome = [], np.zeros(40, int)
    while not outcome.all():
        actions = np.hstack([bot.play(arena.observe(team), game.rules, game.rng) for team, bot in sides.items()])
        if only_slot is not None:
            actions[:, np.arange(sum(sizes)) != only_slot] = Action.WAIT
        result = game.step(actions)
        states.append(np.where(outcome[:, None, None], np.nan, game.state))
        outcome = np.where(outcome, outcome, result.outcome)
    return Record(np.array(states), outcome)


def scattered(games, own, opponents):
    """Both teams' rows, anywhere on the field, with some agents dead."""
    rng = np.random.default_rng(0)
    rows = rng.uniform([0, -1, -0.8, 0, -1, -1], [1, 1, 0.8, 300, 1, 1], (games, own + opponents, 6))
    rows[..., ALIVE] = rows[..., ALIVE] < 0.7
    return rows[:, :own], rows[:, own:]


def act(name, own, opponents, rules=None):
    seen = observation(own, opponents, np.zeros(len(own)), 100)
    return BOTS[name].play(seen, rules or Rules(), np.random.default_rng(0))


def door_distance(rows):
    return np.hypot(rows[..., X], rows[..., Y] - 0.8)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", BOTS)
@pytest.mark.parametrize("sizes", [(1, 1), (1, 256), (256, 1), (256, 256)])
def test_any_sizes_and_degenerate_games_get_valid_actions(name, sizes):
    own, opponents = scattered(4, *sizes)
    own[0, :, ALIVE] = opponents[1, :, ALIVE] = 0
    own[2] = opponents[2] = [1, 0, 0.8, 0, 0, 0]
    for rules in (Rules(), Rules(damping=0, push_force=0, turn_angle=0)):
        actions = act(name, own, opponents, rules)
        assert (actions.dtype, actions.shape) == (np.int64, (4, sizes[0]))
        assert 0 <= actions.min() <= actions.max() <= 7


@pytest.mark.parametrize("name", ATTACKS + DEFENCES)
def test_neither_the_dead_nor_other_games_sway_the_living(name):
    own, opponents = scattered(200, 4, 3)
    alive, expected = own[..., ALIVE] != 0, act(name, own, opponents)
    for rows in (own, opponents):
        rows[rows[..., ALIVE] == 0, 1:] *= -0.5
    assert np.array_equal(act(name, own[::-2], opponents[::-2])[alive[::-2]], expected[::-2][alive[::-2]])


@pytest.mark.parametrize("name", ATTACKS + DEFENCES)
@pytest.mark.parametrize("rules", [Rules(), Rules(laser_length=1.2, laser_angle=1.5, radius=0.1)])
def test_bots_shoot_exactly_when_it_kills(name, rules):
    own, opponents = scattered(500, 1, 3)
    own[..., ALIVE] = 1
    game = Game(500, 1, 3, rules=rules)
    game.state = np.hstack([own, opponents])
    game.step(np.tile([Action.SHOOT, 0, 0, 0], (500, 1)))
    kills = (game.state[:, 1:, ALIVE] != opponents[..., ALIVE]).any(axis=1)
    assert kills.sum() > 20
    assert np.array_equal(act(name, own, opponents, rules)[:, 0] == Action.SHOOT, kills)


@pytest.mark.parametrize("rules", [None, *OTHER_RULES])
@pytest.mark.parametrize("sizes", [(1, 1), (5, 5), (3, 12)])
def test_attackers_beat_idle_guards_and_hunters_kill_idle_attackers(sizes, rules):
    for name in ATTACKS:
        assert play("idle", name, sizes, rules).share(Outcome.FORT_REACHED) >= 0.9, name
    assert play("hunt", "idle", sizes, rules).share(Outcome.ATTACKERS_DEAD) >= 0.9


@pytest.mark.parametrize("name", ATTACKS)
@pytest.mark.parametrize("slot", [2, 3])
def test_an_attacker_wins_alone_among_idle_teammates(name, slot):
    assert play("idle", name, (2, 3), only_slot=slot).share(Outcome.FORT_REACHED) >= 0.9


@pytest.mark.parametrize("name", DEFENCES)
def test_guards_stop_most_rushes(name):
    assert play(name, "rush", (5, 3)).share(Outcome.ATTACKERS_DEAD) >= 0.75


def test_flankers_go_wide_and_rushers_do_not():
    def width_at_midfield(name):
        attackers = play("idle", name).states[:, :, 5:]
        return np.abs(attackers[..., X][np.abs(attackers[..., Y] - 0.2) < 0.1])

    assert np.quantile(width_at_midfield("flank"), 0.05) > 0.7
    assert np.median(width_at_midfield("rush")) < 0.5


def test_decoys_show_themselves_on_one_side_while_runners_come_from_the_other():
    attackers = play("idle", "decoy").states[:, :, 5:]
    x, upfield = attackers[..., X], attackers[..., Y] > -0.2
    assert np.median(x[..., 1::2][upfield[..., 1::2]]) > 0.6
    assert np.median(x[..., ::2][upfield[..., ::2]]) < -0.6


def test_snipers_outrange_guards_who_stand_still():
    record = play("hold", "snipe")
    survivors = np.nanmin(record.states[..., ALIVE], axis=0)
    assert survivors[:, :5].mean() < 0.1 < 0.5 < survivors[:, 5:].mean()


def test_holders_stand_patrollers_circle_and_hunters_leave():
    hold, patrol, hunt = (play(name, "idle").states[:, :, :5] for name in DEFENCES)
    hold_speed, patrol_speed = (np.linalg.norm(rows[50, ..., VX:], axis=-1).mean() for rows in (hold, patrol))
    assert hold_speed < 0.1 < 0.4 < patrol_speed
    assert np.nanmean(door_distance(hold[20:]) < 0.3) > 0.85
    assert np.nanmax(door_distance(patrol[20:])) < 0.8
    assert np.nanmax(door_distance(hunt), axis=0).mean() > 0.8


def test_random_uses_every_action_and_idle_only_waits():
    teams = scattered(50, 5, 5)
    assert set(act("random", *teams).ravel()) == set(Action)
    assert set(act("idle", *teams).ravel()) == {Action.WAIT}
