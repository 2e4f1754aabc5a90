"""Draw episodes as a page to explore, a GIF, an MP4, PNGs or a filmstrip, with whom an agent attends to."""

import argparse
from pathlib import Path
from typing import Any

from fortattack.utils.errors import InputError
from fortattack.utils.outputs import fresh_path
from fortattack_cli.console import note
from fortattack_cli.evaluation import (
    add_evaluation_flags,
    add_overwrite_flag,
    evaluating,
    evaluation_settings,
    output_path,
)
from fortattack_cli.flags import count
from master.config.games import FORTATTACK, family_of

_EPISODES = 1
_SUFFIXES = {"gif": ".gif", "mp4": ".mp4", "png": "", "html": ".html", "pdf": ".pdf", "svg": ".svg"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_evaluation_flags(parser, _EPISODES)
    add = parser.add_argument_group("choosing episodes").add_argument
    add("--pick", choices=("wins", "losses"), help="show only episodes that a team wins, or loses")
    add("--pick-team", metavar="TEAM", help="whose wins or losses (default: the game's first, such as guards)")
    add("--pick-among", type=count(1), metavar="N", help="the most to search (default: 2000; PettingZoo games: 200)")
    results = parser.add_argument_group("results")
    add = results.add_argument
    add("--out", type=output_path, metavar="X", help="X.html, X.gif, X.mp4, a folder, or a filmstrip: X.pdf, X.svg")
    add("--steps", type=count(0), nargs="+", default=[], metavar="N", help="a filmstrip's frames (default: four)")
    add("--agent", type=count(0), metavar="N", help="whose attention to show, counting team by team from 0")
    add("--save-attention", type=output_path, metavar="FILE", help="save every agent's raw weights to FILE.npz")
    add("--out-file", type=output_path, metavar="FILE", help="save FortAttack's states to FILE.npy")
    add("--render", action="store_true", help="watch in a window, in place of a fresh file")
    add("--record", "--record-video", action="store_true", help="write a fresh file even with --render")
    add("--video-format", choices=_SUFFIXES, help="the format of a fresh file (default: gif)")
    add_overwrite_flag(results)


def run(arguments: argparse.Namespace) -> None:
    given, out, video_format = evaluation_settings(arguments), arguments.out, arguments.video_format
    if out and video_format and out.suffix.lower() != _SUFFIXES[video_format]:
        raise InputError(f"--video-format {video_format} contradicts --out {out}: drop one")
    if not arguments.pick and (arguments.pick_team or arguments.pick_among):
        raise InputError(f"--pick-{'team' if arguments.pick_team else 'among'} needs --pick: add --pick wins or losses")
    with evaluating(given) as cluster:
        if cluster.leads:
            _render(arguments, given)


def _render(arguments: argparse.Namespace, given: dict[str, Any]) -> None:
    from eval.picking import Pick
    from eval.rendering import render
    from fortattack.utils.window import open_window
    from fortattack_cli.players import match_options

    options = match_options(given)
    weights_only = arguments.save_attention and family_of(given) is not FORTATTACK  # any other game may not draw
    window = open_window() if arguments.render else None
    try:
        result = render(
            out=_media_path(arguments, wanted=not window if arguments.render else not weights_only),
            episodes=given.get("num_eval_episodes", _EPISODES),
            pick=arguments.pick and Pick(arguments.pick, arguments.pick_team or "", arguments.pick_among),
            agent=arguments.agent,
            steps=arguments.steps,
            states_file=arguments.out_file,
            attention_file=arguments.save_attention,
            window=window,
            overwrite=arguments.overwrite,
            **options,
        )
    finally:
        if window:
            window.close()
    if arguments.render and not window:
        note(f"There is no display for --render, so the frames are only in {result.files[0]}")
    endings = [f"{' against '.join(replay.players.values())}: {replay.ending}" for replay in result.replays]
    print("\n".join([*result.notes, *endings, *(f"Wrote {file}" for file in result.files)]))


def _media_path(arguments: argparse.Namespace, wanted: bool) -> Path | None:
    if arguments.out or not (wanted or arguments.record or arguments.video_format):
        return arguments.out
    return fresh_path("replay", _SUFFIXES[arguments.video_format or "gif"])
