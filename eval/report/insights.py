"""The sections on how the newest players play each other."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from eval.analysis.knockouts import knock_out
from eval.analysis.knockouts_plot import plot_knock_outs
from eval.analysis.roles import Cast, Roles, find_roles
from eval.analysis.roles_plot import plot_roles
from eval.page import fragment
from eval.play.matchup import open_matchup
from eval.replays.picking import Pick, search
from eval.report.blocks import Block, Chart, Problem, Replays, Text, chart
from eval.report.subject import Subject
from fortattack.game.rules import GUARDS, TEAMS

_KNOCK_OUT_EPISODES, _ROLE_EPISODES, _SEARCHED_EPISODES = 200, 400, 200
_REPLAYS = 2  # of each team's wins


def knock_outs(subject: Subject) -> Iterator[Block]:
    found = knock_out(*subject.newest, subject.episodes or _KNOCK_OUT_EPISODES, **subject.options)
    yield Text(
        "Is the attention used? One agent is hidden from each player, or its attention is made uniform. If the weights "
        "mean something, hiding the most attended does more than hiding the least."
    )
    caption = "The newest players against each other. Every knock-out is played on the same seeds."
    yield chart("knock-outs", caption, partial(plot_knock_outs, found), rows=found.rows())
    yield from map(Problem, found.skipped)


def roles(subject: Subject) -> Iterator[Block]:
    casts = find_roles(*subject.newest, subject.episodes or _ROLE_EPISODES, **subject.options).casts
    yield Text(
        "Do teammates that share one network divide the work? A role belongs to an agent's episode, not its slot."
    )
    yield from map(_roles_chart, casts)
    shown = [(f"{cast.team.capitalize()}: {role.name}", role) for cast in casts for role in cast.roles]
    yield Text("A typical episode of each role, with the agent that plays it chosen.")
    labels, agents = [label for label, _ in shown], [role.agent for _, role in shown]
    yield Replays(fragment([role.replay for _, role in shown], labels, agents=agents))


def _roles_chart(cast: Cast) -> Chart:
    own = Roles([cast])
    tables = {"rows": own.rows(), "spread": own.spread_rows()}
    tables["maps"] = [
        {"role": role.name, "row": row, "column": column, "share": share}
        for role in cast.roles
        for (row, column), share in np.ndenumerate(role.occupancy)
    ]
    if cast.cut:
        tables["gap"] = [
            {
                "episode": episode,
                "slot": slot,
                "role": cast.roles[cast.labels[episode, slot]].name,
                "offset": float(offset),
            }
            for (episode, slot), offset in np.ndenumerate(cast.cut.offsets)
        ]
    caption = f"Whether the {cast.team} fall into groups, and where each group goes."
    filled = {name: rows for name, rows in tables.items() if rows}
    return chart(f"roles-{cast.team}", caption, partial(plot_roles, own), **filled)


def replays(subject: Subject) -> Iterator[Block]:
    among = subject.episodes or _SEARCHED_EPISODES
    with open_matchup(*subject.newest, shard=False, **subject.options) as matchup:
        searches = {team: search(matchup, (0, 0), Pick("wins", team, among), _REPLAYS) for team in TEAMS}
    guards = searches[GUARDS]
    yield Text(
        f"The guards won {guards.matching:,} of {guards.played:,} episodes. These are the first that each team won. "
        "Click an agent to see its attention, its action probabilities and its value."
    )
    yield Replays(fragment([replay for each in searches.values() for replay in each.replays]))
