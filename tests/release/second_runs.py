"""The runs that commit a79b691 made, in data/a79b691, and the measurements that are taken of them then and now.

No observation is stored. Each game is played from a seed, so nothing here knows how an observation is laid out.
"""

import functools
import json
from contextlib import closing

import numpy as np
import released_runs
from released_runs import DQN, GUARDS_ONLY, LEAGUE, Recorder

from master import Training, load_policy

DATA = released_runs.DATA / "a79b691"
PETTINGZOO, BATCHED, IDEAS = "pettingzoo_games.py", "batched_games.py", "ideas.py"

MUON = {"optimiser": "muon", "width": 18}  # Muon leaves a matrix with a side of 16 or less to Adam
MAGNET = {"kl_coef": 0.5, "kl_interval": 4}
MLP = {"network": "mlp"}
RUNS = {
    "fort-muon-magnet-mirror-signal": {
        "teams": {"guards": {**MUON, **MAGNET, "mirror": True, "signal": 2}, "attackers": {"rounds": 0}},
    },
    "fort-league": {**LEAGUE, "width": 8},
    "fort-ensemble-pool-recurrent": {
        **{"train_guards_only": True, "attackers": ["bot:rush", "fort-muon-magnet-mirror-signal"]},
        **{"num_guards": 3, "guard_slots": ["rest=bot:hold", "rest=fort-league"], "min_attackers": 1},
        **{"recurrent": True, "rounds": 2, "sight_range": 1.4},
    },
    "fort-unshared": {
        "unshared": True,
        "teams": {"guards": {"algo": "a2c", "critic": "state"}, "attackers": {"rounds": 2, "signal": 1}},
    },
    "fort-mlp-mean-dqn": {
        "teams": {"guards": {**MLP, "mirror": True, "signal": 1}, "attackers": {**DQN, "network": "mean"}},
    },
    "fort-plugins": {
        "teams": {
            "guards": {"network": f"{IDEAS}:Body", "network_args": {"gain": 2}, "rounds": 2, "recurrent": True},
            "attackers": {"network": f"{IDEAS}:Whole", "algo": f"{IDEAS}:Halved", "mirror": True},
        },
    },
    "fort-subclass-own-learner": {
        "teams": {"guards": {"network": f"{IDEAS}:Subclass"}, "attackers": {"algo": f"{IDEAS}:NextReward"}},
    },
    "paper": {"preset": "paper", "num_mini_batch": 2, "ppo_epoch": 1, "lr": 1e-3, **GUARDS_ONLY},
    "plain-rounds": {
        "env_name": f"{PETTINGZOO}:Plain",
        "teams": {"red": {"rounds": 1, "algo": f"{IDEAS}:NextReward"}, "blue": {"rounds": 0, "unshared": True}},
    },
    "rows-pointing": {
        "env_name": f"{PETTINGZOO}:Rows",
        "normalize_observations": True,
        "teams": {"red": {"rounds": 2, "recurrent": True, "critic": "state"}, "blue": {**MUON, "rounds": 1}},
    },
    "keys-composite": {
        "env_name": f"{PETTINGZOO}:Keys",
        "normalize_observations": True,
        "teams": {"red": {"rounds": 0, "signal": 1}, "blue": {**MLP, **MUON}},
    },
    "keys-plugins": {
        "env_name": f"{PETTINGZOO}:Keys",
        "teams": {
            "red": {"network": f"{IDEAS}:Body", "normalize_observations": True},
            "blue": {"network": f"{IDEAS}:Whole"},
        },
    },
    "kinds-continuous": {
        "env_name": f"{PETTINGZOO}:Kinds",
        "teams": {"red": {"rounds": 2, "normalize_observations": True}, "blue": {**MAGNET, "algo": "a2c"}},
    },
    "turns-league": {"env_name": f"{PETTINGZOO}:Turns", "symmetric": True, **LEAGUE},
    "duel-symmetric-mirror": {"env_name": f"{BATCHED}:Duel", "symmetric": True, "mirror": True, "signal": 2, **MUON},
    "duel-pointing-mlp": {
        "env_name": f"{BATCHED}:Pointing",
        "mirror": True,
        "teams": {"red": {"normalize_observations": True}, "blue": {**MLP, "recurrent": True}},
    },
    "maps-dqn": {
        "env_name": f"{BATCHED}:Maps",
        "teams": {"red": DQN, "blue": {**MLP, "critic": "state", "shared_return": True}},
    },
}
RECORDED = {"rows.npz": "rows-pointing", "keys.npz": "keys-composite", "maps.npz": "maps-dqn"}  # and who played


@functools.cache
def expected(name):
    return json.loads((DATA / "expected" / f"{name}.json").read_text())


def named(name, code=DATA):
    """The settings that name a run's game and plug-ins, whose files are in the folder `code`."""
    game = {"env_name": str(code / RUNS[name]["env_name"])} if "env_name" in RUNS[name] else {}
    return game | ({"plugin": [str(code / IDEAS)]} if IDEAS in str(RUNS[name]) else {})


def resumed(name, run, code=DATA):
    return Training(continue_training=True, load_dir=run, threads=1, device="cpu", **named(name, code))


def finish(training):
    """Spend the rest of the budget, and return each update's metrics."""
    recorder = Recorder()
    training.run([recorder])
    return recorder.metrics


def play(arena):
    """By team, what three games show at their third and fourth steps. Two of them see each face of every coin."""
    rng, shown = np.random.default_rng(0), {team: [] for team in arena.team_sizes}
    idle = {team: load_policy("bot:idle", team, arena=arena) for team in arena.team_sizes}
    coins = np.array([[1] * 9, [-1] * 9, [1, -1, 1] * 3], np.float32)
    for _ in range(4):
        actions = {}
        for team, size in arena.team_sizes.items():
            obs = arena.observe(team)
            shown[team].append(obs | {"signal": coins})
            actions[team] = idle[team].act(obs, idle[team].blank_memory(3, size), np.random.default_rng(0)).actions
            if team in ("guards", "attackers"):  # who would otherwise stand still
                actions[team][:] = rng.integers(8, size=(3, size))
        arena.step(actions)
    return {team: steps[2:] for team, steps in shown.items()}


def opened(venue, name):
    return closing(venue.open(3, seed=1, state="'state'" in str(RUNS[name])))


def outputs(run, arena, shown):
    """Each team's probabilities and values."""
    return {team: released_runs.outputs(load_policy(run, team, arena=arena), steps) for team, steps in shown.items()}
