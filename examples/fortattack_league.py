"""The callback of fortattack_league.toml: exploiters that train from nothing, and pay that fades to the win.

A league's own exploiters start from its snapshots, and so keep to its style. These find other styles, which its
learners then have to answer.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from msgspec.structs import replace

from master import PPO, Callback, Master, NetworkPolicy, Training

TEAMS = "guards", "attackers"
FIGHTER = {
    "num_frames": 8_000_000,
    "num_games": 512,
    "num_steps": 32,
    "heads": 4,
    "mirror": True,
    "optimiser": "muon",
    "lr": 3.5e-3,
    "target_kl": 0.03,
    "entropy_coef": 0.015,
    "entropy_decay": 1.25,
    "value_loss_coef": 1.0,
    "ppo_epoch": 3,
    "num_mini_batch": 16,
    "learn_share": 0.5,
}
# It is paid for ground gained and for the win, and dies for free, so it learns to run for the door.
RUNNER = FIGHTER | {"kill_reward": 0.0, "death_cost": 0.0, "team_reward": 0.5}
# By the league's steps: the teams that get a new exploiter.
ROUNDS = {
    40_000_000: {"guards": FIGHTER, "attackers": FIGHTER},
    65_000_000: {"guards": FIGHTER, "attackers": FIGHTER},
    90_000_000: {"attackers": RUNNER},
    115_000_000: {"attackers": RUNNER},
}
# Values of `team_reward`. Kills teach a team to fight far sooner than wins do, but only wins teach it when to.
FOR_KILLS, FOR_THE_WIN = 0.25, 0.9
STEPS, FADE = 145_000_000, (0.05, 0.5)  # between these shares of the steps, the main learners go from one to the other
EXPLOITER_ENTROPY = 0.012


class Rounds(Callback):
    def on_start(self, master: Master) -> None:
        self._steps = master.clock.env_steps
        set_pay(master)

    def on_update(self, master: Master, metrics: dict[str, Any]) -> None:
        due = [teams for steps, teams in ROUNDS.items() if self._steps < steps <= master.clock.env_steps]
        for team, settings in (each for teams in due for each in teams.items()):
            master.matchmaker.replace_exploiter(master, team, train_exploiter(master, team, settings))
        self.on_start(master)


def train_exploiter(master: Master, team: str, settings: dict[str, Any]) -> NetworkPolicy:
    """Against a frozen copy of the other team's learner, which would otherwise move a weak spot before it was found."""
    side = TEAMS.index(team)
    rival = TEAMS[1 - side]
    with TemporaryDirectory() as folder:
        target = learners(master, rival)[0].policy.save(Path(folder) / "target.pt")
        frozen, seed = {rival: {"players": [str(target)]}}, master.clock.update + side
        training = Training(**settings, teams=frozen, seed=seed, threads=1, eval_interval=0, test=True)
        training.run(progress=False)
    return learners(training.master, team)[0].policy


def set_pay(master: Master) -> None:
    """It follows from the clock alone, so a resumed run goes on as it was."""
    steps = master.clock.env_steps
    faded = float(np.interp(steps / STEPS, FADE, (FOR_KILLS, FOR_THE_WIN)))
    for team in TEAMS:
        main, exploiter = learners(master, team)
        main.settings = replace(main.settings, team_reward=faded)
        runs = any(teams.get(team) is RUNNER for due, teams in ROUNDS.items() if due <= steps)
        pay = FOR_THE_WIN if runs else FOR_KILLS
        exploiter.settings = replace(exploiter.settings, team_reward=pay, entropy_coef=EXPLOITER_ENTROPY)


def learners(master: Master, team: str) -> list[PPO]:
    return [player.learner for player in master.rosters[team].players if isinstance(player.learner, PPO)]
