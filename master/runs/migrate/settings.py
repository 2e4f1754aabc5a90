"""The settings that earlier releases stored."""

from collections.abc import Sequence

from master.config.config import canonical, facts_by_name, names_in, with_defaults
from master.config.defaults import GameFacts, Values
from master.config.files import is_full_record
from master.config.games import was_batched
from master.config.resolve import PER_LAUNCH, Stored, settings_to_repeat
from master.config.team_flags import flags_to_tables

# What a run trained with if its record lacks the setting. When a new setting's default differs from how runs behaved
# without it, add that behaviour here. A default that changes needs nothing, since a record holds its own value.
_BEFORE_THEY_EXISTED = {
    "mirror": False,
    "optimiser": "adam",
    "kl_coef": 0.0,
    "entropy_decay": 0.0,
    "least_spread": 0.1,
    "target_kl": 0.0,
    "learn_share": 1.0,
    "openings": 0,
}
_ADAPTERS_THEN = {"fortattack.adapters.gymnasium": {"truncate": False}, "fortattack.adapters.godot": {"cameras": False}}
# The settings on which other defaults depend. Each may follow from those before it.
_DECIDING = "preset", "league", "algo", "network", "rewards"
_NEVER_DEFAULTS = "agents", "players", "ensemble", "start", "slots", "held_out", "algo", "network"  # in a team's table


def migrate_settings(record: Values, given: Sequence[str] | None = None) -> Stored:
    """The settings in a checkpoint or a params.json. `given` names those that the user chose, if that was stored."""
    settings = canonical(record)
    if is_full_record(settings):
        settings = _BEFORE_THEY_EXISTED | settings
    # Older runs stored team flags. One that took its frozen players from load_dir may since have lost that name.
    settings = flags_to_tables(settings | {"load_dir": settings.get("load_dir") or "."})
    del settings["load_dir"]
    return Stored(settings, _guess_given(settings) if given is None else frozenset(given))


def migrate_adapter(record: Values) -> Values:
    """The `record` of an earlier release's run, with the arguments under which its adapter plays as it did then."""
    adapter, arguments = str(record.get("env_name")).partition(":")[0], record.get("env_args", {})
    if adapter not in _ADAPTERS_THEN or not isinstance(arguments, dict):
        return record
    return record | {"env_args": _ADAPTERS_THEN[adapter] | arguments}


def _guess_given(settings: Values) -> frozenset[str]:
    """Take each setting that is not at its default for this kind of run as one that the user chose."""
    game = GameFacts("batched") if is_full_record(settings) and was_batched(settings) else facts_by_name(settings)
    tables = {
        team: {name: value for name, value in table.items() if name in _NEVER_DEFAULTS}
        for team, table in settings.get("teams", {}).items()
    }
    chosen: Values = {"teams": tables}
    for name in _DECIDING:
        if name in settings and settings[name] != with_defaults(chosen, game)[name]:
            chosen[name] = settings[name]
    return names_in(settings_to_repeat(Stored(settings, names_in(chosen)), game)) - set(PER_LAUNCH)
