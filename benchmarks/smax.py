"""python -m benchmarks.smax [PLAYER]: one player on SMAX's eleven standard maps, in JaxMARL's own loop.

The player, by default zoo:smax, is exported to ONNX. From there on, nothing of ours is between it and the game.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import jax
import numpy as np
import onnxruntime
from jaxmarl.environments.smax import HeuristicEnemySMAX, map_name_to_scenario

from benchmarks.common import EVALUATION_SEED, hardware
from master.runs.exporting import export_onnx

MAPS = (
    *("2s3z", "3s5z", "3s_vs_5z", "6h_vs_8z", "5m_vs_6m", "10m_vs_11m", "27m_vs_30m", "3s5z_vs_3s6z"),
    *("smacv2_5_units", "smacv2_10_units", "smacv2_20_units"),
)
_PUBLISHED_SETTING = {"attack_mode": "closest", "see_enemy_actions": True, "walls_cause_death": True}

Inputs = dict[str, np.ndarray]
Player = Callable[[Inputs], np.ndarray]  # gives each action's weight [B, N, actions]


def inputs_of(env: Any, obs: dict[str, Any], masks: dict[str, Any], alive: np.ndarray) -> Inputs:
    """A unit sees a row for each teammate, then one for each enemy, and last its own."""
    flat, own = np.stack([obs[name] for name in env.agents], axis=1), len(env.own_features)
    rows = flat[..., :-own].reshape(*flat.shape[:2], -1, len(env.unit_features))
    return {
        "alive": alive[:, : env.num_allies],
        "own": flat[..., -own:],
        "teammates": rows[:, :, : env.num_allies - 1],
        "opponents": rows[:, :, env.num_allies - 1 :],
        "action_mask": np.stack([masks[name] for name in env.agents], axis=1).astype(bool),
    }


def count_results(name: str, players: list[Player], episodes: int, seed: int) -> list[tuple[int, int]]:
    """Each player's wins and draws on a map, with sampled actions. A win leaves an ally alive, and no enemy."""
    env = HeuristicEnemySMAX(scenario=map_name_to_scenario(name), **_PUBLISHED_SETTING)
    reset, step, allowed = (jax.jit(jax.vmap(each)) for each in (env.reset, env.step_env, env.get_avail_actions))
    results = []
    for player in players:
        rng, (first_key, *keys) = np.random.default_rng(seed), jax.random.split(jax.random.key(seed), env.max_steps + 2)
        obs, state = reset(jax.random.split(first_key, episodes))
        playing, wins, draws = np.ones(episodes, bool), 0, 0
        for key in keys:
            inputs = inputs_of(env, obs, allowed(state), np.asarray(state.state.unit_alive))
            actions = np.zeros(inputs["alive"].shape, np.int32)
            weights = player({part: array[playing] for part, array in inputs.items()}) + 1e-30
            scores = np.log(weights) + rng.gumbel(size=weights.shape)
            actions[playing] = np.where(inputs["action_mask"][playing], scores, -np.inf).argmax(-1)
            moves = dict(zip(env.agents, actions.T, strict=True))
            obs, state, _, dones, _ = step(jax.random.split(key, episodes), state, moves)
            ended = playing & np.asarray(dones["__all__"])
            allies, enemies = (side.any(1) for side in np.hsplit(np.asarray(state.state.unit_alive), [env.num_allies]))
            wins += int((ended & allies & ~enemies).sum())
            draws += int((ended & (allies == enemies)).sum())
            if not (playing := playing & ~ended).any():
                break
        results.append((wins, draws + int(playing.sum())))
    return results


def onnx_player(name: str) -> Player:
    with tempfile.TemporaryDirectory() as folder:
        export_onnx(name, file := Path(folder, "player.onnx"), "ally")
        session = onnxruntime.InferenceSession(file)
    return lambda inputs: session.run(["probs"], inputs)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("player", nargs="?", default="zoo:smax")
    parser.add_argument("--maps", nargs="+", default=MAPS)
    parser.add_argument("--episodes", type=int, default=512)
    given = parser.parse_args()
    players: list[Player] = [onnx_player(given.player), lambda inputs: np.ones(inputs["action_mask"].shape)]
    print(f"{hardware()}\n| Map | Wins | Draws | Random play's wins |\n|---|---|---|---|", flush=True)
    rates = []
    for name in given.maps:
        (wins, draws), (by_chance, _) = count_results(name, players, given.episodes, EVALUATION_SEED)
        rates.append(wins / given.episodes)
        print(f"| {name} | {rates[-1]:.1%} | {draws} | {by_chance / given.episodes:.1%} |", flush=True)
    print(f"| The mean | {fmean(rates):.1%} | | |")


if __name__ == "__main__":
    main()
