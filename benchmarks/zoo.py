"""python -m benchmarks.zoo RUN: put a league's players in models/zoo/, as weights without their training state."""

import argparse

from fortattack.game.rules import TEAMS
from master.runs.checkpoint import Checkpoint
from master.runs.folder import Run
from master.runs.loading import ZOO


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--ckpt", default="", help="default: the newest")
    parser.add_argument("--suffix", default="", help="early makes zoo:guards-early and zoo:attackers-early")
    parser.add_argument("--team", choices=TEAMS, help="default: both")
    given = parser.parse_args()
    checkpoint = Checkpoint.load(Run.find(given.run).checkpoint(given.ckpt))
    sizes = {f"num_{team}": checkpoint.settings[f"num_{team}"] for team in TEAMS}
    for team in [given.team] if given.team else TEAMS:
        path = ZOO / f"{team}-{given.suffix}".rstrip("-")
        path.with_suffix(".pt").unlink(missing_ok=True)
        Checkpoint({team: checkpoint.policies[team]}, sizes).save(path.with_suffix(".pt"))


if __name__ == "__main__":
    main()
