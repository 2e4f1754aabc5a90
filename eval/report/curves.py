"""The section on learning: a chart for each kind of curve that the runs logged. It imports no game."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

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
    "draw_rate": ("Draw rate", "The share of training episodes drawn."),
    "score": ("Score", "A win counts 100% and a draw 50%. These logs do not tell the two apart."),
    "return": ("Return", "An agent's mean return, in the rewards that were trained on."),
    "reward": ("Reward", "An agent's reward summed over a rollout, as the original logs it."),
    "held_out": ("Held-out score", "Against opponents that were not trained against. A draw counts half."),
    "entropy": ("Entropy", "How undecided the policy is, in nats."),
    "length": ("Episode length", "Steps in a training episode."),
}
_SHARES = "win_rate", "draw_rate", "score", "held_out"
_LONE_HELD_OUT = "Held-out return", "An agent's mean return in evaluation."  # a lone team has no score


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
    histories = [history for seeds in groups.values() for history in seeds]
    x_name = "env_steps" if all("env_steps" in history for history in histories) else "update"
    teams = list(dict.fromkeys(team for history in histories for team in _teams(history)))
    colours = dict(zip(teams, team_colours(teams), strict=True))
    if groups:
        has_seeds, has_league = any(len(seeds) > 1 for seeds in groups.values()), any(map(_has_league, sources))
        yield Text(" ".join(_explanation(len(teams), has_league, has_seeds)))
        if "stage" in (first := histories[0]):
            yield Text(_describe_stages(first))

    for curve in _CURVES:
        if not _is_worth_showing(curve, histories, teams):
            continue
        bands = _bands(groups, teams, curve, x_name)
        words = _LONE_HELD_OUT if curve == "held_out" and len(teams) == 1 else _CURVES[curve]
        if len(groups) > 1:  # the experiments share a chart for each team
            for index, (team, own) in enumerate(bands.items()):
                looks = [series_style(list(groups).index(experiment)) for experiment in own]
                label = team if team in ("", *TEAMS) else f"{index}-{portable(team)}"
                yield _chart(curve, words, own, looks, x_name, "experiment", team, label)
        elif bands:  # the teams share one
            lines = {team: band for team, own in bands.items() for band in own.values()}
            looks = [{"color": colours.get(team, palette.INK)} for team in lines]
            yield _chart(curve, words, lines, looks, x_name, "team")


def _describe_stages(history: Curves) -> str:
    ends = np.flatnonzero(np.diff(history["stage"]) > 0)
    moves = [f"stage {history['stage'][at + 1]:.0f} began at {history['env_steps'][at]:,.0f} steps" for at in ends]
    game = "The other sections play the game of its newest checkpoint's stage, or the first of that stage's mixture."
    return f"The first run has stages{''.join(f'; {move}' for move in moves)}. {game}"


def _has_league(source: Source) -> bool:
    return bool(source.settings.get("league"))


def _explanation(teams: int, has_league: bool, has_seeds: bool) -> Iterator[str]:
    """Which episodes the curves are of, as `episode_metrics` counts them, and how they are drawn."""
    if teams > 1:
        yield "Results are of training episodes in which each team that learns had its newest player."
        yield "Where all teams learn that is self-play, which shows who is ahead and not who has improved."
    if has_league:
        yield "The league's games against earlier players and exploiters are left out."
    yield "Curves are smoothed over about 3% of their length, with each update weighed by its episodes."
    if has_seeds:
        yield "A line is the mean over seeds, and its band reaches from the lowest to the highest."
        yield "It is thin where some seeds had stopped."
    else:
        yield "Any faint line behind a curve is the same, unsmoothed."


def _is_worth_showing(curve: str, histories: list[Curves], teams: list[str]) -> bool:
    """Results are left out where every episode is a draw, and so are curves that repeat another."""

    def logged(name: str) -> list[np.ndarray]:
        return [history[f"{team}/{name}"] for history in histories for team in teams if f"{team}/{name}" in history]

    if curve not in ("win_rate", "draw_rate", "score"):
        return True
    if not wins_tell(logged("score") or logged("win_rate")):
        return False
    if curve == "draw_rate":
        return any((rates > 0).any() for rates in logged("draw_rate"))
    return curve == "win_rate" or len(logged("score")) > len(logged("win_rate"))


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
    curve: str,
    words: tuple[str, str],
    bands: dict[str, Band],
    looks: list[dict],
    x_name: str,
    by: str,
    team: str = "",
    label: str = "",
) -> Chart:
    """`by` is what the keys of `bands` name. A chart of one `team` has its `label` in the files' names."""
    title, caption = words
    is_share = curve in _SHARES and all(0 <= band.low.min() <= band.high.max() < 1.001 for band in bands.values())
    x_label = "steps" if x_name == "env_steps" else "update"
    plot = functools.partial(plot_bands, bands, looks, f"{title}: {team}" if team else title, x_label, is_share)
    rows = [{by: name} | row for name, band in bands.items() for row in band.rows(x_name)]
    return chart(f"curve-{curve}-{label}".replace("_", "-").rstrip("-"), caption, plot, rows=rows)
