"""How often `find_roles` counts a scripted team's roles rightly: `python -m benchmarks.role_controls SEED...`."""

import itertools
import sys
from collections import defaultdict

import numpy as np
from scipy.optimize import linear_sum_assignment

from eval.analysis.fort.roles import find_roles
from fortattack.game.rules import ATTACKERS, GUARDS, TEAMS
from master.cluster import using_threads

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


def accuracy(labels: np.ndarray, scripts: list[str]) -> float:
    """The share of agents whose role is their script's, under the best pairing of the two."""
    table = np.array([np.bincount(labels[:, np.array(scripts) == s].ravel(), minlength=9) for s in set(scripts)])
    return table[linear_sum_assignment(-table)].sum() / table.sum()


def main(seeds: list[int]) -> None:
    results = defaultdict(list)
    for seed, (kind, team, scripts, opponents) in itertools.product(seeds, CONTROLS):
        sides = {each: [f"bot:{name}" for name in (scripts[-1:] if each == team else opponents)] for each in TEAMS}
        slots = {slot: f"bot:{name}" for slot, name in enumerate(scripts) if name != scripts[-1]}
        size, episodes = len(scripts), 500 // len(opponents)
        (cast,) = find_roles(
            episodes=episodes,
            team=team,
            teams=sides,
            slots={team: slots},
            num_guards=size,
            num_attackers=size,
            seed=seed,
        ).casts
        right = len(cast.roles) == len(set(scripts))
        results[kind].append(accuracy(cast.labels, scripts) if right else np.nan)
        if not right:
            print(f"seed {seed}: {len(cast.roles)} for {scripts} against {opponents}", file=sys.stderr)
    for kind, shares in results.items():
        found = [share for share in shares if share == share]
        print(f"{kind}: {len(found)} of {len(shares)}; then {min(found, default=np.nan):.0%} or more in the right role")


if __name__ == "__main__":
    with using_threads(1):
        main([int(seed) for seed in sys.argv[1:]] or [0])
