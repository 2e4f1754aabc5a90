"""Training with all that goes with it: held-out matches, a live view, and pictures at the end."""

from collections.abc import Sequence
from pathlib import Path

from eval.watchers import HeldOut, LiveView
from eval.window import open_window
from fortattack.errors import InputError
from fortattack.rules import TEAMS
from master.master import Callback
from master.roster import Player
from master.run import Run
from master.training import Training


def watchers(training: Training) -> Sequence[Callback]:
    """The callbacks that `eval_interval` and `render` ask for, to pass to `training.run`."""
    config, callbacks = training.config, list[Callback]()
    if config.run.eval_interval:
        callbacks.append(HeldOut(config, training.master))
    elif config.players.eval_guards or config.players.eval_attackers:
        raise InputError("held-out players are played only with --eval-interval: give one")
    if config.run.render and training.master.cluster.leads:
        if window := open_window():
            callbacks.append(LiveView(window))
        else:
            training.notes.append("There is no display, so --render opens no window. Training goes on.")
    return callbacks


def draw_results(training: Training, run: Run) -> list[Path]:
    """Write the learning curve, and a replay of the last players with attention, into the run."""
    from eval.plots import plot_learning_curve  # matplotlib would add a second before the first update
    from eval.recording import render

    curve, replay = run.path / "learning_curve.png", run.path / "attention.gif"
    plot_learning_curve(run.path, curve)
    game, rosters = training.config.game, [training.master.rosters[team] for team in TEAMS]
    last = f"ep{training.master.clock.update}"
    guards, attackers = (Player(last if p.learner else p.name, p.policy) for p in (r.players[0] for r in rosters))
    render(
        guards,
        attackers,
        replay,
        episodes=3,
        num_guards=game.num_guards,
        num_attackers=game.num_attackers,
        max_steps=game.num_env_steps,
        seed=training.config.run.seed,
        guard_slots=rosters[0].stand_ins,
        attacker_slots=rosters[1].stand_ins,
    )
    return [curve, replay]
