"""What earlier releases stored, in today's form. Each function is pure, and is called once, on reading."""

from master.runs.migrate.folders import migrate_metrics, migrate_place
from master.runs.migrate.networks import migrate_observations, migrate_policy, migrate_recording, migrate_weights
from master.runs.migrate.settings import migrate_adapter, migrate_settings

__all__ = [
    "migrate_adapter",
    "migrate_metrics",
    "migrate_observations",
    "migrate_place",
    "migrate_policy",
    "migrate_recording",
    "migrate_settings",
    "migrate_weights",
]
