"""Write a player to hand on: one file with its card, a team in ONNX, or the original program's layout."""

import argparse

from fortattack.utils.errors import InputError
from fortattack_cli.evaluation import add_overwrite_flag, output_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PLAYER --out FILE [flags]"
    add = parser.add_argument
    add("player", metavar="PLAYER", help="a checkpoint file, a run, RUN@N or zoo:NAME, perhaps with ~TEMPERATURE")
    add("--out", type=output_path, required=True, metavar="FILE", help="X.pt or X.onnx")
    add("--team", metavar="NAME", help="the team to write (default: for .pt, all that learnt)")
    add("--attackers", metavar="PLAYER", help="for the original's layout: take the attackers from here instead")
    add_overwrite_flag(parser)


def run(arguments: argparse.Namespace) -> None:
    player, out, team, overwrite = arguments.player, arguments.out, arguments.team, arguments.overwrite
    is_onnx = out.suffix.lower() == ".onnx"
    if is_onnx and arguments.attackers:
        raise InputError("an ONNX file holds one team: drop --attackers, and name that team with --team")
    if team and arguments.attackers:
        raise InputError("--attackers is for the original's layout, which holds both teams: drop it, or --team")

    from master.runs.exporting import export, export_onnx, is_for_the_original
    from master.runs.handing_on import export_player

    if is_onnx:
        lines = export_onnx(player, out, team, overwrite=overwrite)
    elif arguments.attackers or (not team and is_for_the_original(player)):
        export(player, out, arguments.attackers, overwrite=overwrite)
        lines = []
    else:
        lines = export_player(player, out, team, overwrite=overwrite)
    print(f"Wrote {out}", *lines, sep="\n  ")
