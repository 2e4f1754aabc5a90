import json
import shutil
from pathlib import Path

import pytest

from eval.checks.kinds import kind_of

FAULTY = """
from dataclasses import replace
import numpy as np
from chase import Chase, Saved

class Unseeded(Chase):
    def reset(self, mask):
        self.rng = np.random.default_rng()
        super().reset(mask)

class Forgetful(Saved):
    def state_dict(self):
        return {"t": self.t}

class Careless(Chase):
    def reset(self, mask):
        super().reset(np.full_like(mask, mask.any()))

class Generous(Chase):
    def step(self, actions):
        step = super().step(actions)
        return replace(step, teams={team: replace(each, score=1) for team, each in step.teams.items()})

def flat(team, obs, reward, next_obs):
    return reward.sum(axis=1)

def crash(obs, rng):
    return obs["nothing"]
"""


@pytest.fixture(autouse=True)
def games(ideas, monkeypatch):
    monkeypatch.setattr("eval.checks.game._SECONDS_TO_TIME", 0.01)
    shutil.copy(Path(__file__).with_name("chase.py"), "chase.py")
    Path("faulty.py").write_text(FAULTY)


@pytest.mark.parametrize(
    ("words", "resuming"), [("chase.py:Saved", "ok"), ("skirmish.py --workers 1", "note"), ("--num-agents 4", "ok")]
)
def test_a_sound_game_of_any_kind_passes_and_nothing_is_written(cli, no_workers, words, resuming):
    before = set(Path().iterdir())
    done = cli(f"check {words} --width 16 --json")
    found = json.loads(done.stdout)
    assert done.returncode == 0 and found["ok"] and found["steps_per_second"] > 0
    assert all({"own", "opponents"} <= team["shapes"].keys() for team in found["teams"].values())
    statuses = [found["checks"][name]["status"] for name in ("seeding", "episodes", "training", "resuming")]
    assert statuses == ["ok", "ok", "ok", resuming]
    assert set(Path().iterdir()) - {Path("__pycache__")} == before - {Path("__pycache__")}


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("faulty.py:Unseeded", "seeding: the same seed"),
        ("faulty.py:Forgetful", "resuming: a saved state"),
        ("faulty.py:Careless", "reset: it changed"),
        ("faulty.py:Generous", "scores: an episode ended with red 1 and blue 1"),
        ("chase.py:Chase faulty.py:flat", "the reward of faulty.py:flat"),
        ("chase.py:MOVES", "not clear what kind"),
    ],
)
def test_a_fault_gets_one_line(cli, words, complaint):
    done = cli(f"check {words} --width 16")
    assert done.returncode == 2 and complaint in done.stderr and len(done.stderr.splitlines()) == 1


@pytest.mark.parametrize("words", ["faulty.py:crash", "--team red bot:faulty.py:crash"])
def test_an_exception_shows_the_users_traceback(cli, words):
    done = cli(f"check {words} --env-name chase.py:Chase --json")
    assert done.returncode == 2 and 'obs["nothing"]' in done.stderr and not json.loads(done.stdout)["ok"]


def test_plugins_of_several_kinds_go_through_an_update(cli):
    names = "learners.py:DualClip", "matchmakers.py:hardest", "callbacks.py:CountEpisodes"
    done = cli(f"check chase.py:Chase {' '.join(names)} --width 16")
    assert done.returncode == 0 and all(name in done.stdout.splitlines()[-1] for name in names)


def test_a_bare_name_shows_its_kind():
    kinds = {
        "top_k.py:TopK": "network",
        "learners.py:Myopic": "algo",
        "matchmakers.py:InTurn": "matchmaker",
        "callbacks.py:stop_when_beaten": "callback",
        "chase.py:homing": "script",
        "faulty.py:flat": "reward",
        "skirmish.py:Skirmish": "env_name",
    }
    assert {name: kind_of(name) for name in kinds} == kinds
