import pytest

from fortattack.utils.errors import InputError
from fortattack_cli.players import match_options, over_file


@pytest.fixture(autouse=True)
def unread(monkeypatch):
    """These tests are about names, so no player needs a file."""
    monkeypatch.setattr("fortattack_cli.players.origins_of", lambda sides: [])


def match_players(given):
    return match_options(given)["teams"]


@pytest.mark.parametrize(
    ("given", "guards", "attackers"),
    [
        ({}, ["zoo:guards"], ["zoo:attackers"]),
        ({"attackers": ("bot:rush",)}, ["zoo:guards"], ["bot:rush"]),
        ({"load_dir": "a"}, ["a"], ["a"]),
        ({"load_dir": "a", "teams": {"guards": {"players": ("x",)}}}, ["x"], ["a"]),
        ({"load_dir": "a", "ckpt": "5"}, ["a@5"], ["a@5"]),
        ({"load_dir": "a", "ckpt": "5", "attacker_ckpts": ("1", "2")}, ["a@5"], ["a@1", "a@2"]),
        ({"load_dir": "a", "attacker_load_dir": "b", "attacker_ckpts": ("1",)}, ["a"], ["b@1"]),
        ({"guards": ("x",), "guard_load_dir": "a", "guard_ckpts": ("3",)}, ["x", "a@3"], ["zoo:attackers"]),
    ],
)
def test_flags_name_players(given, guards, attackers):
    assert match_players(given) == {"guards": guards, "attackers": attackers}


def test_flags_override_a_training_files_players_and_its_training_settings_are_ignored():
    tables = {"guards": {"players": ("x",), "slots": ("0=y",)}, "attackers": {"players": ("z",)}}
    given = over_file({"guards": ("mine",)}, {"teams": tables, "seed": 3, "load_dir": "a", "num_guards": 2})
    assert match_players(given) == {"guards": ["mine"], "attackers": ["z"]}
    assert given.keys() == {"guards", "teams", "num_guards"} and given["teams"]["guards"] == {"slots": ("0=y",)}


def test_the_papers_checkpoints_are_the_defaults_of_its_run(reference):
    run = str(reference / "marlsave" / "tmp_1")
    assert match_players({"guard_load_dir": run, "attacker_load_dir": run}) == {
        "guards": [f"{run}@2520"],
        "attackers": [f"{run}@{update}" for update in (220, 650, 1240, 1600, 2520)],
    }


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"ckpt": "5"}, "ckpt= needs load_dir="),
        ({"attacker_ckpts": ("1",)}, "needs attacker_load_dir="),
        ({"load_dir": "a", "guards": ("x",), "attackers": ("y",)}, "load_dir= would not be used"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        match_players(given)
