"""How often `find_roles` counts a scripted team's roles rightly: `python -m benchmarks.role_controls SEED...`."""

import itertools
import sys
from collections import defaultdict
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from eval.analysis.fort.roles import find_roles
from fortattack.game.bots import BOTS
from fortattack.game.rules import ATTACKERS, GUARDS, TEAMS, Rules, X
from master import Decision, Policy
from master.cluster import using_threads
from master.players.policy import Insight

_GUARDS, _ATTACKERS = ("hold", "patrol", "hunt"), ("rush", "flank", "snipe")
# A kind of control, the team, its scripts by slot, and its opponents.
CONTROLS = [
    *(("one script", GUARDS, [g] * n, [a]) for g in _GUARDS for a, n in (("rush", 5), ("flank", 3), ("snipe", 8))),
    *(
        ("one script", ATTACKERS, [a] * n, [g])
        for a in _ATTACKERS
        for g, n in (("hold", 5), ("hunt", 3), ("patrol", 8))
    ),
    *(("one script", GUARDS, [g] * 5, ["rush", "random"]) for g in (*_GUARDS, "random")),
    *(("one script", ATTACKERS, [a] * 5, ["hunt", "idle"]) for a in (*_ATTACKERS, "random")),
    *(
        ("attackers, two scripts", ATTACKERS, [few] * count + [many] * (5 - count), [g])
        for few, many in itertools.combinations((*_ATTACKERS, "idle"), 2)
        for g, count in (("hold", 2), ("patrol", 1))
    ),
    *(("attackers, three scripts", ATTACKERS, ["idle", "flank", "flank", "rush", "rush"], [g]) for g in _GUARDS),
    *(
        (f"guards, two scripts, against {a}", GUARDS, [few] * 2 + [many] * 3, [a])
        for a in ("random", "rush")
        for few, many in itertools.combinations(_GUARDS, 2)
    ),
]
# The team, the script of those who start in some part of its area and that of the rest, the part, and the opponents.
BY_START = [
    *((ATTACKERS, pair, part, "hold") for pair in (("rush", "idle"), ("flank", "snipe")) for part in ("left", "outer")),
    *((GUARDS, ("hunt", "hold"), part, a) for part in ("left", "outer") for a in ("random", "rush")),
]


class ByStart(Policy):
    """Agents who start in the "left" or the "outer" half of their team's area follow the first script."""

    memory_size = 1

    def __init__(self, scripts: tuple[str, str], part: str) -> None:
        self.scripts, self.part, self.chosen = scripts, part, list[np.ndarray]()

    def act(self, seen: Any, memory: np.ndarray, rng: np.random.Generator) -> Decision:
        if (seen["time_left"] == 1).all():
            x = seen["own"][..., X]
            self.chosen.append(x < 0 if self.part == "left" else np.abs(x) > np.abs(x).max() / 2)
            memory = self.chosen[-1][..., None].astype(np.float32)
        return Decision(np.where(memory[..., 0], *(BOTS[n].play(seen, Rules(), rng) for n in self.scripts)), memory)

    def explain(self, seen: Any, memory: np.ndarray) -> Insight:
        return Insight(BOTS["random"].action_probs(seen, Rules()))


def accuracy(labels: np.ndarray, planted: np.ndarray) -> float:
    """The share of agents whose role is the one planted, under the best pairing of the two. Both are [E, N]."""
    table = np.array([np.bincount(labels[planted == each], minlength=9) for each in np.unique(planted)])
    return table[linear_sum_assignment(-table)].sum() / table.sum()


def labels_of(team: str, player: Any, opponents: list[str], size: int, seed: int, **options: Any) -> np.ndarray:
    sides = {each: [player] if each == team else [f"bot:{name}" for name in opponents] for each in TEAMS}
    options |= {"teams": sides, "num_guards": size, "num_attackers": size, "seed": seed}
    return find_roles(episodes=500 // len(opponents), team=team, **options).casts[0].labels


def main(seeds: list[int]) -> None:
    results = defaultdict(list)

    def judge(kind: str, labels: np.ndarray, planted: np.ndarray, about: object) -> None:
        is_right = labels.max() + 1 == len(np.unique(planted))
        results[kind].append(accuracy(labels, np.broadcast_to(planted, labels.shape)) if is_right else np.nan)
        if not is_right:
            print(f"{labels.max() + 1} roles for {about}", file=sys.stderr)

    for seed in seeds:
        for kind, team, scripts, opponents in CONTROLS:
            slots = {team: {slot: f"bot:{name}" for slot, name in enumerate(scripts) if name != scripts[-1]}}
            labels = labels_of(team, f"bot:{scripts[-1]}", opponents, len(scripts), seed, slots=slots)
            judge(kind, labels, np.array(scripts), (scripts, opponents, seed))
        for team, pair, part, opponent in BY_START:
            labels = labels_of(team, player := ByStart(pair, part), [opponent], 5, seed)
            judge(f"{team}, by their start", labels, player.chosen[0][: len(labels)], (pair, part, opponent, seed))
    for kind, shares in results.items():
        found = [share for share in shares if share == share]
        print(f"{kind}: {len(found)} of {len(shares)}; then {min(found, default=np.nan):.0%} or more in the right role")


if __name__ == "__main__":
    with using_threads(1):
        main([int(seed) for seed in sys.argv[1:]] or [0])
