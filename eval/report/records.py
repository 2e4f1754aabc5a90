"""The sections that show a run's own files: a saved sweep, and the settings. They import no game."""

import functools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from eval.analysis.timeline.series import Series
from eval.plots.charts import plot_sweep
from eval.report.blocks import Block, Chart, Problem, Table, Text, chart
from eval.scoring.markup import as_csv
from eval.sources import Source
from fortattack.game.rules import ATTACKERS, GUARDS, NAME
from fortattack.utils.errors import InputError
from master.config.config import Config
from master.runs.checkpoint import Checkpoint
from master.runs.folder import SWEEP_FILE, portable


def saved_sweep(source: Source, series: Series | None) -> Iterator[Block]:
    """The array records neither its opponents nor its team, so each team that may have been swept is shown."""
    file = source.run.path / SWEEP_FILE
    try:
        data = np.load(file, allow_pickle=False).astype(float)
    except (AttributeError, EOFError, TypeError, ValueError):
        raise InputError(f"{file} is damaged, or no array of numbers") from None
    if data.ndim != 3 or not data.size or data.shape[2] < 3:
        raise InputError(f"{file} has shape {data.shape}, not (checkpoints, episodes, 1 + agents)")
    listed = source.settings.get("attacker_ckpts")
    is_known = source.is_original and isinstance(listed, list) and listed and data.shape[1] % len(listed) == 0
    opponents = [str(each) for each in listed or ()] if is_known else ["all"]
    teams, sizes = _swept(source, series, data.shape[2] - 1)
    guess = "are named after params.json" if is_known else "are pooled"
    caption = f"From the {SWEEP_FILE} of {source.name}. It does not record who played, so the opponents {guess}."
    if len(teams) > 1:
        caption += " The checkpoints are of whichever team was swept, and every chart is of the same games."
    for index, team in enumerate(teams):
        name = f"sweep-{index}-{portable(team)}" if index else "sweep"
        yield _sweep_chart(name, caption, data, opponents, team, sizes)


def _sweep_chart(
    name: str, caption: str, data: np.ndarray, opponents: list[str], team: str, sizes: dict[str, int]
) -> Chart:
    """`data` is [checkpoints, opponents × episodes, 1 + agents]."""
    first, rivals = sum(list(sizes.values())[: list(sizes).index(team)]), [each for each in sizes if each != team]
    plot = functools.partial(plot_sweep, data, opponents, sizes[team], first=first, teams=[team, *rivals])
    returns = data[..., 1 + first : 1 + first + sizes[team]].reshape(len(data), len(opponents), -1).mean(axis=2)
    against, earned = (ATTACKERS, "guard_return") if team == GUARDS else ("opponents", f"{team}_return")
    rows = [
        {"checkpoint": data[row, 0, 0], against: opponents[column], earned: mean}
        for (row, column), mean in np.ndenumerate(returns)
    ]
    return chart(name, caption, plot, rows=rows)


def _swept(source: Source, series: Series | None, agents: int) -> tuple[list[str], dict[str, int]]:
    """The teams that may have been swept, and each team's size in a sweep of so many `agents`."""
    if series and series.learned and sum(series.sizes.values()) == agents:
        return series.learned[:1] if source.is_original else series.learned, series.sizes  # the original sweeps guards
    if source.game != NAME:
        raise InputError(f"the {SWEEP_FILE} of {source.name} has {agents} agents, and their teams are unknown")
    guards = source.settings.get("num_guards", (agents + 1) // 2)
    return [GUARDS], {GUARDS: guards, ATTACKERS: agents - guards}


def settings(sources: Sequence[Source]) -> Iterator[Block]:
    for source in sources:
        if source.problem or not source.settings:
            yield Problem(source.problem or f"{source.run.path} has no params.json, so its settings are unknown")
    if not (known := [source for source in sources if source.settings]):
        return
    if any(source.is_original for source in known):
        yield Text(
            "The original's params.json misleads: num_agents had no effect, several other flags were never read, and "
            "its folders are those of the machine that trained. Team sizes here come from the checkpoints."
        )
    names = list(dict.fromkeys(str(name) for source in known for name in source.settings))
    values = {name: [_shown(s.settings[name]) if name in s.settings else "" for s in known] for name in names}
    # Another game's defaults are derived from playing it, so there the settings that were given stand out instead.
    usual, given = (Config.of().flat(), set()) if known[0].game == NAME else ({}, _given(known[0]))
    defaults = {name: _shown(usual[name]) if name in usual else "" for name in names}

    def table(chosen: list[str], **more: Any) -> Table:
        alike = all(len(set(values[name])) == 1 for name in chosen)
        header = ["value"] if alike else [source.name for source in known]
        rows = [[name, *values[name][: len(header)], *([defaults[name]] if usual else [])] for name in chosen]
        return Table(["setting", *header, *(["in a default run"] if usual else [])], rows, **more)

    differing = [name for name in names if len(set(values[name])) > 1]
    shared = [name for name in names if name not in differing]
    unusual = [name for name in shared if name in given or defaults[name] not in ("", values[name][0])]
    yield from (table(chosen) for chosen in (differing, unusual) if chosen)
    rows = [
        {"run": s.name, "setting": str(name), "value": value if isinstance(value, int | float) else _shown(value)}
        for s in known
        for name, value in s.settings.items()
    ]
    rest = [name for name in shared if name not in unusual]
    yield table(rest, folded=f"{len(rest)} other settings", files={"settings.csv": as_csv(rows)})


def _given(source: Source) -> set[str]:
    """The settings that the user chose, if the newest checkpoint says."""
    try:
        return {str(name).partition(".")[0] for name in Checkpoint.load(source.run.checkpoint()).training["given"]}
    except (InputError, KeyError, TypeError):
        return set()


def _shown(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False, default=str)
