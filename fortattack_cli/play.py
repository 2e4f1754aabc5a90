"""Play one agent yourself, in a browser, beside and against any players.

Name yourself as the PLAYER human: --attackers human, --team blue human RUN, or --guard-slots 2=human. By default you
have the first slot of the first team.
"""

import argparse
import functools
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fortattack.utils.errors import InputError
from fortattack.utils.outputs import Outputs
from fortattack_cli.console import note
from fortattack_cli.evaluation import (
    add_evaluation_flags,
    add_overwrite_flag,
    evaluating,
    evaluation_settings,
    output_path,
)
from fortattack_cli.flags import count
from master.config.team_flags import FLAGS

_GAMES = 1000
_REPLAY, _RECORDING = ".html", ".npz"
_LAST_PORT = 65_535


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_evaluation_flags(parser, _GAMES)
    add = parser.add_argument_group("the page").add_argument
    add("--port", type=count(0), default=0, metavar="N", help="the port on 127.0.0.1 (default: any that is free)")
    add("--no-browser", action="store_true", help="only print the address")
    results = parser.add_argument_group("results")
    about = "save the finished games: as a replay in X.html, and as a recording for fortattack clone in X.npz"
    results.add_argument("--out", type=output_path, nargs="+", action="extend", default=[], metavar="X", help=about)
    add_overwrite_flag(results)


def run(arguments: argparse.Namespace) -> None:
    given = evaluation_settings(arguments)
    if arguments.port > _LAST_PORT:
        raise InputError(f"--port cannot be {arguments.port}: expected 0 to {_LAST_PORT}")
    for file in arguments.out:
        if file.suffix.lower() not in (_REPLAY, _RECORDING):
            raise InputError(f"cannot write {file}: end the name in .html for a replay, or in .npz for a recording")
    Outputs(overwrite=arguments.overwrite).check(*arguments.out)  # a person's games cannot be played again
    from eval.live.server import listen

    with evaluating(given) as cluster:
        if cluster.leads:
            with listen(arguments.port) as listener:
                _play(arguments, given, listener)


def _play(arguments: argparse.Namespace, given: dict[str, Any], listener: socket.socket) -> None:
    from eval.live.seating import open_table
    from eval.live.server import serve
    from eval.live.session import Session
    from eval.page import live_page, standalone
    from eval.recording import paying
    from fortattack_cli.players import match_options
    from master.cloning.demonstration_files import save_demonstrations

    given, team, slot = _without_human(given)
    suffixes, replays = {file.suffix.lower() for file in arguments.out}, []

    def on_end(replay: Any) -> None:
        note(f"{' against '.join(replay.players.values())}: {replay.ending}")
        if _REPLAY in suffixes:
            replays.append(replay)

    def save(file: Path) -> None:
        if file.suffix.lower() == _RECORDING:
            save_demonstrations(recording(), file, arguments.overwrite)
        else:
            page = standalone(replays, agents=[table.agent] * len(replays), notes=conditions, title=file.stem)
            Outputs(overwrite=arguments.overwrite).write_text(file, page)
        print(f"Wrote {file}")

    with open_table(team, slot, adapt=paying, **match_options(given)) as table:
        games, conditions = (
            given.get("num_eval_episodes", _GAMES) * len(table.matchup.pairings),
            table.matchup.conditions,
        )
        session = Session(table, games, on_end, records=_RECORDING in suffixes)
        recording = functools.cache(session.recording)
        print("\n".join([table.matchup.headline, *conditions]))
        try:
            serve(session, live_page(conditions), listener, functools.partial(_invite, opens=not arguments.no_browser))
        finally:
            for file in arguments.out if session.played else ():
                save(file)
            results = ", ".join(f"{number} {result}" for result, number in session.results.items())
            print(f"Your games: {results}." if session.played else "No game was played to its end.")


def _invite(address: str, opens: bool) -> None:
    print(f"Play at {address}", flush=True)
    note("Close the tab, or press Ctrl-C, to end.")
    # With no display, `webbrowser` would start a text browser in this terminal.
    has_display = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if opens and has_display and sys.stderr.isatty():
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()  # some browsers block


def _without_human(given: Mapping[str, Any]) -> tuple[dict[str, Any], str, int]:
    """The settings with the PLAYER human taken out, and its team and slot. The team is empty if it was not named."""
    from master.cloning.demonstrations import HUMAN

    places: list[tuple[str, str]] = []

    def others(team: str, key: str, entries: Sequence[str]) -> tuple[str, ...]:
        kept = []
        for entry in entries:
            slot, _, player = entry.partition("=") if key == "slots" else ("0", "", entry)
            if player == HUMAN:
                places.append((team, slot))
            else:
                kept.append(entry)
        return tuple(kept)

    rest, tables = dict(given), {team: dict(table) for team, table in given.get("teams", {}).items()}
    for key in ("players", "slots"):
        for team, flags in FLAGS.items():
            if kept := others(team, key, rest.pop(flags[key], ())):
                rest[flags[key]] = kept
        for team, table in tables.items():
            if kept := others(team, key, table.pop(key, ())):
                table[key] = kept
    rest["teams"] = {team: table for team, table in tables.items() if table}
    if len(places) > 1:
        raise InputError(f"{HUMAN} is named {len(places)} times, but a person plays one agent: keep one")
    team, slot = places[0] if places else ("", "0")
    if not (slot.isascii() and slot.isdigit()):
        raise InputError(f"{slot}={HUMAN} names no single slot: give its number, as in 0={HUMAN}")
    return rest, team, int(slot)
