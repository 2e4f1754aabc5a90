"""The runs in data/runs, and the measurements that make_data.py took of them and the tests take again."""

import functools
import gzip
import hashlib
import io
import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import torch

import fortattack
from fortattack import PettingZooVenue
from master import Callback, Training, clone, load_policy
from master.runs.migrate import migrate_metrics

HERE = Path(__file__).resolve().parent
DATA = HERE / "data"
STOPPED_AT, LAST_UPDATE = 6, 8
# A lost or shuffled Adam state moves every run's outputs by over 1e-3. Summing in another order moves them by 2e-7.
AFTER_TRAINING = 3e-4

GUARDS_ONLY = {"train_guards_only": True, "attackers": ["bot:rush"]}
BLUE_IS_FROZEN = {"teams": {"blue": {"players": ["bot:random"]}}}
DQN = {"algo": "dqn", "replay_size": 96, "replay_batch": 16, "target_interval": 5, "n_step": 2}
LEAGUE = {"league": True, "pool_size": 1, "snapshot_interval": 2, "exploiter_interval": 4, "exploiter_share": 0.25}
RUNS = {
    "team": {"laser_length": 0.3},
    "team-recurrent-slots": {
        **{"recurrent": True, "num_guards": 3, "guard_slots": ["0=bot:hold"]},
        **{"train_guards_only": True, "attackers": ["bot:rush", "team"]},
    },
    "team-rounds-sight": {"rounds": 2, "num_guards": 3, "sight_range": 1.4, "dropout_masking": True, **GUARDS_ONLY},
    "team-state-critic": {"critic": "state", **GUARDS_ONLY},
    "team-league": {**LEAGUE, **GUARDS_ONLY},
    "mean-dqn": {"network": "mean", **DQN, **GUARDS_ONLY},
    "unshared-a2c": {"unshared": True, "algo": "a2c", **GUARDS_ONLY},
    "unshared-rounds-recurrent": {"unshared": True, "rounds": 2, "recurrent": True, **GUARDS_ONLY},
    "flat": {"network": "mlp", **GUARDS_ONLY},
    "flat-recurrent": {"network": "mlp", "recurrent": True, **GUARDS_ONLY},
    "published": {"preset": "paper", "num_mini_batch": 2, "ppo_epoch": 1, "lr": 1e-3, **GUARDS_ONLY},
    "general-rows": {"env_name": "Rows", "normalize_observations": True, **BLUE_IS_FROZEN},
    "general-rows-mlp-state-critic": {"env_name": "Rows", "network": "mlp", "critic": "state", **BLUE_IS_FROZEN},
    "general-unshared-recurrent": {"env_name": "Noise", "unshared": True, "recurrent": True, **BLUE_IS_FROZEN},
    "general-kinds-map-continuous": {"env_name": "Mixed"},
}


class Recorder(Callback):
    """Keeps each update's metrics, and stops after the update `last`."""

    def __init__(self, last=None):
        self.last, self.metrics = last, []

    def on_update(self, master, metrics):
        self.metrics.append({name: float(value) for name, value in metrics.items() if name != "seconds"})
        if metrics["update"] == self.last:
            master.stop()


def require_release(commit, source_digest):
    """Exit unless the packages that are imported are those of this commit."""
    root = Path(fortattack.__file__).resolve().parents[1]
    packages = "fortattack", "models", "master", "eval", "fortattack_cli"
    files = sorted(file for package in packages for file in (root / package).rglob("*.py"))
    if not hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest().startswith(source_digest):
        raise SystemExit(f"{root} is not commit {commit}: put a checkout of that on PYTHONPATH")


def game(name):
    return f"{HERE / 'games.py'}:{name}"


@functools.cache
def expected(name):
    return json.loads((DATA / "expected" / f"{name}.json").read_text())


def observations(name, team):
    """Two consecutive steps of the run's game, as the release's arena showed them."""
    with np.load(DATA / "observations" / f"{name}.npz") as file:
        arrays = {key.partition("/")[2]: file[key] for key in file if key.startswith(f"{team}/")}
    return [{key: array[step] for key, array in arrays.items()} for step in range(2)]


