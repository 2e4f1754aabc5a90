"""Which recordings are cloned together, and what the clone keeps of their game."""

import pytest

from eval import match, record
from fortattack.utils.errors import InputError
from master import clone


def recorded(**game):
    return record("bot:hold", "bot:rush", 2, max_steps=3, game=game)


def test_a_clone_is_judged_with_the_open_teams_of_its_recording(tmp_path):
    run = clone(recorded(min_guards=2), "guards", epochs=1, width=16).save(tmp_path / "clone")
    assert "2 to 5 of the guards play" in match(run, "bot:rush", 1).conditions[0]


@pytest.mark.parametrize(("sight", "cause"), [(1, "hold the same episodes"), (0.5, "differ in how far they see")])
def test_a_copy_or_a_recording_of_another_game_is_not_joined(sight, cause):
    with pytest.raises(InputError, match=cause):
        clone([recorded(sight_range=1), recorded(sight_range=sight)], "guards")
