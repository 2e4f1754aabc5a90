from pathlib import Path

import pytest

from fortattack.utils.errors import InputError
from master import Training, load_policy
from master.runs.loading import checkpoint_of, ensemble_players, load_players, parse_slots, starting_player

PAPER = (220, 650, 1240, 1600, 2520)


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def folder(name, updates):
    Path(name).mkdir(parents=True)
    for update in updates:
        Path(name, f"ep{update}.pt").touch()


def test_each_form_of_player_finds_its_file():
    folder("marlsave/run", (0, 9, 10))
    folder("run", (1,))
    folder("me@home", (2,))
    Path("marlsave/run/best.json").write_text('{"guards": {"update": 9}, "attackers": {"update": 0}}')
    files = {
        "run": "marlsave/run/ep10.pt",
        "./run": "run/ep1.pt",
        "run@9": "marlsave/run/ep9.pt",
        "run@best": "marlsave/run/ep0.pt",
        "run/ep1.pt": "run/ep1.pt",
        "me@home": "me@home/ep2.pt",
        "me@home@2": "me@home/ep2.pt",
    }
    assert {player: checkpoint_of(player, "attackers").as_posix() for player in files} == files


@pytest.mark.parametrize(
    ("player", "cause"),
    [
        ("run@5", "no checkpoint 5; it has 0, 10"),
        ("run@best", "eval_interval="),
        ("bare", "holds no checkpoint"),
        ("bot:rush", "no player for the guards: choose from bot:hold"),
        ("hold", "did you mean bot:hold"),
        ("zoo:nobody", "no player zoo:nobody"),
        ("", "no player"),
    ],
)
def test_an_unknown_player_is_refused_by_name(player, cause):
    folder("run", (0, 10))
    folder("bare", ())
    with pytest.raises(InputError, match=cause):
        load_policy(player, "guards")


def test_the_papers_checkpoints_are_the_defaults_only_in_a_run_of_the_original():
    folder("run", (0, *PAPER, 3000, 3001, 3002, 3003, 3004))
    assert starting_player("run", "", "guards") == "run@2520"
    assert ensemble_players("run", (), "attackers") == [f"run@{update}" for update in PAPER]
    Path("run/metrics.jsonl").touch()
    assert starting_player("run", "", "guards") == "run"
    assert ensemble_players("run", (), "attackers") == [f"run@{n}" for n in (650, 1600, 3000, 3002, 3004)]


@pytest.mark.parametrize("entries", [["bot:hold"], ["-1=bot:hold"], ["0="], ["0=bot:hold", "0=bot:hunt"]])
def test_slots_need_a_number_once_and_a_player(entries):
    with pytest.raises(InputError, match="SLOT=PLAYER"):
        parse_slots(entries)


def test_a_team_that_was_frozen_in_a_run_is_played_by_all_its_players():
    tiny = {"num_games": 2, "num_steps": 2, "num_frames": 4, "threads": 1, "train_guards_only": True}
    Training(**tiny, attackers=["bot:idle", "bot:rush"], save_dir="first").run()
    Training(**tiny, attackers=["first"], save_dir="second").run()
    assert [player.policy.script for player in load_players("second", "attackers")] == ["idle", "rush"]
    with pytest.raises(InputError, match="2 frozen players"):
        load_policy("second", "attackers")
