"""Two callbacks: fortattack train --callback examples/plugins/callbacks.py:stop_when_beaten"""

from typing import Any

from master import Callback, Master


def stop_when_beaten(master: Master, metrics: dict[str, float]) -> None:
    if metrics["episodes"] >= 100 and any(metrics[f"{team}/win_rate"] > 0.99 for team in master.rosters):
        master.stop()


class CountEpisodes(Callback):
    """Adds a metric to the logs, and keeps its count over a resume."""

    episodes = 0.0

    def on_update(self, master: Master, metrics: dict[str, float]) -> None:
        self.episodes += metrics["episodes"]
        metrics["all_episodes"] = self.episodes

    def state_dict(self) -> dict[str, Any]:
        return {"episodes": self.episodes}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.episodes = state["episodes"]
