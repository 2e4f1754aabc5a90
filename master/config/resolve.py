"""From what the user gave, what a run stored and what the game is, to the settings of a run. Nothing here reads a file.

`given` is always in proper names and types (`canonical`), and has tables in place of team flags (`flags_to_tables`).
"""

from dataclasses import dataclass

from msgspec.structs import asdict

from master.config.config import Config, has_own_learner, names_in, with_defaults
from master.config.defaults import GameFacts, Values, is_frozen, merge_tables
from master.config.settings import PER_TEAM, TeamSettings
from master.config.team_flags import TeamFlags

# These describe one launch and not the run, so a resume does not inherit them.
PER_PROCESS = ("save_dir", "test", "render", "device", "threads", "workers", "wandb")
PER_LAUNCH = (*PER_PROCESS, "continue_training", "load_dir", "ckpt")
_ARGUMENTS_OF = {"env_name": "env_args", "network": "network_args", "algo": "algo_args"}


@dataclass(frozen=True)
class Stored:
    """The settings that a run was saved with."""

    settings: Values  # all of them, as `Config.flat` gives them
    given: frozenset[str]  # the `names_in` those that its user chose
    fixed: frozenset[str] = frozenset()  # the names of others, which no new default may change

    def as_context(self) -> Values:
        """For `flags_to_tables`: the settings, with only those entries in the teams' tables that the user chose."""
        return self.settings | {"teams": _select(self.settings, self.given)["teams"]}


def resolve(given: Values, stored: Stored | None, game: GameFacts) -> Config:
    """The settings of a new run, or of one that goes on from `stored`.

    A setting that is given holds. Any other keeps its stored value, unless that was only a default and what is given
    calls for another: `--league` brings a league's defaults to a fork, but leaves the `--lr` that its user chose.
    """
    values = resolve_values(given, stored, game)
    chosen = names_in(given) | (stored.given if stored else frozenset())
    return Config.from_values(values, game, (chosen & names_in(values)) - {"env_name", *PER_LAUNCH})


def resolve_values(given: Values, stored: Stored | None, game: GameFacts) -> Values:
    """As `resolve`, but by name and unchecked."""
    return with_defaults(merge_settings(settings_to_repeat(stored, game), given) if stored else given, game)


def settings_to_repeat(stored: Stored, game: GameFacts) -> Values:
    """What to give, to get the stored settings again: what was given then, and any default that has since changed."""
    kept = _select(stored.settings, stored.given | stored.fixed)
    while missing := _differences(stored.settings, with_defaults(kept, game)):
        kept = kept | missing | {"teams": merge_tables(kept["teams"], missing.get("teams", {}))}
    return kept


def merge_settings(earlier: Values, later: Values) -> Values:
    """`later` over `earlier`, key by key inside their tables. What `later` leaves no use for is dropped."""
    merged = _merge_arguments(earlier, later)
    if "num_frames" in later and "time_limit" not in later:
        merged.pop("time_limit", None)

    tables = {}
    for team, table in earlier.get("teams", {}).items():
        unused = set()
        if is_frozen(later.get("teams", {}).get(team, {})) or TeamFlags.of(later, team).frozen:
            unused |= {*PER_TEAM, "pool", "start"}
        if is_frozen(later.get("teams", {}).get(team, {})):
            unused |= {"players", "ensemble"}
        if later.get("league") is False:
            unused.add("pool")
        tables[team] = {name: value for name, value in table.items() if name not in unused}
    if "teams" in merged:
        newer = later.get("teams", {})
        merged["teams"] = {team: _merge_arguments(tables.get(team, {}), newer.get(team, {})) for team in tables | newer}
    if "algo" in later and "algo_args" not in later and not has_own_learner(merged):
        merged.pop("algo_args", None)
    return merged


def _merge_arguments(earlier: Values, later: Values) -> Values:
    """`later` over `earlier`. The arguments of a game, network or learner that stays are merged key by key."""
    merged = earlier | later
    for owner, arguments in _ARGUMENTS_OF.items():
        if arguments in later and merged.get(owner) == earlier.get(owner):
            merged[arguments] = earlier.get(arguments, {}) | later[arguments]
    return merged


def _select(settings: Values, names: frozenset[str]) -> Values:
    tables = {
        team: {name: value for name, value in table.items() if f"teams.{team}.{name}" in names}
        for team, table in settings.get("teams", {}).items()
    }
    return {name: value for name, value in settings.items() if name in names} | {"teams": tables}


def _differences(wanted: Values, found: Values) -> Values:
    """The `wanted` settings that are otherwise in `found`. The teams' come only once those of the whole run agree."""
    names = wanted.keys() - {"teams"} - ({"num_games"} if not wanted.get("num_games") else set())  # 0 is no number
    if differing := {name: wanted[name] for name in names if wanted[name] != found.get(name)}:
        return differing
    shared, tables = asdict(TeamSettings()) | found, {}
    for team in wanted.get("teams", {}) | found["teams"]:
        own, table = wanted.get("teams", {}).get(team, {}), found["teams"].get(team, {})
        then, now = shared | own, shared | table
        if differing := {name: then[name] for name in own | table if then[name] != now[name]}:
            tables[team] = differing
    return {"teams": tables} if tables else {}
