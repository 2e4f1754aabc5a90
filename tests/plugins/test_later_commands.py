"""What becomes of a run's plug-ins in the commands that come after it."""

import shutil
from pathlib import Path

import pytest

from eval import knock_out
from eval.analysis.timeline.commands import ensemble_commands
from eval.analysis.timeline.series import load_series
from fortattack.utils.errors import InputError
from master.runs.checkpoint import Checkpoint

SMALL = "--num-agents 4 --num-games 4 --num-frames 32 --num-env-steps 4 --width 16"
MINE = """
import collections, numpy as np
from master import Callback, Matchmaker

def stop(master, metrics): master.stop()

class Partial:
    def on_update(self, master, metrics): ...

class Recent(Callback):
    def state_dict(self): return {"recent": collections.deque([1])}

class Counts(Matchmaker):
    def state_dict(self): return {"met": {np.int64(0): 1}}
    def load_state_dict(self, state): self.met = state["met"]
"""


@pytest.fixture(autouse=True)
def mine(ideas):
    Path("mine.py").write_text(MINE)


def suggested(text):
    return [line.partition("fortattack ")[2] for line in text.splitlines() if "fortattack " in line]


def test_suggested_commands_name_the_plug_ins_that_they_need(cli):
    ideas = "--network top_k.py:TopK --guard-slots 0=bot:scripts.py:turret --reward rewards.py:shared"
    (resume,) = suggested(cli(f"train {SMALL} --num-frames 64 {ideas} --callback mine.py:stop --save-dir run").stdout)
    commands = suggested(cli(resume).stdout)
    commands += suggested("\n".join(ensemble_commands(load_series("run", 2, {}), "attackers", ["run@1"])))
    assert [line.partition(" --plugin ")[2] for line in commands] == ["scripts.py top_k.py"] * 6
    assert cli(f"{commands[1]} --num-eval-episodes 1").returncode == 0


def test_a_report_asks_once_for_a_plug_in_that_is_missing(cli):
    cli(f"train {SMALL} --network top_k.py:TopK --save-dir run")
    result = cli("report run")
    assert result.returncode == 2 and result.stderr.count("add --plugin top_k.py") == 1


@pytest.mark.filterwarnings("default:team attackers")
def test_exploit_says_when_it_leaves_out_a_rival_whose_plug_in_is_missing(cli, monkeypatch):
    monkeypatch.setattr("eval.exploits.search.zoo_for", lambda *_: [])
    monkeypatch.setattr("eval.exploits.search.SELECTION_EPISODES", 2)
    monkeypatch.setattr("master.config.defaults.MOVES_PER_UPDATE", 320)
    cli(f"train {SMALL} --team attackers bot:scripts.py:turret --save-dir run")
    result = cli("exploit --guards run --num-frames 1 --num-eval-episodes 2 --test")
    assert result.returncode == 0 and "left out" in result.stderr and "add --plugin scripts.py" in result.stderr


def test_a_run_resumes_in_its_folder_after_its_script_has_moved(cli):
    cli(f"train {SMALL} --team attackers bot:scripts.py:turret --save-dir run")
    Path("moved").mkdir()
    shutil.move("scripts.py", "moved")
    result = cli("train --continue-training --load-dir run --num-frames 32 --plugin moved/scripts.py")
    assert "Resuming" in result.stderr and Path("marlsave/run/ep2.pt").exists()


def test_a_resumed_run_takes_another_matchmaker_without_the_first_or_its_state(cli):
    cli(f"train {SMALL} --matchmaker matchmakers.py:InTurn --save-dir run")
    assert cli("train --continue-training --load-dir run --num-frames 32 --matchmaker mine.py:Counts").returncode == 0
    assert Checkpoint.load(Path("marlsave/run/ep2.pt")).training["matchmaker"]["plugin"] == {"met": {0: 1}}


@pytest.mark.parametrize(("name", "said"), [("Partial", "derive it from master.Callback"), ("Recent", "keep a deque")])
def test_a_callback_that_would_spoil_the_run_is_refused(cli, name, said):
    result = cli(f"train {SMALL} --callback mine.py:{name}")
    assert result.returncode == 2 and said in result.stderr and not list(Path().rglob("*.pt"))


def test_knock_outs_name_a_network_that_returns_no_attention(cli):
    cli(f"train {SMALL} --network two_towers.py:TwoTowers --save-dir run")
    with pytest.raises(InputError, match="TwoTowers returns none"):
        knock_out("run", "bot:idle", 1)
