"""From players to a file, to a clone, to a player and a start for PPO."""

import json
import re
from pathlib import Path

import pytest
import torch

from fortattack_cli import main
from master import load_demonstrations, load_policy

ROOT = Path(__file__).resolve().parents[2]
GAME = """
import sys
sys.path.insert(0, {folder!r})
from tiny_games import Duel

open("imported", "w").close()

class parallel_env(Duel):
    bots = {{"blue": ["ace"]}}
    length, cut = 2, True
"""
TINY = "--width 16 --threads 1"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, and gives what it printed: its result, or else its complaint."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        code, printed = main(line.split()), capsys.readouterr()
        assert code == status, printed.err
        return printed.err if status else json.loads(printed.out) if "--json" in line else printed.out

    return run


def has_same_weights(one, other, team):
    weights = (load_policy(player, team).network.state_dict().values() for player in (one, other))
    return all(map(torch.equal, *weights))


def test_a_cloned_guard_plays_and_ppo_starts_from_it(command):
    made = command(
        "record --guards bot:hunt --attackers bot:rush bot:flank --num-agents 4 --num-eval-episodes 60 --json"
    )
    assert (made["episodes"], made["players"]["guards"]) == (120, ["bot:hunt"])
    result = command("clone demos.npz --team guards --save-dir hunter --epochs 8 --batch-size 64 --threads 1 --json")
    assert result["held_out"]["accuracy"] > 0.75 > 0.5 > result["baseline"]["accuracy"]
    table = command("match --guards hunter bot:random --attackers bot:flank --num-eval-episodes 50 --json")
    assert table["sizes"] == {"guards": 2, "attackers": 2}
    assert table["cells"][0]["guard_win"] > table["cells"][1]["guard_win"] + 0.3

    train = "train --num-agents 4 --train-guards-only --attackers bot:rush --num-games 32 --num-frames 768 --lr 1e-3"
    command(f"{train} --threads 1 --pretrained-guard --guard-load-dir hunter --save-dir tuned")
    assert has_same_weights("hunter", "tuned@0", "guards")
    assert not has_same_weights("hunter", "tuned", "guards")


def test_an_outside_game_is_cloned_without_being_imported(command):
    Path("duel.py").write_text(GAME.format(folder=str(ROOT / "tests" / "master")))
    game = "--env-name duel --workers 1"
    command(f"record {game} --team red bot:idle --team blue bot:ace --num-eval-episodes 35 --state")
    made = load_demonstrations("demos.npz")
    assert made.lengths.tolist() == [2] * 35
    assert made.teams["red"].truncated[:, 0].tolist() == [False, True] * 35
    assert "bot:ace, which the game itself runs" in command("clone demos.npz --team blue", status=2)

    Path("imported").unlink()
    text = command(f"clone demos.npz --team red --save-dir copy --recurrent --critic state --gamma 0.5 {TINY}")
    assert "100.0%" in text
    assert "name it with --env-name" in command("match --team red copy --team blue bot:idle", status=2)
    assert not Path("imported").exists()

    Path("game.toml").write_text("[teams.red]\nstart = 'copy'\n[teams.blue]\nplayers = ['bot:random']\n")
    command(f"train {game} --config game.toml --num-games 4 --num-steps 4 --num-frames 16 --threads 1 --save-dir tuned")
    assert has_same_weights("copy", "tuned@0", "red")


@pytest.mark.parametrize(
    "network", ["--network published", "--network mlp", "--unshared", "--recurrent --critic state"]
)
def test_every_network_of_fortattack_can_be_a_clone(command, network):
    command("record --guards bot:idle --attackers bot:rush --num-agents 3 --sight-range 1 --num-eval-episodes 3")
    result = command(f"clone demos.npz --team guards --save-dir copy --epochs 8 --threads 1 --json {network}")
    assert result["held_out"]["accuracy"] == 1
    assert "opponents seen within 1" in command("match --guards copy --attackers bot:rush --num-eval-episodes 2")


def test_mistakes_write_nothing(command):
    record = "record --guards bot:hold --attackers bot:rush --num-eval-episodes 2"
    command(record)
    command("clone demos.npz --team guards --epochs 1 --save-dir taken")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    for line, cause in [
        (f"{record} --seed 1", "give --overwrite"),
        (f"{record} --out demos.txt", "end it in .npz"),
        ("record --guards bot:rush --out new.npz", "no player for the guards"),
        ("clone demos.npz", "choose from guards, attackers"),
        ("clone demos.npz ./demos.npz --team guards", "named twice"),
        ("clone absent.npz --team guards", "cannot read"),
        ("clone marlsave/taken/ep0.pt --team guards", "not a file of demonstrations"),
        ("clone demos.npz --team guards --save-dir taken", "exists"),
        ("clone demos.npz --team guards --epochs 0", "--epochs"),
        ("clone demos.npz --team guards --normalize-observations", "setting of an outside game"),
    ]:
        assert cause in command(line, status=2)
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before
    assert [path.name for path in Path("marlsave").iterdir()] == ["taken"]
    command(f"{record} --seed 1 --overwrite")
    assert Path("demos.npz").read_bytes() != before[Path("demos.npz")]


def test_the_manuals_example_runs(command):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "cloning.md").read_text(encoding="utf-8"), re.DOTALL)
    exec(code, names := {})
    assert names["result"].held_out.accuracy > 2 * names["result"].baseline.accuracy
    assert len(load_demonstrations("few.npz").lengths) == 200
    assert load_policy("novice", "guards").network.architecture.narrow
