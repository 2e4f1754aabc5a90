"""Fit a policy to recorded episodes, as a player or as a start for training."""

import argparse
import json
import time
from typing import TYPE_CHECKING, Any

from fortattack.utils.settings import declared
from fortattack_cli.console import note
from fortattack_cli.evaluation import add_overwrite_flag
from fortattack_cli.flags import add_setting, flag, given_settings, parser_of
from master.cloning.settings import OF_THE_NETWORK, CloneSettings
from master.config.config import SETTINGS

if TYPE_CHECKING:
    from master.cloning.clones import Clone

_SECONDS_BETWEEN_LINES = 10
_SCORES = {
    "accuracy": ("accuracy", ".1%"),
    "error": ("error", ".3f"),
    "log_likelihood": ("log-likelihood", ".3f"),
}
_ONLY_HERE = [setting for setting in declared(CloneSettings) if setting.name not in SETTINGS]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE... [flags]"
    parser.add_argument("files", nargs="+", metavar="FILE", help="demonstrations from fortattack record")
    parser.add_argument("--team", default="", metavar="NAME", help="the team to clone, if the game has several")
    add_setting(parser, SETTINGS["save_dir"])
    add_overwrite_flag(parser)
    parser.add_argument("--json", action="store_true", help="print JSON in place of the text")
    fitting = parser.add_argument_group("fitting")
    for setting in declared(CloneSettings):
        about = f"{setting.meta.description}" + (f" (default: {setting.default})" if setting.default else "")
        if setting in _ONLY_HERE:
            placeholder = "N" if setting.kind is int else "X"
            fitting.add_argument(flag(setting.name), type=parser_of(setting), metavar=placeholder, help=about)
        else:
            add_setting(fitting, setting, about)
    network = parser.add_argument_group("network")
    for setting in OF_THE_NETWORK:
        add_setting(network, setting, "give agents memory" if setting.name == "recurrent" else None)


def run(arguments: argparse.Namespace) -> None:
    settings = given_settings(arguments)
    settings |= {own.name: value for own in _ONLY_HERE if (value := getattr(arguments, own.name)) is not None}
    from master.cloning.clones import clone
    from master.runs.folder import Run

    save_dir = settings.pop("save_dir", "")
    Run.for_result(save_dir, "clone", arguments.overwrite)
    result = clone(arguments.files, arguments.team, progress=_Progress(), **settings)
    folder = result.save(save_dir, arguments.overwrite)
    print(json.dumps(result.as_dict() | {"run": str(folder.path)}) if arguments.json else _as_text(result))
    note(f"The clone is in {folder.path}")


class _Progress:
    def __init__(self) -> None:
        self._next_line = 0.0

    def __call__(self, metrics: dict[str, Any]) -> None:
        if time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            scores = ", ".join(f"{label} {value}" for label, value in _shown(metrics["held_out"]).items())
            note(f"{metrics['progress']:4.0%}  epoch {metrics['epochs']:.0f}  held out: {scores}")


def _shown(scores: dict[str, float | None]) -> dict[str, str]:
    return {label: format(scores[name], style) for name, (label, style) in _SCORES.items() if scores[name] is not None}


def _as_text(result: "Clone") -> str:
    figures, episodes = result.as_dict(), result.episodes
    own, baseline = _shown(figures["held_out"]), _shown(figures["baseline"])
    explained = result.held_out.explained_variance
    return "\n".join(
        [
            f"Fitted team {result.team} to {episodes['fitted']:,} episodes: "
            f"{round(figures['epochs'], 1):g} epochs in {figures['seconds']:.0f} s.",
            f"On {episodes['held_out']:,} held out".ljust(24) + f"{'clone':>8}{'majority action':>18}",
            *(f"{label:<24}{own[label]:>8}{baseline[label]:>18}" for label in own),
            *([] if explained is None else [f"The critic explains {explained:.0%} of the variance in their returns."]),
        ]
    )
