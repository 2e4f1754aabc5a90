"""From recordings and settings to a clone, its scores and its run folder."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from fortattack.utils.errors import InputError, did_you_mean
from fortattack.utils.settings import declared
from master.cloning.examples import Examples, Steps
from master.cloning.fit import fit
from master.cloning.scores import Scores, guess_of, majority_guess, score
from master.cloning.settings import OF_THE_NETWORK, CloneSettings
from master.cloning.sources import Source, load_sources
from master.cluster import choose_device, using_threads
from master.config.config import Config
from master.config.trust import import_named
from master.players.architectures import architecture_for
from master.players.policy import NetworkPolicy
from master.runs.checkpoint import Checkpoint
from master.runs.folder import Run
from models.build import build_network


@dataclass(frozen=True)
class Clone:
    team: str
    policy: NetworkPolicy
    held_out: Scores
    baseline: Scores  # of the majority action, on the same episodes
    episodes: dict[str, int]  # "fitted" and "held_out"
    history: list[dict[str, Any]]  # an entry for each epoch
    game_and_network: dict[str, Any]  # settings by name
    settings: CloneSettings

    def as_dict(self) -> dict[str, Any]:
        spent = {name: self.history[-1][name] for name in ("epochs", "seconds")}
        scores = {"held_out": asdict(self.held_out), "baseline": asdict(self.baseline)}
        return {"team": self.team, "episodes": self.episodes, **spent, **scores}

    def save(self, save_dir: str | Path = "", overwrite: bool = False) -> Run:
        """Make a new run, which is a PLAYER. With no name, it is named by the date."""
        run = Run.create_for_result(str(save_dir), "clone", overwrite, label=f"clone-{self.team}")
        Checkpoint({self.team: self.policy.state_dict()}, self.game_and_network).save(
            run.path / "ep0.pt", replace=overwrite
        )
        settings = self.game_and_network | msgspec.structs.asdict(self.settings)
        run.write("clone.json", self.as_dict() | {"settings": settings, "history": self.history})
        return run


def clone(
    demonstrations: Source | Sequence[Source],
    team: str = "",
    *,
    progress: Callable[[dict[str, Any]], None] | None = None,
    **settings: Any,
) -> Clone:
    """Fit a fresh network to what `team` did. `settings` are the network's and `CloneSettings`. It writes nothing."""
    own, network = _split(settings)
    import_named(network)
    device = choose_device(own.device)
    recordings, team, game = load_sources(demonstrations, team)
    config, space = Config.of(**game, **network), recordings[0].spaces[team]
    if config.network.critic == "state" and space.kinds and "state" not in recordings[0].teams[team].seen:
        raise InputError("--critic state needs the game's global state, which was not recorded: record with --state")
    architecture = architecture_for(config.network, recordings[0], team)
    steps, (draw, order) = Steps.of(recordings, team, own.gamma), np.random.default_rng(own.seed).spawn(2)
    episodes = _set_aside(steps, own.held_out_share, draw)

    with using_threads(own.threads):
        policy = NetworkPolicy(build_network(architecture, own.seed), device)
        policy.adapt(space)
        fitted, held_out = (Examples(steps, part, policy, own.sequence_length) for part in episodes.values())
        history = []
        for metrics in fit(policy, fitted, own, order):
            held_out.recall()
            scores = score(guess_of(policy), held_out, space.actions)
            history.append(metrics | {"held_out": asdict(scores)})
            if progress:
                progress(history[-1])
        baseline = score(majority_guess(fitted, space.actions), held_out, space.actions)
    counts = {name: len(part) for name, part in episodes.items()}
    return Clone(team, policy, scores, baseline, counts, history, game | network, own)


def _split(settings: dict[str, Any]) -> tuple[CloneSettings, dict[str, Any]]:
    """Those of cloning, and those that were given for the network."""
    own, network = ({setting.name: setting for setting in group} for group in (declared(CloneSettings), OF_THE_NETWORK))
    if unknown := settings.keys() - own.keys() - network.keys():
        raise InputError(f"cloning has no setting {min(unknown)}{did_you_mean(min(unknown), own | network)}")
    chosen = CloneSettings(**{name: value for name, value in settings.items() if name in own})
    if chosen.time_limit and "epochs" in settings:
        raise InputError("--epochs and --time-limit contradict each other: drop one")
    return chosen, {name: network[name].parse(value) for name, value in settings.items() if name in network}


def _set_aside(steps: Steps, share: float, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Whole episodes, as the steps of one are much alike. Those in which the team never moved are left out."""
    played = np.logical_or.reduceat(steps.arrays["weight"].any(axis=1), steps.lengths.cumsum() - steps.lengths)
    episodes = rng.permutation(np.flatnonzero(played))
    if len(episodes) < 2:
        raise InputError("cloning needs two episodes or more, as some are held out: record more")
    held_out = min(max(round(share * len(episodes)), 1), len(episodes) - 1)
    return {"fitted": np.sort(episodes[held_out:]), "held_out": np.sort(episodes[:held_out])}
