"""Callbacks that judge or show a run while it trains."""

from typing import Any

import numpy as np

from eval.matches import match
from eval.window import Window
from fortattack.drawing import draw_frame
from fortattack.errors import InputError
from fortattack.fort_arena import FortArena
from fortattack.rules import ATTACKERS, GUARDS, TEAMS
from master.config import Config
from master.master import Callback, Master
from master.metrics import Metrics
from master.players import bots_for, load_policy, zoo_for
from master.roster import Player


class HeldOut(Callback):
    """At each `eval_interval`, adds `<team>/held_out`: a learner's mean win rate against players it never trains on.

    Every evaluation has the same seed, so that checkpoints are compared on the same starts.
    """

    def __init__(self, config: Config, master: Master) -> None:
        self._config = config
        self._opponents = {
            team: _held_out_players(config, master, rival)
            for team, rival in (TEAMS, TEAMS[::-1])
            if master.rosters[team].players[0].learner
        }

    def on_update(self, master: Master, metrics: Metrics) -> None:
        run, game = self._config.run, self._config.game
        if master.clock.update % run.eval_interval and metrics["progress"] < 1:
            return
        for team, opponents in self._opponents.items():
            roster = master.rosters[team]
            learner = [Player(team, roster.players[0].policy)]
            slots: dict[str, Any] = {f"{team.removesuffix('s')}_slots": roster.stand_ins}
            guards, attackers = (learner, opponents) if team == GUARDS else (opponents, learner)
            table = match(
                guards,
                attackers,
                run.num_eval_episodes,
                num_guards=game.num_guards,
                num_attackers=game.num_attackers,
                max_steps=game.num_env_steps,
                seed=run.seed,
                **slots,
            )
            guard_win = float(table.guard_win.mean())
            metrics[f"{team}/held_out"] = guard_win if team == GUARDS else 1 - guard_win


def _held_out_players(config: Config, master: Master, team: str) -> list[Player]:
    trained_on = {player.name for player in master.rosters[team].players}
    named = getattr(config.players, f"eval_{team}")
    if seen := trained_on.intersection(named):
        raise InputError(f"{min(seen)} is trained against, so it is not held out: drop it from --eval-{team}")
    names = named or [
        name for name in (*bots_for(team), *zoo_for(team)) if name not in {*trained_on, "bot:idle", "bot:random"}
    ]
    if not names:
        raise InputError(f"the bots and the zoo are all trained against: name held-out players with --eval-{team}")
    return [Player(name, load_policy(name, team)) for name in names]


class LiveView(Callback):
    """Shows the first game, and holds training back to the window's pace until the window is closed."""

    def __init__(self, window: Window) -> None:
        self._window = window

    def on_step(self, master: Master, actions: dict[str, np.ndarray]) -> None:
        if self._window.is_open and isinstance(master.arena, FortArena):
            game, moves = master.arena.game, np.concatenate([actions[GUARDS][0], actions[ATTACKERS][0]])
            frame = draw_frame(game.state[0], game.num_guards, rules=game.rules, actions=moves, step=int(game.steps[0]))
            self._window.show(frame)

    def close(self) -> None:
        self._window.close()