def two_steps(arena, skip=2):
    """By team, what the arena shows after `skip` steps of random play, and after one more."""
    rng, shown = np.random.default_rng(0), []
    players = {team: load_policy("bot:random", team, arena=arena) for team in arena.team_sizes}
    for _ in range(skip + 2):
        shown.append(seen := {team: arena.observe(team) for team in players})
        blank = {team: player.blank_memory(*seen[team]["alive"].shape) for team, player in players.items()}
        arena.step({team: player.act(seen[team], blank[team], rng).actions for team, player in players.items()})
    return {team: [seen[team] for seen in shown[skip:]] for team in players}


def opened(name):
    return closing(PettingZooVenue(game(name), workers=1).open(3, seed=1, state=True))


def outputs(policy, steps):
    """The living agents' probabilities and values, with memory carried from step to step."""
    memory, probs, values = policy.blank_memory(*steps[0]["alive"].shape), [], []
    for seen in steps:
        insight = policy.explain(seen, memory)
        probs += insight.probs[seen["alive"]].tolist()
        values += insight.values[seen["alive"]].tolist()
        memory = policy.act(seen, memory, np.random.default_rng(0)).memory
    return {"probs": probs, "values": values}


def assert_same_outputs(now, then, tolerance=1e-5):
    for part in ("probs", "values"):
        np.testing.assert_allclose(now[part], then[part], rtol=tolerance, atol=tolerance, err_msg=part)


def assert_same_metrics(now, then):
    for ours, theirs in zip(now, migrate_metrics(then), strict=True):
        assert theirs.keys() <= ours.keys()
        for name, value in theirs.items():
            np.testing.assert_allclose(ours[name], value, rtol=2e-3, atol=2e-3, err_msg=name)


def large_tensors(content):
    """Each with its key, in a released checkpoint as `torch.load` reads it."""
    for key, value in content.items():
        if isinstance(value, dict):
            yield from large_tensors(value)
        elif isinstance(value, torch.Tensor) and value.dtype == torch.float32 and value.numel() >= 256:
            yield key, value


def unpack(name, folder, data=DATA):
    """A copy of the run. The published network's has zeros for its weights and moments, which are drawn here."""
    run = shutil.copytree(data / "runs" / name, folder / name)
    for packed in run.glob("*.pt.gz"):
        content = torch.load(io.BytesIO(gzip.decompress(packed.read_bytes())), weights_only=True)
        rng = np.random.default_rng(0)
        for key, tensor in large_tensors(content):
            bound = (3 / tensor.shape[-1]) ** 0.5
            low, high = {"mean": (-1e-4, 1e-4), "square": (1e-9, 1e-7)}.get(key, (-bound, bound))
            tensor.copy_(torch.from_numpy(rng.uniform(low, high, tensor.shape)))
        torch.save(content, packed.with_suffix(""))
        packed.unlink()
    return run


def released_state(run, team):
    """What the release's `NetworkPolicy.state_dict` gave."""
    return torch.load(run / f"ep{STOPPED_AT}.pt", weights_only=True)["policies"][team]


def resume(name, run):
    """Spend the rest of the run's budget. Returns the run and the metrics."""
    env = {"env_name": game(RUNS[name]["env_name"])} if "env_name" in RUNS[name] else {}
    recorder = Recorder()
    return Training(continue_training=True, load_dir=run, threads=1, device="cpu", **env).run(
        [recorder]
    ), recorder.metrics


OLD_DEFAULTS = {
    "num_games": 512,
    "num_mini_batch": 4,
    "entropy_floor": 1.0,
    "handicap": 0.5,
}  # those that have changed since


def train_by_default(folder, **since):
    """Three updates of what the release's `make train` ran. Returns the run and the metrics."""
    recorder = Recorder(last=3)
    training = Training(**since, **OLD_DEFAULTS, num_agents=6, seed=1, threads=1, device="cpu", save_dir=folder)
    return training.run([recorder]), recorder.metrics


def clone_rows():
    return clone(DATA / "rows.npz", "red", epochs=2, width=16, threads=1, device="cpu")
