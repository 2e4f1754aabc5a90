"""Settings and PLAYERs, drawn from a seed: they come back whole, or are refused with an InputError."""

import json
import random
from contextlib import suppress
from typing import get_args

import pytest

from fortattack.utils.errors import InputError
from master import load_policy
from master.config.config import ALIASES, INERT, SETTINGS, SWITCHES, Config
from master.config.files import read_settings
from master.runs.loading import parse_slots

ODD = [
    0,
    1,
    -1,
    2,
    0.5,
    1e400,
    10**400,
    "1e6",
    "1_000",
    "",
    "nan",
    "a=b",
    "=",
    "\0",
    "é",
    True,
    None,
    [],
    [[]],
    [1, "x"],
]
ODD += [{}, {"a": 1}, {"a": {"lr": "x"}}, {"a": {"algo": "dqn"}}, {1: {2: 3}}, "paper", "published", "game", b"x"]
PIECES = [
    "bot:",
    "zoo:",
    "rush",
    "guards",
    "@",
    "best",
    "ep",
    "0",
    "9" * 5000,
    "²",
    ".pt",
    "/",
    "~",
    ".",
    "=",
    "\0",
    " ",
]


def plausible(setting, rng):
    if choices := [choice for choice in get_args(setting.kind) if isinstance(choice, str)]:
        return rng.choice(choices)
    by_kind = {bool: rng.random() < 0.5, int: rng.randint(1, 9), float: rng.random(), str: "ré sumé"}
    return by_kind.get(setting.kind, {"size": 3} if setting.is_table else ["bot:idle", "a b"])


def test_any_config_that_is_accepted_comes_back_from_its_record(tmp_path):
    rng, accepted = random.Random(0), 0
    for _ in range(300):
        settings = {setting.name: plausible(setting, rng) for setting in rng.sample([*SETTINGS.values()], 4)}
        settings["teams"] = {"guards": {"algo": rng.choice(["ppo", "a2c", "dqn"])}} if rng.random() < 0.3 else {}
        try:
            config = Config.of(**settings)
        except InputError:
            continue
        (tmp_path / "params.json").write_text(json.dumps(config.flat()))
        assert Config.of(**read_settings(tmp_path / "params.json")) == config
        accepted += 1
    assert accepted > 150


@pytest.mark.parametrize("name", [*ALIASES, *INERT, *SWITCHES, "num_agents", "teams", "env_name", "env_args", "guards"])
def test_odd_values_raise_nothing_but_input_errors(name):
    for value in ODD:
        with suppress(InputError):
            json.dumps(Config.of(**{name: value}).flat())


@pytest.mark.parametrize(
    "text", ["[" * 5000, "lr = " + "[" * 5000, "seed = " + "9" * 5000, "lr = 1979-05-27", "\ufffe", "[teams]\nred = 1"]
)
@pytest.mark.parametrize("suffix", [".toml", ".json"])
def test_odd_files_are_refused(tmp_path, text, suffix):
    (file := tmp_path / f"config{suffix}").write_text(text)
    with pytest.raises(InputError, match="config"):
        read_settings(file)


def test_a_file_as_windows_or_a_person_writes_it_reads_the_same(tmp_path):
    clean = "num_frames = 1000000\nattacker_ckpts = [220]\n[learner]\ngae_lambda = 0.5\n"
    typed = "\ufeffnum-frames = 1e6\r\nattacker-ckpts = '220'\r\n[learner]\r\ntau = '0.5'\r\n"
    for name, text in (("a.toml", clean), ("b é.toml", typed)):
        (tmp_path / name).write_bytes(text.encode())
    assert read_settings(tmp_path / "b é.toml") == read_settings(tmp_path / "a.toml")


def test_odd_players_raise_nothing_but_input_errors(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    rng = random.Random(0)
    for _ in range(2000):
        text = "".join(rng.choices(PIECES, k=rng.randint(0, 4)))
        with suppress(InputError):
            assert load_policy(text, "attackers").script == "rush"
        with suppress(InputError):
            assert min(parse_slots([text])) >= 0
