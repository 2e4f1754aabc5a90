"""Games written for an older PettingZoo, for Gym or for RLlib get one line with the form and its cure."""

from types import SimpleNamespace

import pytest
from gymnasium.spaces import Discrete

GYM_BOX = type("Box", (), {"__module__": "gym.spaces.box", "shape": (1,)})()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observation_space": None, "observation_spaces": {}}, r"observation_spaces is a table.*method .*\(agent\)"),
        ({"action_space": Discrete(2)}, r"action_space is one space, as in Gym and RLlib.*action_space\(agent\)"),
        ({"reset": lambda seed: {"red_0": [0]}}, r"only observations, as in the older API: return \(observations, inf"),
        ({"reset": lambda seed: ({}, {})}, "no env.agents after reset"),
        ({"step": lambda actions: ({}, {}, {}, {})}, "4 values with dones, as in the older API: .*truncations"),
        ({"step": lambda actions: ({}, {}, True, {}, {})}, "its terminations as one value for all, True: .*fromkeys"),
        ({"step": lambda actions: ({}, [0], {}, {}, {})}, "its rewards as a list: key them by agent"),
        ({"seen": GYM_BOX}, "observation space of red_0 is a Box of the old gym.spaces: .* gymnasium.spaces"),
        ({"acts": GYM_BOX}, "action space of red_0 is a Box of the old gym.spaces"),
        ({"agent_iter": None, "dones": {}}, "has dones, as in the older API: .*terminations and truncations"),
    ],
)
def test_an_older_form_is_named(inline, toy, play, refused, changes, message):
    refused(message, lambda: play(inline(toy, changes)))


def test_a_reset_without_seed_or_options_is_named_even_inside_a_wrapper(inline, toy, refused):
    def wrapped(inner):
        return toy(reset=lambda seed: inner(seed=seed, options=None))

    old, newer = (SimpleNamespace(reset=reset) for reset in (lambda: 0, lambda seed=None, return_info=False: 0))
    old.reset.__qualname__ = newer.reset.__qualname__ = "Game.reset"
    refused(r"takes no seed, as in the older API: .*seed=None, options=None", inline, lambda: wrapped(old.reset))
    refused("takes no options", inline, lambda: wrapped(newer.reset))


def test_a_render_that_needs_a_mode_is_named(inline, toy, refused):
    class Old(toy):
        def render(self, mode):
            pass

    refused("render needs a mode, as in the older API: take render_mode", inline(Old, frames=True).frame, 0)


def test_a_games_own_type_error_is_not_taken_for_an_older_form(inline, toy):
    with pytest.raises(TypeError, match="seed"):
        inline(toy, {"script": {0: {"call": lambda env: (lambda: 0)(seed=1)}}})
