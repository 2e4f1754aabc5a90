"""A trained player in Pelita's own runner, on either side: pelita examples/pelita_bot.py 0 --initial-timeout 120

It plays the file that $PELITA_PLAYER names, which may have a temperature, as in pelita.pt~3.
"""

import os
from typing import Any

from pelita_game import Pelita, destination, observe

from master import load_team

TEAM_NAME = "FortAttack"
# The two sides see alike, so blue's names serve for both. With a seed here, Pelita's own --seed repeats a game.
team = load_team(os.environ.get("PELITA_PLAYER", "pelita.pt"), "blue", Pelita, seed=0)
AGENTS = "blue_0", "blue_1"

# A first move may compile the network's kernels, which Pelita's limit on a move leaves no time for.
rehearsal = Pelita()
rehearsal.reset(seed=0)
team.act({"blue_0": rehearsal.view}, agents=AGENTS)


def move(bot: Any, state: dict) -> tuple[int, int]:
    if not state:  # Pelita empties it for each game
        state["has_begun"] = True
        team.reset()
    agent = AGENTS[bot.turn]
    return destination(bot, team.act({agent: observe(bot)}, agents=AGENTS)[agent])
