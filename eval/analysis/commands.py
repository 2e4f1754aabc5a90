"""The commands that put an ensemble to use, ready to paste into a shell."""

import shlex
from collections.abc import Sequence

import msgspec

from eval.analysis.series import Series
from fortattack.game.arena import FortVenue
from fortattack.game.rules import ATTACKERS, GUARDS
from fortattack.game.sight import Sight


def ensemble_commands(series: Series, team: str, ensemble: Sequence[str]) -> list[str]:
    """Against `team`'s ensemble: a sweep of the other team, and its further training as in the paper.

    A team that was frozen has no checkpoints, so then there is no sweep, and training starts afresh.
    """
    rival = ATTACKERS if team == GUARDS else GUARDS
    role, against = rival.removesuffix("s"), [f"--{team}", *ensemble]
    train = ["train", f"--train-{rival}-only", *against, *_game_flags(series)]
    commands = [train]
    if rival in series.learned:
        sweep = ["sweep", series.name, *["--sweep-team", rival] * (rival != GUARDS), *against]
        if series.damaged:  # which would stop it
            sweep += [f"--{role}-ckpts", *map(str, series.updates)]
        start = [f"--pretrained-{role}", f"--{role}-load-dir", series.name, f"--{role}-ckpt", str(series.updates[-1])]
        commands = [[*sweep, "--out", f"{rival}-sweep.npy"], train + start]
    return [shlex.join(["fortattack", *command]) for command in commands]


def _game_flags(series: Series) -> list[str]:
    """A sweep takes these from the checkpoints, but a new run must be told."""
    venue, usual = series.venue, FortVenue()
    assert isinstance(venue, FortVenue)
    settings = {name: (getattr(venue, name), getattr(usual, name)) for name in ("num_guards", "num_attackers")}
    settings |= {name: (value, getattr(Sight(), name)) for name, value in msgspec.structs.asdict(venue.sight).items()}
    flags = {"--" + name.replace("_", "-"): value for name, (value, default) in settings.items() if value != default}
    return [word for flag, value in flags.items() for word in ([flag] if value is True else [flag, str(value)])]
