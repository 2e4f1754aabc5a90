"""The section on learning: a chart for each kind of curve that the runs logged. It imports no game."""

import functools
from collections.abc import Iterator, Sequence

from eval.analysis.history import Curves, read_history
from eval.plots.bands import Band, band_of, plot_bands
from eval.plots.charts import team_colours
from eval.plots.curves import team_names, wins_tell
from eval.plots.figures import series_style
from eval.report.blocks import Block, Chart, Problem, Text, chart
from eval.sources import Source, experiments
from fortattack.game.drawing import palette
from fortattack.game.rules import TEAMS
from fortattack.utils.errors import InputError
from master.runs.folder import portable

# By a curve's name after "<team>/": its title, and what it shows.
_CURVES = {
    "win_rate": ("Win rate", "The share of training episodes won."),
    "return": ("Return", "An agent's mean return, in the rewards that were trained on."),
    "reward": ("Reward", "An agent's reward summed over a rollout, as the original logs it."),
    "held_out": ("Held-out score", "Against opponents that were not trained against."),
    "entropy": ("Entropy", "How undecided the policy is, in nats."),
    "length": ("Episode length", "Steps in a training episode."),
}
_SHARES = "win_rate", "held_out"  # unless a lone team's held_out is a return


def learning_curves(sources: Sequence[Source]) -> Iterator[Block]:
    groups: dict[str, list[Curves]] = {}
    for experiment, seeds in experiments(sources).items():
        for source in seeds:
            try:
                history = read_history(source.run.path)
            except InputError as error:
                yield Problem(str(error))
            else:
                groups.setdefault(experiment, []).append(history)
    if any(len(seeds) > 1 for seeds in groups.values()):
        yield Text(
            "A line is the mean over seeds, each smoothed, and its band reaches from the lowest to the highest. "
            "It is thin where some seeds had stopped."
        )
    histories = [history for seeds in groups.values() for history in seeds]
    x_name = "env_steps" if all("env_steps" in history for history in histories) else "update"
    teams = list(dict.fromkeys(team for history in histories for team in _teams(history)))
    colours = dict(zip(teams, team_colours(teams), strict=True))

    for curve in _CURVES:
        bands = _bands(groups, teams, curve, x_name)
        if curve == "win_rate" and not wins_tell(band.mean for own in bands.values() for band in own.values()):
            continue
        if len(groups) > 1:  # the experiments share a chart for each team
            for index, (team, own) in enumerate(bands.items()):
                looks = [series_style(list(groups).index(experiment)) for experiment in own]
                label = team if team in ("", *TEAMS) else f"{index}-{portable(team)}"
                yield _chart(curve, own, looks, x_name, "experiment", team, label)
        elif bands:  # the teams share one
            lines = {team: band for team, own in bands.items() for band in own.values()}
            yield _chart(curve, lines, [{"color": colours.get(team, palette.INK)} for team in lines], x_name, "team")


def _teams(history: Curves) -> list[str]:
    """The original's logs have only rewards."""
    return team_names(history) or [team for team in TEAMS if f"{team}/reward" in history]


def _bands(groups: dict[str, list[Curves]], teams: list[str], curve: str, x_name: str) -> dict[str, dict[str, Band]]:
    """Those that were logged, by team and experiment. An episode's length is of no team."""
    bands: dict[str, dict[str, Band]] = {}
    for team in [""] if curve == "length" else teams:
        for experiment, seeds in groups.items():
            if band := band_of(seeds, x_name, f"{team}/{curve}" if team else curve):
                bands.setdefault(team, {})[experiment] = band
    return bands


def _chart(
    curve: str, bands: dict[str, Band], looks: list[dict], x_name: str, by: str, team: str = "", label: str = ""
) -> Chart:
    """`by` is what the keys of `bands` name. A chart of one `team` has its `label` in the files' names."""
    title, caption = _CURVES[curve]
    is_share = curve in _SHARES and all(0 <= band.low.min() <= band.high.max() < 1.001 for band in bands.values())
    x_label = "steps" if x_name == "env_steps" else "update"
    plot = functools.partial(plot_bands, bands, looks, f"{title}: {team}" if team else title, x_label, is_share)
    rows = [{by: name} | row for name, band in bands.items() for row in band.rows(x_name)]
    return chart(f"curve-{curve}-{label}".replace("_", "-").rstrip("-"), caption, plot, rows=rows)
