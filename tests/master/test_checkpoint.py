import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

from fortattack.utils.errors import InputError
from master import NetworkPolicy, load_policy
from master.runs.checkpoint import Checkpoint, stored_settings
from models.architecture import Architecture
from models.build import build_network


def policy_state(**architecture):
    return NetworkPolicy(
        build_network(Architecture(features="fortattack", width=16).replace(**architecture), seed=0)
    ).state_dict()


@pytest.fixture
def path(tmp_path):
    Checkpoint({"guards": policy_state()}).save(tmp_path / "ep0.pt")
    return tmp_path / "ep0.pt"


def test_numpy_values_are_saved_as_plain_ones(tmp_path):
    Checkpoint({}, {"lr": np.float64(0.25)}, {"table": [np.eye(2)]}).save(tmp_path / "a.pt")
    raw = torch.load(tmp_path / "a.pt", weights_only=True)
    assert (raw["format"], raw["version"], type(raw["settings"]["lr"])) == ("fortattack", 3, float)
    assert Checkpoint.load(tmp_path / "a.pt").training["table"][0].tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("architecture", [{"width": 2, "heads": 64}, {"rounds": 16}, {"unshared": True, "agents": 7}])
def test_any_architecture_comes_back_with_its_weights(tmp_path, architecture):
    state = policy_state(**architecture)
    Checkpoint({"guards": state}).save(tmp_path / "a.pt")
    loaded = load_policy(tmp_path / "a.pt", "guards").state_dict()
    assert loaded["architecture"] == state["architecture"]
    torch.testing.assert_close(loaded["weights"], state["weights"], rtol=0, atol=0)


def test_a_games_arguments_are_not_taken_for_a_network(tmp_path):
    settings = {"env_args": {"architecture": "gothic"}}
    Checkpoint({}, settings).save(tmp_path / "a.pt")
    assert Checkpoint.load(tmp_path / "a.pt").settings == settings


def test_a_checkpoint_is_never_overwritten(path):
    before = path.read_bytes()
    with pytest.raises(InputError, match="never overwritten"):
        Checkpoint({}).save(path)
    assert path.read_bytes() == before


def test_a_failed_save_leaves_no_file(tmp_path):
    with pytest.raises(InputError, match="cannot keep a generator"):
        Checkpoint({}, {"unpicklable": (n for n in ())}).save(tmp_path / "a.pt")
    assert not list(tmp_path.iterdir())


def rewrite(change):
    def spoil(path):
        content = torch.load(path, weights_only=True)
        change(content, content["policies"]["guards"])
        torch.save(content, path)

    return spoil


def as_archive(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data", "{}")


def cut_in_the_old_format(path):
    torch.save({"models": [torch.ones(500)]}, path, _use_new_zipfile_serialization=False)
    path.write_bytes(path.read_bytes()[:1000])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_bytes(path.read_bytes()[:2000]), "cut off"),
        (lambda path: path.write_bytes(pickle.dumps({"weights": np.ones(2)})), "another program's"),
        (lambda path: path.write_bytes(pickle.dumps([1, 2], protocol=2)), "another program's"),
        (lambda path: torch.save(torch.nn.Linear(1, 1), path), "another program's"),
        (as_archive, "another program's"),
        (cut_in_the_old_format, "cut off"),
        (lambda path: path.write_text("hello"), "not a checkpoint"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1"), "Git LFS"),
        (lambda path: torch.save({"weight": torch.ones(2)}, path), "not a FortAttack checkpoint"),
        (lambda path: torch.save({"models": [{"weight": torch.ones(2)}] * 2}, path), "foreign"),
        (rewrite(lambda content, _: content.update(version=4)), "upgrade"),
        (rewrite(lambda content, _: content.update(policies={})), "holds no guards"),
        (rewrite(lambda _, guards: guards["weights"].popitem()), "damaged"),
        (rewrite(lambda _, guards: guards["weights"]["last.weight"].fill_(torch.nan)), "not finite"),
        (rewrite(lambda _, guards: guards["value_scale"]["mean"].fill_(torch.inf)), "not finite"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(path, spoil, cause):
    spoil(path)
    with pytest.raises(InputError, match=f"ep0.pt .*{cause}"):
        load_policy(path, "guards")


@pytest.mark.parametrize(
    "absurd", [{"width": 10**5}, {"heads": 10**7}, {"rounds": 10**9}, {"unshared": True, "agents": 10**6}]
)
def test_an_absurd_architecture_is_refused_before_it_is_built(path, absurd, monkeypatch):
    rewrite(lambda _, guards: guards["architecture"].update(absurd))(path)
    monkeypatch.setattr("master.players.policy.build_network", lambda *_, **__: pytest.fail("it was built"))
    with pytest.raises(InputError, match="larger than its weights"):
        load_policy(path, "guards")


def test_code_in_a_checkpoint_is_not_run(path):
    marker = path.with_name("ran")

    class Code:
        def __reduce__(self):
            return open, (str(marker), "w")

    torch.save({"models": [Code(), Code()]}, path)
    with pytest.raises(InputError, match="holds code"):
        Checkpoint.load(path)
    path.write_bytes(pickle.dumps(Code()))
    with pytest.raises(InputError, match="another program's file"):
        Checkpoint.load(path)
    assert not marker.exists()


def test_settings_follow_the_files_contents_and_not_what_a_reader_did_to_them(tmp_path):
    path = tmp_path / "a.pt"
    for size in (1, 2):
        Checkpoint({}, {"env_args": {"size": size}}).save(path, replace=True)
        os.utime(path, (0, 0))
        stored_settings(path)["env_args"].clear()
        assert stored_settings(path) == {"env_args": {"size": size}}
    path.unlink()
    with pytest.raises(InputError, match="cannot read the checkpoint"):
        stored_settings(path)


@pytest.mark.skipif(not Path("/dev/zero").exists(), reason="needs an endless file")
def test_a_file_that_is_no_checkpoint_is_refused_by_its_first_bytes():
    with pytest.raises(InputError, match="is not a checkpoint"):
        stored_settings(Path("/dev/zero"))
