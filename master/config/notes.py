"""Notes on settings that are allowed, but may not do what was meant."""

from typing import Any

from fortattack.utils.plugins import is_plugin
from fortattack.utils.settings import declared
from master.config.config import Config, reads, with_presets
from master.config.settings import LeagueSettings, LearnerSettings
from master.config.team_flags import TeamFlags, spelled


def start_notes(asked: Config, settled: Config, fresh: list[str]) -> list[str]:
    """Notes on how teams start. `settled` is `asked` with what their checkpoints imply, and `fresh` teams have none."""
    notes = []
    for team in fresh:
        flags = TeamFlags.of(asked.flat(), team)
        if flags.run or flags.ckpts:
            pool = f", and --{team} RUN@N would put one in their pool" if asked.league.league else ""
            notes.append(
                f"The {team} start fresh. {spelled(team, 'pretrained')} would start them from a checkpoint{pool}."
            )
    if settled.network.network == "published" and settled.learner != asked.learner:
        notes.append("The start is a published network, so the learner's defaults are the paper's.")
    return notes


def schedule_notes(config: Config, updates: int, learners: int) -> list[str]:
    """A league's intervals count updates, of which a larger batch or more ranks leave fewer in a budget of steps."""
    league = config.league
    due = {"snapshot": league.snapshot_interval} if league.league else {}
    if due and league.exploiter_share and learners > 1:
        due["exploiter"] = league.exploiter_interval
    if not (late := [name for name, interval in due.items() if updates < interval]):
        return []
    flags = " and ".join(f"--{name}-interval" for name in late)
    cure = f"lower {flags} or --num-games, or raise --num-frames"
    return [f"The budget's {updates:,} updates are too few for any {' or '.join(late)} to join a pool: {cure}."]


def idle_notes(config: Config, given: dict[str, Any], learning: list[str]) -> list[str]:
    """Settings of the whole run that nothing reads. They are not refused, so that one file serves several runs."""
    algorithms = {config.for_team(team).learner.algo for team in learning}
    idle = {
        f"with {' and '.join(sorted(algorithms))}": [
            setting
            for setting in declared(LearnerSettings)
            if not any(reads(algo, setting.name) for algo in algorithms)
        ],
        "without --league": []
        if config.league.league
        else [s for s in declared(LeagueSettings) if not is_plugin(given.get(s.name))],
    }
    notes = []
    for when, settings in idle.items():
        names = {setting.name for setting in settings}
        usual = with_presets({name: value for name, value in given.items() if name not in names})
        if chosen := [s.name for s in settings if s.name in given and given[s.name] != usual.get(s.name, s.default)]:
            notes.append(f"Of no effect {when}: {', '.join('--' + name.replace('_', '-') for name in chosen)}.")
    return notes
