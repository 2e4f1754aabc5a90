"""The players of the runs, and the games that several sections draw on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from eval.analysis.series import MOST_CHECKPOINTS, Series, load_series
from eval.analysis.timeline import Timeline, timeline_of
from eval.play.matchup import Options
from eval.report.sources import Source
from fortattack.utils.errors import InputError
from master.players.roster import Player


@dataclass(eq=False)
class Subject:
    """The first run that can play is the one studied in depth. Of the others, only the newest players take part."""

    episodes: int | None  # in place of each section's own number
    seed: int
    runs: list[tuple[Source, Series]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # every checkpoint that cannot be read is among them

    def load(self, sources: Sequence[Source], device: Any) -> None:
        for source in sources:
            try:
                series = load_series(source.run.path, 2 if self.runs else MOST_CHECKPOINTS, device)
            except (InputError, OSError) as error:
                self.problems.append(str(error))
            else:
                self.runs.append((source, series))
                self.problems += [f"Left out: {line}" for line in series.damaged]

    @property
    def first(self) -> tuple[Source, Series]:
        if not self.runs:
            raise InputError("there is no checkpoint that can play")
        return self.runs[0]

    @property
    def options(self) -> Options:
        return {"venue": self.first[1].venue, "seed": self.seed}

    @property
    def newest(self) -> tuple[Player, Player]:
        """The guards and the attackers. For a team that was frozen, that is the last of those that played."""
        guards, attackers = named_players(*self.first).values()
        return guards[-1], attackers[-1]

    @cached_property
    def timeline(self) -> Timeline:
        return timeline_of(self.first[1], self.episodes, seed=self.seed)


def named_players(source: Source, series: Series) -> dict[str, list[Player]]:
    """By team, with the run's short name in place of its path."""

    def renamed(player: Player) -> Player:
        is_own = player.name.startswith(f"{series.name}@")
        return Player(source.name + player.name.removeprefix(series.name), player.policy) if is_own else player

    return {team: list(map(renamed, players)) for team, players in series.players.items()}
