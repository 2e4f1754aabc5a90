"""Draw an episode, with whom an agent attends to, as a GIF, an MP4 or a folder of PNGs."""

import argparse
from pathlib import Path

from fortattack.errors import InputError
from fortattack.rules import ATTACKERS, GUARDS, Outcome
from fortattack_cli.console import note
from fortattack_cli.evaluation import add_evaluation_flags, evaluating, game_options, output_path
from fortattack_cli.flags import count, given_settings

_EPISODES = 1
_SUFFIXES = {"gif": ".gif", "mp4": ".mp4", "png": ""}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_evaluation_flags(parser, _EPISODES)
    add = parser.add_argument_group("results").add_argument
    add("--out", type=output_path, metavar="X", help="X.gif, X.mp4, or a folder for PNGs (default: a fresh name)")
    add("--agent", type=count(0), metavar="N", help="whose attention to draw, guards first (default: longest-lived)")
    add("--save-attention", type=output_path, metavar="FILE", help="save every agent's raw weights to FILE.npz")
    add("--out-file", type=output_path, metavar="FILE", help="save the states to FILE.npy")
    add("--render", action="store_true", help="watch in a window, in place of a fresh file")
    add("--record", "--record-video", action="store_true", help="write a fresh file even with --render")
    add("--video-format", choices=_SUFFIXES, help="the format of a fresh file (default: gif)")


def run(arguments: argparse.Namespace) -> None:
    given, out, video_format = given_settings(arguments), arguments.out, arguments.video_format
    if out and video_format and out.suffix.lower() != _SUFFIXES[video_format]:
        raise InputError(f"--video-format {video_format} contradicts --out {out}: drop one")
    with evaluating(given) as cluster:
        if cluster.leads:
            _render(arguments, given)


def _render(arguments: argparse.Namespace, given: dict) -> None:
    from eval.recording import render
    from eval.selection import match_players
    from eval.window import open_window

    players = match_players(given)
    window = open_window() if arguments.render else None
    try:
        result = render(
            players[GUARDS],
            players[ATTACKERS],
            _media_path(arguments, watched=window is not None),
            agent=arguments.agent,
            states_file=arguments.out_file,
            attention_file=arguments.save_attention,
            window=window,
            **game_options(given, _EPISODES),
        )
    finally:
        if window:
            window.close()
    if arguments.render and not window:
        note(f"There is no display for --render, so the frames are only in {result.files[0]}")
    for replay in result.replays:
        outcome = Outcome(replay.outcome).name.lower().replace("_", " ")
        print(f"{replay.players[GUARDS]} against {replay.players[ATTACKERS]}: {outcome} at step {len(replay.actions)}")
    for file in result.files:
        print(f"Wrote {file}")


def _media_path(arguments: argparse.Namespace, watched: bool) -> Path | None:
    from eval.outputs import fresh_path

    if arguments.out or (watched and not arguments.record and not arguments.video_format):
        return arguments.out
    return fresh_path("replay", _SUFFIXES[arguments.video_format or "gif"])
