"""Ways to reach the public surface through public names alone, for make_data.py and test_surface.py."""

import argparse
import importlib
from unittest import mock

import gymnasium
import numpy as np
from fortattack.bots import BOTS
from released_runs import DATA, game, opened

import eval
import fortattack
import master
import models
from fortattack_cli import main


def lines(name):
    return [line for line in (DATA / name).read_text(encoding="utf-8").splitlines() if not line.startswith("#")]


def imported(module, name):
    """What `from module import name` gives."""
    return getattr(__import__(module, fromlist=[name]), name)


def reached(module, name):
    """What `module.name` is after `import module`."""
    importlib.import_module(module)
    top, *rest = module.split(".")
    found = importlib.import_module(top)
    for part in (*rest, name):
        found = getattr(found, part)
    return found


def parser_of(*command):
    with mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True) as print_help:
        assert main([*command, "--help"]) == 0
    return print_help.call_args.args[0]


def arity(action):
    return str(1 if action.nargs is None else action.nargs)


def live_objects(folder):
    """Objects whose classes have no public name, or whose attributes are set as they are made."""
    small = {"num_guards": 2, "num_attackers": 2, "max_steps": 10}
    sizes = {"num_agents": 4, "num_env_steps": 10, "width": 16, "num_games": 4, "threads": 1, "device": "cpu"}
    training = master.Training(**sizes, num_frames=96, save_interval=1, save_dir=folder / "run")
    run = training.run()
    policy = master.NetworkPolicy(models.TeamNetwork(16))
    fort = fortattack.Game(2)
    table = eval.match(run.path, "bot:rush", 4, **small)
    rendering = eval.render(run.path, "bot:rush", **small)
    roles = eval.find_roles("bot:hold", "bot:decoy", episodes=20, num_guards=2, num_attackers=2)
    recording = eval.record("bot:hunt", "bot:rush", 4, **small)
    cloned = master.clone(recording, "guards", epochs=1, width=16, threads=1)
    with opened("Noise") as outside:
        pass
    return {
        "training": training,
        "run": run,
        "master": training.master,
        "clock": training.master.clock,
        "network_policy": policy,
        "network": policy.network,
        "ppo": master.PPO(policy),
        "a2c": master.A2C(policy.snapshot()),
        "dqn": master.DQN(policy.snapshot(), master.LearnerSettings(algo="dqn")),
        "game": fort,
        "game_step": fort.step(np.zeros((2, 10), int)),
        "fort_arena": fortattack.FortArena(fort),
        "pettingzoo_arena": outside,
        "parallel_env": fortattack.parallel_env(),
        "gymnasium_env": gymnasium.make("FortAttack-v1").unwrapped,
        "bot": BOTS["rush"],
        "cell": table.cells[0],
        "rating": table.ratings["guards"][0],
        "nash": table.nash,
        "sweep": eval.sweep(run.path, ["bot:rush"], episodes=2, max_steps=10),
        "rendering": rendering,
        "attention": rendering.replays[0].attention["guards"],
        "outside_replay": eval.render(others="bot:random", venue=fortattack.PettingZooVenue(game("Noise"))).replays[0],
        "recording": recording,
        "team_recording": recording.teams["guards"],
        "clone": cloned,
        "clone_scores": cloned.held_out,
        "behaviour": eval.measure_behaviour("bot:hold", "bot:rush", episodes=4, **small),
        "knock_outs": eval.knock_out(run.path, "bot:rush", episodes=4, **small),
        "roles": roles,
        "roles_cast": roles.casts[1],
        "role": roles.casts[1].roles[0],
        "timeline": eval.strategy_timeline(run.path, episodes=4),
        "exploit": eval.exploit("bot:hold", time_limit=0.05, starts="bot:rush", episodes=4, **sizes),
        "report": eval.write_report([DATA / "runs" / "general-rows"], folder / "report.html", episodes=2),
    }
