"""python -m benchmarks.field FOLDER: the configs for SMAX, foraging and navigation, beside MAPPO.

It trains the runs that FOLDER lacks, each on one thread. Then it prints all that FOLDER holds, and draws curves.png.
"""

import argparse
import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import EPISODES, EVALUATION_SEED, hardware, spread, trained
from benchmarks.examples import example_settings
from eval import match
from eval.plots.bands import band_of, draw_bands
from eval.plots.figures import saved_figure, series_style
from eval.scoring.cells import Cell
from master.cluster import using_threads
from master.config.config import Config
from master.runs.folder import Run

# By config: the team that learns, and the players to judge beside it.
GAMES = {
    "smax_5m_vs_6m": ("ally", ["bot:heuristic"]),
    "smax_2s3z": ("ally", ["bot:heuristic"]),
    "smacv2_5_units": ("ally", ["bot:heuristic"]),
    "lbf": ("agent", []),
    "vmas_navigation": ("agent", [f"bot:{__file__}:navigate"]),
}
# MAPPO keeps the config's learner, so that the two differ in their networks alone.
METHODS: dict[str, dict[str, Any]] = {
    "ours": {},
    "mappo": {"network": "mlp", "critic": "state", "width": 128, "normalize_observations": True},
}
# Except where it does better with another.
LEARNERS: dict[tuple[str, str], dict[str, Any]] = {
    ("smax_5m_vs_6m", "mappo"): {"lr": 4e-3, "entropy_coef": 0.05, "entropy_decay": 1},
}
LARGER_MAPS = {"smax_5m_vs_6m": "10m_vs_11m", "smax_2s3z": "3s5z", "smacv2_5_units": "smacv2_10_units"}
_POINTS = 8


def navigate(obs: dict[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """The heuristic of VMAS's navigation."""
    import torch
    from vmas.scenarios.navigation import HeuristicPolicy

    rows = torch.tensor(obs["own"]).flatten(0, 1)
    return HeuristicPolicy(continuous_action=True).compute_action(rows, 1).numpy().reshape(*obs["alive"].shape, 2)


def judged(game: str, player: str, episodes: int, seed: int, **env_args: Any) -> float:
    """The share of episodes won outright, in percent, or a lone team's return."""
    settings, team = example_settings(game), GAMES[game][0]
    rivals = {name: table["players"] for name, table in settings.get("teams", {}).items()}
    venue = Config.of(**settings | {"env_args": settings["env_args"] | env_args}, threads=1).venue()
    cell: Cell = match(teams={team: [player]} | rivals, episodes=episodes, venue=venue, seed=seed).cells[0]
    if rivals:
        return 100 * cell.wins[team] / episodes
    return cell.returns[team] * (2 if game == "lbf" else 1)  # foraging's published return is its two agents' sum


def measure(game: str, method: str, seed: int, run: Path) -> None:
    """Writes a curve beside the run. Its last point has all the episodes."""
    settings = example_settings(game) | METHODS[method] | LEARNERS.get((game, method), {})
    trained(run, **settings, seed=seed, save_interval=10)
    rows = {0: {"env_steps": 0, "seconds": 0}} | {row["update"]: row for row in Run(run).rows()}
    files = Run(run).checkpoints()
    updates = np.array(list(files))[np.unique(np.linspace(0, len(files) - 1, _POINTS).round().astype(int))]
    episodes = [EPISODES // 4] * (len(updates) - 1) + [EPISODES]
    curve = {key: [rows[update][key] for update in updates] for key in ("env_steps", "seconds")}
    curve["figure"] = [
        judged(game, str(files[update]), count, EVALUATION_SEED + seed)
        for update, count in zip(updates, episodes, strict=True)
    ]
    run.with_suffix(".json").write_text(json.dumps(curve))


def print_scripts(game: str) -> None:
    for script in ("bot:random", *GAMES[game][1]):
        episodes = EPISODES // 5 if "navigate" in script else EPISODES  # it solves a program for each agent's step
        print(f"{game:18}{script}: {judged(game, script, episodes, EVALUATION_SEED):.3g}", flush=True)


def print_transfer(game: str, runs: list[Path]) -> None:
    """How players fare on a larger map, which they have never seen."""
    for player in ("bot:random", "bot:heuristic", *map(str, runs)):
        wins = judged(game, player, EPISODES, EVALUATION_SEED, map=LARGER_MAPS[game])
        print(f"{game:18}{Path(player).name} on {LARGER_MAPS[game]}: {wins:.3g}", flush=True)


def summarise(folder: Path) -> None:
    games = [game for game in GAMES if any(folder.glob(f"{game}/*/*.json"))]
    with saved_figure(folder / "curves.png", 2.9 * len(games), 3) as figure:
        for game, axes in zip(games, figure.subplots(1, len(games), squeeze=False)[0], strict=True):
            for index, method in enumerate(METHODS):
                curves = [json.loads(file.read_text()) for file in sorted(folder.glob(f"{game}/{method}/*.json"))]
                histories = [{key: np.array(values) for key, values in curve.items()} for curve in curves]
                if band := band_of(histories, "env_steps", "figure"):
                    draw_bands(axes, [band], [series_style(index) | {"label": method}], "steps")
                    steps, seconds, last = (spread([curve[key][-1] for curve in curves]) for key in curves[0])
                    print(f"{game:18}{method:8}{len(curves)} seeds, {steps} steps in {seconds} s: {last}")
            axes.set(title=game, ylabel="wins (%)" if GAMES[game][0] == "ally" else "return")
        figure.axes[0].legend()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--games", nargs="*", choices=GAMES, default=GAMES)
    parser.add_argument("--methods", nargs="*", choices=[*METHODS, "scripts"], default=[*METHODS, "scripts"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--transfer", action="store_true", help="play our SMAX runs on larger maps too")
    given = parser.parse_args()
    if "scripts" in given.methods and "vmas_navigation" in given.games and not find_spec("cvxpylayers"):
        parser.error("navigation's heuristic needs a package that is missing: pip install cvxpylayers")
    print(hardware(), flush=True)
    with using_threads(1):
        for game in given.games:
            for method in (each for each in given.methods if each in METHODS):
                for seed in given.seeds:
                    if not (run := given.folder / game / method / f"seed{seed}").with_suffix(".json").exists():
                        measure(game, method, seed, run)
            if "scripts" in given.methods:
                print_scripts(game)
            if given.transfer and game in LARGER_MAPS:
                print_transfer(game, [given.folder / game / "ours" / f"seed{seed}" for seed in given.seeds])
    if any(given.folder.glob("*/*/*.json")):
        summarise(given.folder)


if __name__ == "__main__":
    main()
