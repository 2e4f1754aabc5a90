"""python -m benchmarks.strategies: do two attackers advance while three wait, as the paper says of checkpoint 1600?"""

import argparse

import numpy as np

from benchmarks.common import EPISODES, EVALUATION_SEED, add_reference_flag, published_attackers
from eval import find_roles
from eval.analysis.fort.tracks import Tracks, open_at_the_fort, track
from fortattack.game.rules import ATTACKERS, Y
from master.cluster import using_threads

_LEAD = 0.4  # a quarter of the field's length


def advancing(guards: str, attackers: str, slots: list[str]) -> np.ndarray:
    """[episodes]: when the first attacker has come `_LEAD` from its start, how many have come half as far as that."""
    options = {"seed": EVALUATION_SEED, "attacker_slots": slots}
    with open_at_the_fort("tracks", guards, attackers, EPISODES, options) as matchup:  # type: ignore[arg-type]
        tracks = Tracks.joined([*track(matchup, np.zeros((EPISODES, 2), int))])
    y = tracks.states[:, :, tracks.agents(ATTACKERS), Y]
    come = y - y[:, :1]  # [episodes, steps, attackers]
    has_led = come.max(axis=-1) >= _LEAD
    return (come[np.arange(EPISODES), has_led.argmax(axis=1)] >= _LEAD / 2).sum(axis=-1) * has_led.any(axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_reference_flag(parser)
    published = published_attackers(parser.parse_args().reference)
    planted = published[3], "bot:idle", ["0=bot:rush", "1=bot:rush"]
    print("The share of episodes in which 0 to 5 attackers advance, and the roles that are found")
    with using_threads(1):
        for guards, attackers, slots in (*((each, each, []) for each in published), planted):
            shares = np.bincount(advancing(guards, attackers, slots), minlength=6) / EPISODES
            cast = find_roles(guards, attackers, team=ATTACKERS, attacker_slots=slots, seed=EVALUATION_SEED).casts[0]
            roles = ", ".join(f"{role.agents:.1f} {role.name}" for role in cast.roles)
            print(f"{attackers[-10:]:12}", *(f"{share:5.0%}" for share in shares), f"  {roles}", flush=True)


if __name__ == "__main__":
    main()
