from typing import Annotated, Any, Literal

import numpy as np
import pytest
from msgspec import Meta

from fortattack import InputError, Rules
from fortattack.utils.settings import Settings, declared


class Example(Settings, frozen=True, kw_only=True):
    count: Annotated[int, Meta(ge=1, description="a count")] = 1
    mode: Annotated[Literal["fast", "slow"], Meta(description="a choice")] = "fast"
    sizes: Annotated[tuple[int, ...], Meta(description="a list")] = ()
    rules: Rules = Rules()


@pytest.mark.parametrize("value", [1000, "1000", "1e3", "1_000", 1e3, np.int32(1000)])
def test_numbers_become_plain_values_of_the_declared_type(value):
    count = Example(count=value).count
    assert (count, type(count)) == (1000, int)


def test_a_list_may_be_given_as_one_value_or_many():
    assert Example(sizes=3).sizes == (3,)
    assert Example(sizes=["3", 4]).sizes == (3, 4)


@pytest.mark.parametrize(
    ("group", "name", "value", "cure"),
    [
        (Example, "count", 0, ">= 1"),
        (Example, "count", 1.5, "a whole number"),
        (Example, "mode", "quick", "fast, slow"),
        (Rules, "radius", 0, "> 0"),
        (Rules, "radius", "wide", "float"),
        (Rules, "damping", 1.5, "<= 1"),
        (Rules, "laser_angle", 4, "< 3.14"),
        (Rules, "kill_reward", float("nan"), "finite"),
        (Rules, "kill_reward", "inf", "finite"),
    ],
)
def test_bad_values_get_one_line_with_the_name_and_the_cure(group, name, value, cure):
    with pytest.raises(InputError, match=f"^{name} cannot be .*{cure}.*$"):
        group(**{name: value})


def test_a_table_refuses_a_key_that_would_reach_the_game_as_text():
    class Game(Settings, frozen=True, kw_only=True):
        arguments: Annotated[dict[str, Any], Meta(description="a table")] = {}  # noqa: RUF012

    assert Game(arguments={"pay": [{"0": 1.0}]}).arguments == {"pay": [{"0": 1.0}]}
    with pytest.raises(InputError, match="arguments cannot have the key 0"):
        Game(arguments={"pay": [{0: 1.0}]})


def test_nested_groups_are_not_among_a_groups_own_settings():
    assert [setting.name for setting in declared(Example)] == ["count", "mode", "sizes"]


def test_rules_cannot_change_under_a_game():
    with pytest.raises(AttributeError):
        Rules().radius = 1
