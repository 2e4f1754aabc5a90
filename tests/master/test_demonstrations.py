import json

import numpy as np
import pytest

from fortattack.game.arena import SPACE, observation
from fortattack.utils.errors import InputError
from master import load_demonstrations, save_demonstrations
from master.cloning.demonstrations import Demonstrations, TeamHeader, TeamRecord


@pytest.fixture
def made():
    rng = np.random.default_rng(0)

    def team(size, rivals):
        seen = observation(rng.random((5, size, 6)), rng.random((5, rivals, 6)), np.arange(5), 10)
        ends = rng.random((2, 5, size)) < 0.5
        steps = rng.integers(8, size=(5, size)), rng.random((5, size), np.float32), *ends
        header = TeamHeader(size, SPACE, ("bot:idle", "é/run"), stand_ins={1: "bot:random"})
        return TeamRecord(header, seen, *steps, np.array([0, 1]), np.float32([1, 0]))

    return Demonstrations({"num_guards": 3}, np.array([2, 3]), {"guards": team(3, 2), "attackers": team(2, 3)})


@pytest.fixture
def file(made, tmp_path):
    save_demonstrations(made, tmp_path / "demos.npz")
    return tmp_path / "demos.npz"


def rewrite(file, header=(), arrays=()):
    with np.load(file, allow_pickle=False) as archive:
        content = {**archive, "header": json.dumps(json.loads(str(archive["header"])) | dict(header)), **dict(arrays)}
    np.savez(file, **{name: array for name, array in content.items() if array is not None})


def test_a_file_gives_back_what_was_saved(made, file):
    loaded = load_demonstrations(file)
    assert (loaded.settings, loaded.lengths.tolist()) == ({"num_guards": 3}, [2, 3])
    assert list(loaded.teams) == ["guards", "attackers"]
    for team, record in made.teams.items():
        assert loaded.teams[team].header == record.header
        np.testing.assert_equal(loaded.teams[team].arrays(), record.arrays())


def test_nothing_is_overwritten_unless_asked_and_never_by_half(made, file, monkeypatch):
    file.write_text("precious")
    with pytest.raises(InputError, match="overwrite="):
        save_demonstrations(made, file)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(np, "save", lambda *_, **__: 1 / 0)
        save_demonstrations(made, file, overwrite=True)
    assert [path.read_text() for path in file.parent.iterdir()] == ["precious"]
    save_demonstrations(made, file, overwrite=True)
    assert load_demonstrations(file).team_sizes == {"guards": 3, "attackers": 2}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: file.unlink(), "cannot read"),
        (lambda file: file.write_bytes(b""), "is empty"),
        (lambda file: file.write_bytes(file.read_bytes()[:-100]), "is cut off"),
        (lambda file: file.write_bytes(file.read_bytes()[:3]), "is cut off"),
        (lambda file: file.write_text("x,y\n1,2\n"), "not a file of demonstrations"),
        (lambda file: file.write_text("version https://git-lfs.github.com/spec/v1\n"), "Git LFS"),
        (lambda file: np.savez(file, weights=[1, 2]), "not a file of demonstrations"),
        (lambda file: rewrite(file, {"format": "other"}), "not a file of demonstrations"),
        (lambda file: rewrite(file, {"version": 3}), "version 3, newer than 2"),
        (lambda file: rewrite(file, {"version": None}), "damaged header"),
        (lambda file: rewrite(file, {"teams": {"guards": {"size": "many"}}}), "damaged header"),
        (lambda file: rewrite(file, {"teams": {}}), "must be a team"),
    ],
)
def test_a_bad_file_is_named_for_what_it_is(file, spoil, cause):
    spoil(file)
    with pytest.raises(InputError, match=cause) as error:
        load_demonstrations(file)
    assert str(file) in str(error.value)


@pytest.mark.parametrize(
    ("name", "array", "cause"),
    [
        ("guards/score", np.array([{}, {}]), "holds objects"),
        ("guards/reward", None, "reward is missing"),
        ("guards/seen/own", None, "guards/seen/own is missing"),
        ("guards/seen/memory", np.zeros(5), "no part of what the team sees"),
        ("lengths", np.array([2, 4]), r"should be int64 \[6, 3\], not int64 \[5, 3\]"),
        ("lengths", np.array([6, -1]), "must have a step"),
        ("guards/reward", np.full((5, 3), np.nan, np.float32), "not finite"),
        ("guards/seen/alive", np.zeros((5, 3), bool), "disagree on who lives"),
        ("guards/actions", np.full((5, 3), 8), "not one of 0 to 7"),
        ("guards/seen/action_mask", np.tile(np.arange(8) == 0, (5, 3, 1)), "mask forbade"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(file, name, array, cause):
    rewrite(file, arrays={name: array})
    with pytest.raises(InputError, match=cause):
        load_demonstrations(file)
