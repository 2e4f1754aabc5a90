"""What needs no browser."""

import numpy as np
import pytest

from eval.page import base_css, fragment, standalone
from eval.replays.attention import Attention
from eval.replays.replay import Replay
from fortattack import Game, InputError, Outcome
from fortattack.game.drawing import palette
from fortattack.game.rules import Action


def still(size, steps=1, **fields):
    states = np.repeat(Game(1, size, size, seed=0).state, steps + 1, axis=0)
    return Replay(states, np.zeros((steps, 2 * size), int), Outcome.TIME_UP, size, **fields)


def test_a_kill_is_credited_to_every_laser_that_hit():
    game, east, west = Game(1, 4, 2), 0, np.pi
    # Guards 0 and 1 aim at attacker 4, who shoots guard 0. Guard 2 fires the wrong way, and guard 3 holds its fire.
    poses = [(0, 0, east), (1, 0, west), (0.5, 0.4, np.pi / 2), (0.5, -0.4, np.pi / 2), (0.5, 0, west), (-0.9, 0, west)]
    game.state = [[1, *pose, 0, 0] for pose in poses]
    actions, before = np.full((1, 6), Action.SHOOT), game.state[0].copy()
    actions[0, 3] = Action.WAIT
    game.step(actions)
    killers = Replay(np.stack([before, game.state[0]]), actions, 0, 4).for_page().killers
    assert killers == {(0, 0): [4], (0, 4): [0, 1]}


def test_a_page_grows_with_the_agents_and_not_with_their_pairs():
    def size(agents):
        weights = np.random.default_rng(0).dirichlet(np.full(agents, 1 / agents), (2, 10, 1, 2, agents))
        return len(standalone([still(agents, 10, attention={"guards": Attention(*weights)})]))

    empty = size(1)
    assert size(200) - empty < 6 * (size(50) - empty)


def test_the_colours_are_the_pictures():
    assert f"--fa-guards: {palette.TEAM['guards']};" in base_css() and base_css() in fragment([still(1)])


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (0, {}, "no replay"),
        (2, {"labels": ["one"]}, "labels must be a list of 2"),
        (2, {"labels": "ab"}, "labels must be a list of 2"),
        (1, {"agents": [2]}, "from 0 to 1"),
    ],
)
def test_mistakes_are_refused(count, options, message):
    with pytest.raises(InputError, match=message):
        standalone([still(1)] * count, **options)
