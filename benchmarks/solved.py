"""python -m benchmarks.solved [GAME...]: training and the estimate of its gap, in games whose answers are known."""

import argparse
import itertools
import tempfile
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyspiel

from benchmarks.common import EVALUATION_SEED, ROOT, hardware
from benchmarks.examples import example_settings
from eval import measure_gap
from examples.solved import biased_rps, kuhn
from fortattack.envs.batched.venue import BatchedVenue
from fortattack.envs.signals import COINS, SIGNAL
from master import Training, load_policy
from master.cluster import using_threads

# By team, each agent's chance of each action in each of a game's cases: [cases, agents, actions].
Strategies = Mapping[str, np.ndarray]

KUHN_CASES = list(itertools.product(range(3), range(len(kuhn.NEXT))))  # a card, and an index into HISTORIES
SIGNALS = np.array(list(itertools.product((-1, 1), repeat=COINS)), np.float32)
EXPLOITER_STEPS, EPISODES = 100_000, 100_000


def kuhn_exploitability(strategies: Strategies) -> float:
    """In chips a hand, by OpenSpiel: the mean of what the two best responses win, which is NashConv / 2."""
    table = {
        f"{card}{kuhn.HISTORIES[history]}": list(enumerate(strategies[kuhn.TEAMS[kuhn.MOVER[history]]][case, 0]))
        for case, (card, history) in enumerate(KUHN_CASES)
    }
    return pyspiel.exploitability(pyspiel.load_game("kuhn_poker"), table)


def rps_exploitability(strategies: Strategies) -> float:
    """In chips a round. A best response always plays the move that wins most."""
    return float(np.mean([(biased_rps.CHIPS @ strategy[0, 0]).max() for strategy in strategies.values()]))


def doors_guarantee(strategies: Strategies) -> float:
    """The attackers' win rate against the best guard, who leaves open the door at which they meet less often."""
    return float(strategies["attackers"].prod(axis=1).mean(axis=0).min())


def doors_gap(strategies: Strategies) -> float:
    """In win rates. The best attackers always meet at the door that is guarded less often."""
    return float(strategies["guards"][:, 0].mean(axis=0).max()) - doors_guarantee(strategies)


@dataclass(frozen=True)
class Game:
    title: str  # of its figure
    figure: Callable[[Strategies], float]
    gap: Callable[[Strategies], float]  # the exact value of what `measure_gap` estimates, times `scale`
    scale: float
    variants: dict[str, dict[str, Any]]  # changes to its config


_VARIANTS: dict[str, dict[str, Any]] = {
    "league-kl": {},
    "self-play": {"league": False, "kl_coef": 0.0, "teams": {}},
}
# A mean score is 1/2 + chips / (2 MOST_CHIPS), and the gap adds up two best responses, of which we want the mean.
GAMES = {
    "kuhn": Game("exploitability, in chips", kuhn_exploitability, kuhn_exploitability, kuhn.MOST_CHIPS, _VARIANTS),
    "biased_rps": Game(
        "exploitability, in chips", rps_exploitability, rps_exploitability, biased_rps.MOST_CHIPS, _VARIANTS
    ),
    "doors": Game(
        "the attackers' win rate against the best guard",
        doors_guarantee,
        doors_gap,
        1,
        _VARIANTS | {"league-kl-no-signal": {"signal": 0}},
    ),
}
ESTIMATED = "league-kl", "self-play"  # one that is hard to exploit, and one that is easy


def settings_of(name: str) -> dict[str, Any]:
    settings = example_settings(f"solved/{name}")
    return settings | {"env_name": str(ROOT / settings["env_name"]), "threads": 1, "device": "cpu"}


def strategies_of(name: str, player: str) -> Strategies:
    """How a PLAYER acts for each team. The cases are `KUHN_CASES` in poker, and otherwise every toss of the coins."""
    is_poker, strategies = name == "kuhn", {}
    venue = BatchedVenue(settings_of(name)["env_name"])
    with closing(venue.open(len(KUHN_CASES if is_poker else SIGNALS))) as arena:
        if is_poker:
            cards, history = np.transpose(KUHN_CASES)
            hands = {"cards": np.stack([cards, cards], axis=1), "history": history}  # neither sees the other's card
            arena.load_state_dict(arena.state_dict() | {"game": [hands]})
        for team in arena.team_sizes:
            policy, obs = load_policy(player, team, arena=arena), arena.observe(team)
            obs |= {} if is_poker else {SIGNAL: SIGNALS}
            probs = policy.explain(obs, policy.blank_memory(*obs["alive"].shape)).probs.astype(float)
            strategies[team] = probs / probs.sum(axis=-1, keepdims=True)
    return strategies


def train(name: str, folder: str, seed: int, **changes: Any) -> Strategies:
    Training(**settings_of(name) | changes, seed=seed, save_dir=folder).run(progress=False)
    return strategies_of(name, folder)


def estimate(name: str, player: str, seed: int, steps: int = EXPLOITER_STEPS, episodes: int = EPISODES) -> list[float]:
    """The gap that exploiters with the default settings find, and its 95% interval, times the game's `scale`."""
    players = dict.fromkeys(strategies_of(name, player), player)
    game = {key: settings_of(name)[key] for key in ("env_name", "threads", "device")}
    found = measure_gap(players, num_frames=steps, episodes=episodes, seed=EVALUATION_SEED + 2 * seed, **game)
    return [GAMES[name].scale * gap for gap in (found.gap, *found.gap_ci)]


def report(name: str, variant: str, seed: int, steps: int) -> str:
    """A line of results. With no `steps` for the exploiters, it has no estimate."""
    game = GAMES[name]
    with tempfile.TemporaryDirectory() as player:
        if variant == "random":
            strategies = strategies_of(name, player := "bot:random")
        else:
            strategies = train(name, player, seed, **game.variants[variant])
        line = f"  {variant:<22}seed {seed}    {game.figure(strategies):.3f}"
        if steps and variant in ("random", *ESTIMATED):
            found, low, high = estimate(name, player, seed, steps)
            line += f"    exact {game.gap(strategies):.3f}, estimated {found:.3f} ({low:.3f} to {high:.3f})"
    return line


def main() -> None:
    variants = ["random", *dict.fromkeys(variant for game in GAMES.values() for variant in game.variants)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="GAME", help=f"of {', '.join(GAMES)} (default: all)")
    parser.add_argument("--variants", nargs="+", choices=variants, default=variants)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--exploiter-steps", type=int, default=EXPLOITER_STEPS, help="for each (0: no estimates)")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(GAMES):
        parser.error(f"there is no game {min(unknown)}: choose from {', '.join(GAMES)}")

    print(hardware(), flush=True)
    with using_threads(1):
        for name in arguments.names or GAMES:
            print(f"{name}, {settings_of(name)['num_frames']:,} steps: {GAMES[name].title}", flush=True)
            for variant in (each for each in arguments.variants if each in ("random", *GAMES[name].variants)):
                for seed in arguments.seeds[: 1 if variant == "random" else None]:
                    print(report(name, variant, seed, arguments.exploiter_steps), flush=True)


if __name__ == "__main__":
    main()
