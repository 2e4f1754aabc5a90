"""A study on disk, from which any number of processes take trials."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import optuna
from optuna.distributions import BaseDistribution
from optuna.storages.journal import JournalStorage
from optuna.trial import FrozenTrial, Trial, TrialState

from eval.tuning.journal import Journal
from fortattack.utils.errors import InputError
from master.runs.grids import changes_between

JOURNAL, NAME = "study.log", "tune"
_RANDOM_TRIALS, _UNPRUNED_TRIALS = 5, 3  # at the start


class Trials:
    """A process holds a lock on its trial, which the system lets go of if it dies. So a lost trial is known as such."""

    def __init__(self, folder: Path, record: dict[str, Any], seed: int) -> None:
        """`record` says what is searched. A study that was begun with another is refused."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._locks, self._seed = folder.absolute() / ".locks", seed
        self._locks.mkdir(parents=True, exist_ok=True)
        with self.lock("study"):
            self._study = optuna.create_study(
                storage=JournalStorage(Journal(folder / JOURNAL, self.lock("journal"))),
                pruner=optuna.pruners.MedianPruner(_UNPRUNED_TRIALS),
                study_name=NAME,
                direction="maximize",
                load_if_exists=True,
            )
            if "search" not in self._study.user_attrs:
                self._study.set_user_attr("search", record)
        if changed := changes_between(self._study.user_attrs["search"], record):
            cure = "put that back, or choose another --save-dir"
            raise InputError(f"the study in {folder} began with another {', '.join(changed)}: {cure}")

    def lock(self, name: object) -> filelock.BaseFileLock:
        return filelock.FileLock(self._locks / str(name))

    @property
    def counted(self) -> list[FrozenTrial]:
        """Those that have ended or are in progress, less any that was cut short and is tried again."""
        return [t for t in self._study.trials if t.state != TrialState.WAITING and "retried" not in t.user_attrs]

    @property
    def best(self) -> FrozenTrial | None:
        complete = [trial for trial in self.counted if trial.state == TrialState.COMPLETE]
        return max(complete, key=lambda trial: trial.values[0], default=None)

    def record_check(self, trial: FrozenTrial, tuned: float, untuned: float) -> None:
        self._study.set_user_attr(f"check {trial.number}", [tuned, untuned])

    def check_of(self, trial: FrozenTrial) -> list[float] | None:
        """The scores on fresh seeds of the trial's settings and of the untuned ones, if it has been checked."""
        return self._study.user_attrs.get(f"check {trial.number}")

    @contextmanager
    def next(self, ranges: Mapping[str, BaseDistribution], most: int) -> Iterator[Trial | None]:
        """A trial for this process to run and `end`, unless the study has `most` already."""
        with self.lock("study"):
            self._retry_lost()
            trial = None
            if len(self.counted) < most:
                # Seeded by the trial, so that a process which joins or resumes does not draw the first ones again.
                seed = (self._seed * 1_000_003 + len(self._study.trials)) % 2**32
                self._study.sampler = optuna.samplers.TPESampler(
                    n_startup_trials=_RANDOM_TRIALS, seed=seed, constant_liar=True
                )
                trial = self._study.ask(dict(ranges))
                (own := self.lock(trial.number)).acquire()
        try:
            yield trial
        finally:
            if trial:
                own.release()

    def end(self, trial: Trial, score: float = math.nan, is_pruned: bool = False, error: str = "") -> FrozenTrial:
        if not (error or math.isfinite(score)):
            error = "its score is not a number"
        if error:
            trial.set_user_attr("error", error)
        if error or is_pruned:
            return self._study.tell(trial, state=TrialState.FAIL if error else TrialState.PRUNED)
        return self._study.tell(trial, score)

    def _retry_lost(self) -> None:
        for trial in self._study.get_trials(states=[TrialState.RUNNING]):
            try:
                with self.lock(trial.number).acquire(timeout=0):
                    pass
            except filelock.Timeout:
                continue
            # A trial that takes its process down would otherwise be tried for ever.
            crashes = trial.user_attrs.get("crashes", 0) + ("interrupted" not in trial.user_attrs)
            reopened = Trial(self._study, trial._trial_id)
            if crashes < 2:
                reopened.set_user_attr("retried", True)
                self._study.enqueue_trial(trial.params, {"crashes": crashes})
            self.end(reopened, error="it was cut short" if crashes < 2 else "its process died twice")


def pruner_of(trial: Trial) -> Callable[[float, int], bool]:
    """Whether a score is below the median of the complete trials' at that stage."""

    def is_hopeless(score: float, stage: int) -> bool:
        trial.report(score, stage)
        return trial.should_prune()

    return is_hopeless
