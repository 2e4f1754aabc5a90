"""Write a player for other programs: a team in ONNX, or a --preset paper checkpoint in the original's layout."""

import argparse

from fortattack.utils.errors import InputError
from fortattack_cli.evaluation import add_overwrite_flag, output_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PLAYER --out FILE [flags]"
    parser.add_argument("player", metavar="PLAYER", help="a checkpoint file, a run, RUN@N or zoo:NAME")
    parser.add_argument("--out", type=output_path, required=True, metavar="FILE", help="X.onnx or X.pt")
    parser.add_argument("--team", metavar="NAME", help="for .onnx: the team to write, if the player has several")
    parser.add_argument("--attackers", metavar="PLAYER", help="for .pt: take the attackers from here instead")
    add_overwrite_flag(parser)


def run(arguments: argparse.Namespace) -> None:
    is_onnx = arguments.out.suffix.lower() == ".onnx"
    if is_onnx and arguments.attackers:
        raise InputError("an ONNX file holds one team: drop --attackers, and name that team with --team")
    if arguments.team and not is_onnx:
        raise InputError("the original's layout holds both teams: drop --team, or end --out in .onnx")

    from master.runs.exporting import export, export_onnx

    if is_onnx:
        lines = export_onnx(arguments.player, arguments.out, arguments.team, overwrite=arguments.overwrite)
        print(f"Wrote {arguments.out}", *lines, sep="\n  ")
    else:
        export(arguments.player, arguments.out, arguments.attackers, overwrite=arguments.overwrite)
        print(f"Wrote {arguments.out}")
