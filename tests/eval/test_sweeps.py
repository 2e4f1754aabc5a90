import json

import numpy as np
import pytest

from eval import match, sweep, sweeps
from fortattack.utils.errors import InputError
from master.players.roster import Player, Roster
from master.runs.folder import Run
from master.runs.loading import load_policy, store_players


@pytest.fixture
def unplotted(monkeypatch):
    monkeypatch.setattr(sweeps, "plot_sweep", lambda data, opponents, size, out, **_: out.touch())


@pytest.fixture
def unplayed(monkeypatch):
    monkeypatch.setattr(sweeps, "play", lambda *_, **__: pytest.fail("played before refusing"))


def test_the_array_has_the_originals_layout(make_run):
    run, attackers = make_run(updates=(10, 2, 100)), ["bot:idle", "bot:rush"]
    result = sweep(run, attackers, 4, max_steps=6)
    data = np.load(run / "reward_data_ensemble.npy")
    assert data.shape == (3, 8, 6) and data.dtype == np.float64
    assert (data[..., 0] == [[2], [10], [100]]).all()
    assert np.median(data[:, :4, 4:]) < 0.1 < np.median(data[:, 4:, 4:])  # those who rush are paid for advancing
    assert result.plot_file == run / "reward_data_ensemble.png" and result.plot_file.stat().st_size > 10_000
    table = match([f"{run}@{update}" for update in (2, 10, 100)], attackers, 4, max_steps=6)
    np.testing.assert_allclose(data[..., 1:4].reshape(6, -1).mean(1), [cell.guard_return for cell in table.cells])
    np.testing.assert_array_equal(result.guard_win, table.guard_win)


def test_a_self_play_run_meets_five_of_its_own_checkpoints(make_run, unplotted):
    run = make_run(updates=range(0, 110, 10))
    result = sweep(run, episodes=1, checkpoints=[100, 0], max_steps=1)
    assert result.attackers == [f"{run}@{update}" for update in (20, 40, 60, 80, 100)]
    assert result.checkpoints == [0, 100]


def test_an_ensemble_run_meets_its_frozen_attackers(make_run, unplotted):
    run = make_run(teams=["guards"])
    frozen = [Player("gone@3", load_policy(make_run("other"), "attackers"))]
    frozen.append(Player("bot:rush", load_policy("bot:rush", "attackers")))
    store_players(Run(run), {"attackers": Roster(frozen)})
    assert sweep(run, episodes=1, max_steps=1).attackers == ["gone@3", "bot:rush"]


def test_an_ensemble_run_of_the_original_needs_its_attackers_folder(make_run, unplotted):
    run = make_run()
    params = {"train_guards_only": True, "attacker_load_dir": "./marlsave/old/foes", "attacker_ckpts": [7]}
    (run / "params.json").write_text(json.dumps(params))
    with pytest.raises(InputError, match=r"old/foes.*attacker_load_dir="):
        sweep(run)
    foes = make_run("foes", updates=(7, 8))
    assert sweep(run, episodes=1, max_steps=1).attackers == [f"{foes}@7"]


@pytest.mark.parametrize("suffix", [".npy", ".png"])
def test_an_earlier_result_stays(make_run, unplayed, suffix):
    earlier = make_run() / f"reward_data_ensemble{suffix}"
    earlier.write_text("earlier")
    with pytest.raises(InputError, match="overwrite="):
        sweep(earlier.parent)
    assert earlier.read_text() == "earlier"


def test_overwrite_replaces_it(make_run, unplotted, tmp_path):
    (tmp_path / "x.npy").write_text("earlier")
    result = sweep(make_run(), episodes=1, out=tmp_path / "x.npy", overwrite=True, max_steps=1)
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), result.data)


@pytest.mark.parametrize(("out", "message"), [("ep0.pt/x.npy", "cannot write"), ("x.csv", r"ends in \.npy")])
def test_a_bad_target_is_refused_before_play(make_run, unplayed, out, message):
    run = make_run()
    with pytest.raises(InputError, match=message):
        sweep(run, out=run / out)


def test_a_bad_checkpoint_is_named(make_run, unplayed):
    run = make_run(updates=(0, 2))
    (run / "ep1.pt").write_bytes((run / "ep0.pt").read_bytes()[:500])
    with pytest.raises(InputError, match=r"ep1\.pt is cut off"):
        sweep(run, "bot:idle")


def test_attackers_can_be_swept_and_guards_still_come_first(make_run, unplotted):
    run = make_run(updates=(1, 2), teams=["attackers"])
    result = sweep(run, episodes=2, teams={"guards": ["bot:idle", "bot:random", "bot:hunt"]}, max_steps=6)
    table = match(["bot:idle", "bot:random", "bot:hunt"], [f"{run}@1", f"{run}@2"], 2, max_steps=6)
    assert (result.team, result.data.shape) == ("attackers", (2, 6, 6))
    np.testing.assert_allclose(result.data[..., 1:4].reshape(2, 3, -1).mean(-1), table.returns("guards").T)
    np.testing.assert_allclose(result.returns, table.returns("attackers").T)
