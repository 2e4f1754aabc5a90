"""Play every guard checkpoint of a run against an ensemble of attackers, and save the returns with a plot."""

import argparse

from fortattack.rules import ATTACKERS
from fortattack_cli.console import episode_bar
from fortattack_cli.evaluation import add_evaluation_flags, evaluating, game_options, output_path, refuse_render_flags
from fortattack_cli.flags import given_settings

_EPISODES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [RUN] [flags]"
    parser.add_argument("swept_run", nargs="?", metavar="RUN", help="the guards' run")
    add_evaluation_flags(
        parser,
        _EPISODES,
        guards=None,
        attackers="each a checkpoint file, a run, RUN@N, bot:NAME or zoo:NAME (default: those the run trained against)",
        load_dir="the same as RUN",
        ckpt="sweep only this checkpoint",
        guard_load_dir="the same as RUN",
        guard_ckpts="sweep only these checkpoints",
    )
    refuse_render_flags(parser)
    add = parser.add_argument_group("results").add_argument
    add("--out", type=output_path, metavar="FILE.npy", help="the array (default: reward_data_ensemble.npy in the run)")
    add("--overwrite", action="store_true", help="replace an earlier array and plot")


def run(arguments: argparse.Namespace) -> None:
    given = given_settings(arguments)
    from eval.selection import named_players, swept_guards
    from eval.sweeps import sweep

    swept, checkpoints = swept_guards(given, arguments.swept_run)
    attackers = named_players(given | {"load_dir": swept}, ATTACKERS)
    options = game_options(given, _EPISODES) | {"out": arguments.out, "overwrite": arguments.overwrite}
    with evaluating(given) as cluster, episode_bar(cluster.leads) as progress:
        result = sweep(swept, attackers, checkpoints=checkpoints, progress=progress, **options)
    if cluster.leads:
        mean = result.guard_win.mean(axis=1)
        print(f"Attackers: {', '.join(result.attackers)}")
        for label, index in (("best", mean.argmax()), ("last", -1)):
            wins = f"{mean[index]:.1%} on average and {result.guard_win[index].min():.1%} at worst"
            print(f"The {label} checkpoint, {result.checkpoints[index]}, wins {wins}.")
        print(f"Wrote {result.array_file}\nWrote {result.plot_file}")
