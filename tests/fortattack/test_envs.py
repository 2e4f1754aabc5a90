"""What all of our PettingZoo games do alike."""

import importlib

import pytest

from fortattack.utils.errors import InputError


@pytest.mark.parametrize(
    ("module", "arguments"),
    [
        ("fortattack", {}),
        ("fortattack.adapters.godot", {"port": 0}),  # it listens only once it is reset
        pytest.param("fortattack.adapters.microrts", {}, marks=pytest.mark.world),
        pytest.param("fortattack.adapters.economist", {}, marks=pytest.mark.world),
    ],
)
def test_a_step_before_a_reset_is_refused(module, arguments):
    with pytest.raises(InputError, match="no episode is under way: call reset"):
        importlib.import_module(module).parallel_env(**arguments).step({})
