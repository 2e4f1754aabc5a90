"""A search from its config to its best.toml, and the check of that on fresh seeds."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import tomli_w
from optuna.trial import FrozenTrial, Trial

from eval.comparisons import compare
from eval.comparisons.results import Comparison
from eval.tuning.objective import STAGES, Judge, Objective
from eval.tuning.ranges import distributions, ends_of, in_words, values_of
from eval.tuning.trials import JOURNAL, Trials, pruner_of
from fortattack.utils.errors import InputError
from fortattack.utils.outputs import Outputs
from master.callbacks.signals import StopOnSignal
from master.cluster import using_threads
from master.config.config import Config
from master.config.files import assigned, plain
from master.config.notes import idle_notes
from master.players.files import plugin_digests
from master.runs.edits import check_unedited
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
    overwrite: bool = False  # a best.toml that the user has edited


class Search:
    """Making one refuses bad input, and then opens the study or begins it."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self._settings, folder = plan, plan.settings, Run(plan.folder)
        self._ranges = distributions(plan.ranges, plan.settings)
        folder.check_writable()
        if not (folder.is_vacant or (plan.folder / ".locks").exists() or (plan.folder / JOURNAL).exists()):
            raise InputError(f"{plan.folder} exists, and holds no study: choose another --save-dir")
        check_unedited(plan.folder, plugin_digests(plan.settings))
        training = Training(**plan.settings | {"test": True})
        self.objective, self._seed = Objective.of(training, plan.team, plan.against), training.config.run.seed
        self.on_gpu = training.device.type == "cuda"
        self.notes = [*training.notes, *self._idle_notes(list(training.paths))]
        self.notes.append(f"Searching {'; '.join(in_words(*entry) for entry in self._ranges.items())}.")
        if not (plan.folder / JOURNAL).exists():
            self._check_ends()
        record = essence(plan.settings) | {"seed": self._seed, "tune": plan.ranges, "against": self.objective.opponents}
        self.trials = Trials(plan.folder, record, self._seed)
        with self.trials.lock("study"):
            self._outputs().check(plan.folder / BEST)

    def work(self, say: Callable[[str], None], threads: int) -> int:
        """Run trials until the study has enough. It returns an exit status, which is 0 unless a signal stopped it."""
        while True:
            with self.trials.next(self._ranges, self.plan.trials) as trial, using_threads(threads):
                if not trial:
                    return 0
                if status := self._run(trial, say, threads):
                    trial.set_user_attr("interrupted", True)
                    return status
            self.write_best()

    def write_best(self) -> FrozenTrial | None:
        """Write the best trial's settings, or the untuned ones if those beat it in its check."""
        with self.trials.lock("study"):
            if not (best := self.trials.best):
                return None
            if self.lost_check(best):
                title, settings = f"The untuned settings. {self.verdict(best)}", self._settings
            else:
                title, settings = f"The best of its study: {self.summary(best)}", self.settings_of(best)
            try:
                text = _as_toml(settings)
            except TypeError as error:  # a null among a game's arguments
                raise InputError(f"the best settings cannot be written as TOML: {error}") from None
            self._outputs().write_text(self.plan.folder / BEST, f"# {title}\n{text}")
        return best

    def lost_check(self, trial: FrozenTrial) -> bool:
        scores = self.trials.check_of(trial)
        return scores is not None and scores[0] < scores[1]

    def verdict(self, trial: FrozenTrial) -> str:
        """A sentence on the check of a trial that has had one."""
        tuned, untuned = map(self.objective.in_words, self.trials.check_of(trial) or ())
        measure = self.objective.measure
        return f"On fresh seeds, trial {trial.number} has a {measure} of {tuned}, and the untuned settings {untuned}."

    def settings_of(self, trial: Trial | FrozenTrial) -> dict[str, Any]:
        return assigned(self._settings, values_of(trial.params))

    def summary(self, trial: FrozenTrial) -> str:
        values = {name: f"{v:.4g}" if isinstance(v, float) else plain(v) for name, v in values_of(trial.params).items()}
        if trial.value is None:
            outcome = f"failed: {trial.user_attrs.get('error')}"
        else:
            outcome = f"has a {self.objective.measure} of {self.objective.in_words(trial.value)}"
            if trial.state.name == "PRUNED":
                outcome += f", and was pruned at {(trial.last_step or 0) / STAGES:.0%}"
        return " ".join(f"trial {trial.number} ({', '.join(map('='.join, values.items()))}) {outcome}".split())

    def check_grid(self, best: FrozenTrial, seeds: int) -> Grid:
        """The winner beside the settings as they were, on seeds that no trial had."""
        variants = {f"trial{best.number}": self.settings_of(best), "untuned": self._settings}
        return Grid(Run(self.plan.folder / "check"), variants, range(self._seed + 1, self._seed + 1 + seeds))

    def check(self, best: FrozenTrial) -> list[Comparison]:
        """Judge the runs of the `check_grid` in episodes that no trial played, and write the better settings."""
        groups = [self.plan.folder / "check" / name for name in (f"trial{best.number}", "untuned")]
        episodes, measure = _CHECK_EPISODES * self.objective.episodes, self.objective.measure
        results = []
        for panel in self.objective.panels:
            options = panel.options | {"seed": self._seed + 1}
            results.append(compare(groups, self.plan.against, episodes, team=panel.team, measure=measure, **options))
        tuned, untuned = (fmean(result.groups[index].scores.mean for result in results) for index in (0, 1))
        self.trials.record_check(best, tuned, untuned)
        self.write_best()
        return results

    def _outputs(self) -> Outputs:
        """A study may move between machines, so it knows its own best.toml by the settings in it."""
        file, is_own = self.plan.folder / BEST, False
        if file.is_file():
            text = file.read_text("utf-8", "replace").partition("\n")[2]
            for settings in (self._settings, *map(self.settings_of, self.trials.counted)):
                with suppress(TypeError):
                    is_own |= text == _as_toml(settings)
        return Outputs(overwrite=self.plan.overwrite or is_own)

    def _run(self, trial: Trial, say: Callable[[str], None], threads: int) -> int:
        judge, stopper = Judge(self.objective, pruner_of(trial)), StopOnSignal()
        own = {"save_dir": as_typed(self.plan.folder / "trials" / f"trial{trial.number}"), "threads": threads}
        try:
            check_unedited(self.plan.folder, plugin_digests(self.settings_of(trial)))
        except InputError:  # which is no fault of these settings, so they are tried again
            trial.set_user_attr("interrupted", True)
            raise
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


def _as_toml(settings: dict[str, Any]) -> str:
    return tomli_w.dumps(essence(settings))
