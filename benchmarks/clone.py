"""python -m benchmarks.clone: record a scripted guard, clone it, and compare their win rates on fresh episodes."""

import argparse
import sys
import time

from benchmarks.common import EPISODES, EVALUATION_SEED, hardware
from eval import match, record
from fortattack.game.rules import GUARDS
from master import Player, clone
from master.cluster import using_threads

ATTACKERS = ["bot:rush", "bot:flank", "bot:decoy", "bot:snipe"]
RECORDED = 2000  # episodes against each
WIDEST_GAP = 0.05


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--guard", default="bot:hunt", help="the player to clone; hunt has no win rate near 0")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=0)
    given = parser.parse_args()
    print(hardware(), flush=True)

    with using_threads(given.threads):
        began = time.perf_counter()
        recording = record(given.guard, ATTACKERS, RECORDED, seed=given.seed)
        result = clone(recording, GUARDS, seed=given.seed, threads=given.threads, device="cpu")
        seconds = time.perf_counter() - began
        guards = given.guard, Player("clone", result.policy)
        table = match(guards, ATTACKERS, EPISODES, seed=EVALUATION_SEED + given.seed).guard_win

    print(f"Recorded {len(recording.lengths):,} episodes and cloned them in {seconds:.0f} s.")
    print(f"Held-out accuracy: {result.held_out.accuracy:.1%} (majority action: {result.baseline.accuracy:.1%})")
    print(f"Wins in {EPISODES:,} fresh episodes a cell:\n  {'against':<12}{given.guard:>12}{'clone':>8}{'points':>8}")
    for attacker, (original, cloned) in zip(ATTACKERS, table.T, strict=True):
        print(f"  {attacker:<12}{original:>12.1%}{cloned:>8.1%}{100 * (cloned - original):>+8.1f}")
    is_met = abs(table[1] - table[0]).max() <= WIDEST_GAP
    print(f"The target, within {100 * WIDEST_GAP:.0f} points against each, is {'met' if is_met else 'missed'}.")
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
