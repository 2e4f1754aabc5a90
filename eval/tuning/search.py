"""A search from its config to its best.toml, and the check of that on fresh seeds."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w
from optuna.trial import FrozenTrial, Trial

from eval.comparisons import compare
from eval.comparisons.results import Comparison
from eval.tuning.objective import STAGES, Judge, Objective
from eval.tuning.ranges import distributions, ends_of, in_words, values_of
from eval.tuning.trials import JOURNAL, Trials, pruner_of
from fortattack.utils.errors import InputError
from fortattack.utils.files import atomic_write
from master.callbacks.signals import StopOnSignal
from master.cluster import using_threads
from master.config.config import Config
from master.config.files import assigned, plain
from master.config.notes import idle_notes
from master.runs.folder import Run, as_typed
from master.runs.grids import Grid, essence
from master.training import Training

BEST = "best.toml"
_CHECK_EPISODES = 5  # times a trial's


@dataclass(frozen=True)
class Plan:
    """Plain values, so that another process can be given them."""

    folder: Path
    settings: dict[str, Any]
    ranges: dict[str, Any]  # the table [tune]
    trials: int  # in the whole study
    team: str | None
    against: Sequence[str]


class Search:
    """Making one refuses bad input, and then opens the study or begins it."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self._settings, folder = plan, plan.settings, Run(plan.folder)
        self._ranges = distributions(plan.ranges, plan.settings)
        folder.check_writable()
        if not (folder.is_vacant or (plan.folder / ".locks").exists() or (plan.folder / JOURNAL).exists()):
            raise InputError(f"{plan.folder} exists, and holds no study: choose another --save-dir")
        training = Training(**plan.settings | {"test": True})
        self.objective, self._seed = Objective.of(training, plan.team, plan.against), training.config.run.seed
        self.notes = [*training.notes, *self._idle_notes(list(training.paths))]
        self.notes.append(f"Searching {'; '.join(in_words(*entry) for entry in self._ranges.items())}.")
        if not (plan.folder / JOURNAL).exists():
            self._check_ends()
        record = essence(plan.settings) | {"seed": self._seed, "tune": plan.ranges, "against": self.objective.opponents}
        self.trials = Trials(plan.folder, record, self._seed)

    def work(self, say: Callable[[str], None], threads: int) -> int:
        """Run trials until the study has enough. It returns an exit status, which is 0 unless a signal stopped it."""
        while True:
            with self.trials.next(self._ranges, self.plan.trials) as trial, using_threads(threads):
                if not trial:
                    return 0
                if status := self._run(trial, say, threads):
                    trial.set_user_attr("interrupted", True)
                    return status
            with self.trials.lock("study"):
                self.write_best()

    def write_best(self) -> FrozenTrial | None:
        if best := self.trials.best:
            with atomic_write(self.plan.folder / BEST) as draft:
                try:
                    text = tomli_w.dumps(essence(self.settings_of(best)))
                except TypeError as error:  # a null among a game's arguments
                    raise InputError(f"the best settings cannot be written as TOML: {error}") from None
                draft.write_text(f"# The best of its study: {self.summary(best)}\n{text}", encoding="utf-8")
        return best

    def settings_of(self, trial: Trial | FrozenTrial) -> dict[str, Any]:
        return assigned(self._settings, values_of(trial.params))

    def summary(self, trial: FrozenTrial) -> str:
        style, measure = ".4g" if self.objective.measure == "return" else ".1%", self.objective.measure
        values = {name: f"{v:.4g}" if isinstance(v, float) else plain(v) for name, v in values_of(trial.params).items()}
        if trial.value is None:
            outcome = f"failed: {trial.user_attrs.get('error')}"
        else:
            pruned = f", and was pruned at {(trial.last_step or 0) / STAGES:.0%}" * (trial.state.name == "PRUNED")
            outcome = f"has a {measure.replace('_', ' ')} of {trial.value:{style}}{pruned}"
        return " ".join(f"trial {trial.number} ({', '.join(map('='.join, values.items()))}) {outcome}".split())

    def check_grid(self, best: FrozenTrial, seeds: int) -> Grid:
        """The winner beside the settings as they were, on seeds that no trial had."""
        variants = {f"trial{best.number}": self.settings_of(best), "untuned": self._settings}
        return Grid(Run(self.plan.folder / "check"), variants, range(self._seed + 1, self._seed + 1 + seeds))

    def checked(self, best: FrozenTrial) -> list[Comparison]:
        """The runs of the `check_grid` against the trials' opponents, in episodes that no trial played."""
        groups = [self.plan.folder / "check" / name for name in (f"trial{best.number}", "untuned")]
        episodes = _CHECK_EPISODES * self.objective.episodes
        return [
            compare(groups, self.plan.against, episodes, team=panel.team, **panel.options | {"seed": self._seed + 1})
            for panel in self.objective.panels
        ]

    def _run(self, trial: Trial, say: Callable[[str], None], threads: int) -> int:
        judge, stopper = Judge(self.objective, pruner_of(trial)), StopOnSignal()
        own = {"save_dir": as_typed(self.plan.folder / "trials" / f"trial{trial.number}"), "threads": threads}
        try:
            with closing(Training(**self.settings_of(trial) | own)) as training:
                training.run([stopper, judge], progress=False)
        except Exception as error:  # some settings diverge, or do not go together, and the search must go on
            if stopper.exit_status:
                return stopper.exit_status
            if isinstance(error, OSError):  # a full disk is no fault of these settings
                trial.set_user_attr("interrupted", True)
                raise
            ended = self.trials.end(trial, error=f"{error}".strip().partition("\n")[0] or repr(error))
        else:
            if stopper.exit_status:
                return stopper.exit_status
            ended = self.trials.end(trial, judge.score, is_pruned=judge.stage < STAGES)
        say(self.summary(ended))
        return 0

    def _check_ends(self) -> None:
        """Only the open game shows whether it has such a team or argument. One bad value only fails trials."""
        for name in (name for name in self._ranges if "." in name or name.endswith("_args")):
            for value in ends_of(self._ranges[name]):
                try:
                    Training(**assigned(self._settings, {name: value}) | {"test": True}).close()
                    break
                except Exception as error:
                    cause = f"{error}".strip().rpartition("\n")[2] or repr(error)
            else:
                raise InputError(f"{name} in [tune]: {cause}")

    def _idle_notes(self, learning: list[str]) -> list[str]:
        """On settings that are searched, and that nothing reads."""
        if self._ranges.keys() & {"algo", "league"}:
            return []
        searched = dict.fromkeys(self._ranges, ...)  # which is no setting's default
        return idle_notes(Config.of(**self._settings), searched, learning)
