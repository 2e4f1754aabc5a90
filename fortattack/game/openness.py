"""The settings of open teams, whose members come and go."""

from typing import Annotated

from msgspec import Meta

from fortattack.game.rules import MAX_TEAM_SIZE, TEAMS
from fortattack.utils.errors import InputError
from fortattack.utils.settings import Settings


def _size(about: str) -> Meta:
    return Meta(ge=0, le=MAX_TEAM_SIZE, description=about)


class Openness(Settings, frozen=True, kw_only=True):
    """Open teams in FortAttack: how many agents take part, and whether the dead come back."""

    min_guards: Annotated[int, _size("each episode draws how many guards play, from this (0: from max_guards)")] = 0
    max_guards: Annotated[int, _size("up to this; the other slots stay empty (0: all of num_guards)")] = 0
    min_attackers: Annotated[int, _size("the same for the attackers (0: from max_attackers)")] = 0
    max_attackers: Annotated[int, _size("the same for the attackers (0: all of num_attackers)")] = 0
    respawn_steps: Annotated[
        int, Meta(ge=0, le=10**6, description="the dead come back, after this long if shot point-blank (0: never)")
    ] = 0
    ad_hoc: Annotated[
        bool, Meta(description="the first guard's death loses the game, and judging pays nothing for its post")
    ] = False

    def sizes(self, team: str, slots: int) -> tuple[int, int]:
        """The fewest and the most of a team's agents that play."""
        most = getattr(self, f"max_{team}") or slots
        fewest = getattr(self, f"min_{team}") or most
        if most > slots:
            raise InputError(f"--max-{team} is {most}, but there are {slots} slots: lower it, or raise --num-{team}")
        if fewest > most:
            raise InputError(f"--min-{team} is {fewest}, but at most {most} play: lower it")
        return fewest, most

    def in_words(self, slots: tuple[int, int]) -> list[str]:
        """A phrase for each thing that is open."""
        words = []
        for team, size in zip(TEAMS, slots, strict=True):
            fewest, most = self.sizes(team, size)
            words += [f"{f'{fewest} to ' * (fewest < most)}{most} of the {team} play"] * (fewest < size)
        words += [f"the dead come back after about {self.respawn_steps:,} steps or fewer"] * bool(self.respawn_steps)
        return words + ["the first guard must survive"] * self.ad_hoc
