"""Write a --preset paper checkpoint in the original's layout, which other research code reads."""

import argparse

from fortattack_cli.evaluation import output_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PLAYER --out FILE.pt [flags]"
    parser.add_argument("player", metavar="PLAYER", help="a checkpoint file, a run or RUN@N")
    parser.add_argument("--out", type=output_path, required=True, metavar="FILE.pt", help="a new file")
    parser.add_argument("--attackers", metavar="PLAYER", help="take the attackers from here instead")


def run(arguments: argparse.Namespace) -> None:
    from eval.outputs import check_outputs
    from master.runs.exporting import export

    check_outputs(arguments.out.parent / ".draft")  # for the folder: other results may not be named .pt
    print(f"Wrote {export(arguments.player, arguments.out, arguments.attackers)}")
