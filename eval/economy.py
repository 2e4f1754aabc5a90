"""An episode of the AI Economist: its dense log, and a plot of income, equality and productivity.

The engine stays in its worker process. The adapter writes the log there, and only that plain JSON comes here.
"""

import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes

from eval.play.matchup import Options, open_matchup
from eval.plots.figures import check_plot_path, percent_axis, saved_figure, series_style
from fortattack.envs.arena import Venue
from fortattack.game.drawing import palette
from fortattack.outside import PettingZooVenue
from fortattack.utils.errors import InputError
from fortattack.utils.labels import short_names
from fortattack.utils.outputs import Outputs
from master.rollout.waves import seat, steps

GAME = "fortattack.adapters.economist"
Log = dict[str, Any]
_MOST_IN_A_LEGEND = 8


def log_economy(out: Path, plot: Path | None = None, *, overwrite: bool = False, **options: Unpack[Options]) -> Log:
    """Play one episode, and save its log to `out`. The `options` are those of `match`, with one player a team."""
    if out.suffix.lower() != ".json":
        raise InputError(f"cannot save the log as {out}: name a file that ends in .json")
    if plot:
        check_plot_path(plot)
    outputs = Outputs("economy", overwrite)
    outputs.check(out, plot)
    log = _played(options)
    outputs.write_text(out, json.dumps(log, separators=(",", ":")))
    if plot:
        with outputs.write(plot) as draft:
            plot_economy(log, draft)
    return log


def coin(log: Log) -> np.ndarray:
    """[steps + 1, workers]: what each owns, with what its open bids hold back."""
    workers = [[state for key, state in states.items() if key != "p"] for states in log["states"]]
    return np.array([[state["inventory"]["Coin"] + state["escrow"]["Coin"] for state in row] for row in workers])


def equality(owned: np.ndarray) -> np.ndarray:
    """[..., workers] -> [...]: 1 less the Gini index, scaled to be 0 when one worker owns everything."""
    workers = owned.shape[-1]
    gaps = np.sort(owned) @ np.arange(1 - workers, workers, 2)  # summed over all pairs
    return 1 - gaps / np.maximum((workers - 1) * owned.sum(-1), 1e-10)


def plot_economy(log: Log, out: Path) -> None:
    owned, taxes = coin(log), [day for day in log.get("PeriodicTax", ()) if day]
    with saved_figure(out, 11, 7 if taxes else 9, log.get("conditions", ())) as figure:
        income, equal, total, *rates = figure.subplots(*(2, 2) if taxes else (3, 1)).flat
        players = log.get("players", {})
        figure.suptitle("    ".join(map("{}: {}".format, players, short_names([*players.values()], 48))))
        for index, gained in enumerate((owned - owned[0]).T):
            pay = log["states"][0][str(index)].get("build_payment")
            income.plot(
                gained, label=f"worker_{index}" + (f", {pay:.0f} a house" if pay else ""), **series_style(index)
            )
        if owned.shape[1] <= _MOST_IN_A_LEGEND:
            income.legend()
        income.set(title="Income", xlabel="step", ylabel="coin gained so far, after tax")
        equal.plot(equality(owned), color=palette.INK)
        equal.set(title="Equality", xlabel="step", ylabel="1 − Gini index of coin")
        percent_axis(equal)
        total.plot(owned.sum(-1), color=palette.INK)
        total.set(title="Productivity", xlabel="step", ylabel="all workers' coin", ylim=(0, None))
        if taxes:
            _draw_taxes(rates[0], taxes)


def _draw_taxes(axes: Axes, days: list[dict[str, Any]]) -> None:
    rates, brackets = np.array([day["schedule"] for day in days]), [f"{low:.3g}" for low in days[0]["cutoffs"]]
    axes.bar(brackets, rates.mean(0), color=palette.SKY)
    axes.plot(brackets, rates.T, ".", color=palette.INK, alpha=0.45)
    axes.set(title="Tax rates: each period, and the mean", xlabel="a period's income, from", ylabel="marginal rate")
    percent_axis(axes)


def _logging(venue: Venue, file: Path) -> Venue:
    if not (isinstance(venue, PettingZooVenue) and venue.name.partition(":")[0] == GAME):
        raise InputError(f"only the AI Economist keeps a dense log: name {GAME} as the game")
    return replace(venue, arguments={**venue.arguments, "dense_log": str(file)})


def _played(options: Options) -> Log:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "log.json")
        with open_matchup(shard=False, watched=True, adapt=lambda venue: _logging(venue, file), **options) as matchup:
            if len(matchup.pairings) > 1:
                raise InputError("a log is of one episode: name one player for each team")
            length = sum(1 for _ in steps(seat(matchup, np.array(matchup.pairings), wave=0)))
        if not file.exists():
            raise InputError(
                f"the episode was cut at step {length}, before its log was complete: raise --num-env-steps"
            )
        about = {"players": matchup.names(matchup.pairings[0]), "conditions": [matchup.headline, *matchup.conditions]}
        return {**about, **json.loads(file.read_bytes())}
