"""Notes on settings that are allowed, but may not do what was meant."""

from collections.abc import Collection

from fortattack.utils.settings import declared, names_of
from fortattack.utils.sources import is_plugin
from master.config.config import Config, reads
from master.config.defaults import GameFacts, Values, fill_defaults
from master.config.recipe import derive_defaults
from master.config.settings import LeagueSettings, LearnerSettings
from master.config.team_flags import TeamFlags, spelled


def start_notes(typed: Values, config: Config, fresh: Collection[str]) -> list[str]:
    """`typed` are the user's settings, with their team flags. The `fresh` teams start from no checkpoint."""
    notes = []
    for team in fresh:
        flags = TeamFlags.of(typed, team)
        if flags.run or flags.ckpts:
            pool = f", and --{team} RUN@N would put one in their pool" if config.league.league else ""
            notes.append(
                f"The {team} start fresh. {spelled(team, 'pretrained')} would start them from a checkpoint{pool}."
            )
    asked_for = "network" in typed or config.run.preset == "paper" or config.run.continue_training
    if config.network.network == "published" and not asked_for:
        notes.append("The start is a published network, so the learner's defaults are the paper's.")
    return notes


def sample_notes(config: Config, given: Values) -> list[str]:
    """What the run has derived from its sample of the game, less what the user gave and what nothing reads."""
    notes, flat = [], config.flat()
    for row in derive_defaults(given, config.facts):
        used = [name for name, value in row.values.items() if name not in given and flat[name] == value]
        used = [name for name in used if name not in names_of(LearnerSettings) or reads(config.learner.algo, name)]
        flags = [f"--{name.replace('_', '-')}" + ("" if flat[name] is True else f" {flat[name]}") for name in used]
        if row.batch > 1 and "num_games" not in given:
            notes.append(f"As {row.when}, the batch is {row.batch} times as large: --num-games {flat['num_games']}.")
        if flags:
            notes.append(f"In random play {row.when}, so {' '.join(flags)}.")
    return notes


def schedule_notes(config: Config, updates: int, learners: int) -> list[str]:
    """A league's intervals count updates, of which a larger batch or more ranks leave fewer in a budget of steps."""
    league = config.league
    due = {"snapshot": league.snapshot_interval} if league.league else {}
    if due and league.exploiter_share and learners > 1:
        due["exploiter"] = league.exploiter_interval
    if not (late := [name for name, interval in due.items() if updates < interval]):
        return []
    flags = " and ".join(f"--{name}-interval is {due[name]:,}" for name in late)
    cause = f"the run has {updates:,} updates, and {flags}"
    return [f"No {' or '.join(late)} will join a pool, as {cause}. Raise --num-frames, or lower the interval."]


def idle_notes(config: Config, given: Values, learning: list[str]) -> list[str]:
    """Settings of the whole run that nothing reads. They are not refused, so that one file serves several runs."""
    algorithms = sorted({config.for_team(team).learner.algo for team in learning})
    unread = [s.name for s in declared(LearnerSettings) if not any(reads(algo, s.name) for algo in algorithms)]
    notes = _no_effect(f"with {' and '.join(algorithms)}", unread, given, config)
    if not config.league.league:  # a matchmaker of the user's own draws players without one
        unread = [s.name for s in declared(LeagueSettings) if not is_plugin(given.get(s.name))]
        notes += _no_effect("without --league", unread, given, config)
    elif len(learning) < 2:
        notes += _no_effect("with one team learning", ["exploiters"], given, config)
    elif not config.league.exploiter_share:
        notes += _no_effect("with --exploiter-share 0", ["exploiters"], given, config)
    return notes


def _no_effect(when: str, names: list[str], given: Values, config: Config) -> list[str]:
    """A params.json gives every setting, so those at their defaults are passed over."""
    usual = fill_defaults({name: value for name, value in given.items() if name not in names}, GameFacts(config.kind))
    flags = ["--" + name.replace("_", "-") for name in names if name in given and given[name] != usual[name]]
    return [f"Of no effect {when}: {', '.join(flags)}."] if flags else []
