"""The sections on how the newest players play each other."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from eval.analysis.fort.player_roles import PlayerRoles
from eval.analysis.fort.roles import Roles, find_roles
from eval.analysis.knockouts.knockouts import NoAttentionError
from eval.page import fragment
from eval.picking import Pick, search
from eval.play.matchup import open_matchup
from eval.report.blocks import Block, Chart, Replays, Text, chart
from eval.report.subject import EPISODES, Subject
from eval.retake import retake
from eval.wording import listed, team_phrase

_ROLE_EPISODES, _SEARCHED_EPISODES = 400, 200
_RECORDED_EPISODES = 32  # of a game that is searched by recording it
_REPLAYS = 2  # of each team's wins


def knock_outs(subject: Subject) -> Iterator[Block]:
    """Nothing, where no player has attention."""
    try:
        found = subject.knock_outs
    except NoAttentionError:
        return
    yield Text(
        "Is the attention used? One agent is hidden from each player, or its attention is made uniform. If the weights "
        "mean something, hiding the most attended does more than hiding the least."
    )
    caption = f"{_pairing(subject)}. Every knock-out is played on the same seeds."
    yield chart("knock-outs", caption, found.plot, rows=found.rows())
    yield from (Text(f"{line}.") for line in found.skipped)


def roles(subject: Subject) -> Iterator[Block]:
    found = find_roles(episodes=subject.episodes or _ROLE_EPISODES, **subject.options)
    yield Text(
        "Do teammates that share one network divide the work? A role belongs to an agent's episode, not its slot. "
        f"{_pairing(subject)}."
    )
    yield from (_roles_chart(player, found) for player in found.casts)
    shown = [(f"{player.team.capitalize()}: {role.name}", role) for player in found.casts for role in player.roles]
    yield Text("A typical episode of each role, with the agent that plays it chosen.")
    labels, agents = [label for label, _ in shown], [role.agent for _, role in shown]
    yield Replays(fragment([role.replay for _, role in shown], labels, agents=agents, notes=found.conditions))


def _roles_chart(player: PlayerRoles, found: Roles) -> Chart:
    own = replace(found, casts=[player])
    tables = {"rows": own.rows(), "spread": own.spread_rows()}
    tables["maps"] = [
        {"role": role.name, "row": row, "column": column, "share": share}
        for role in player.roles
        for (row, column), share in np.ndenumerate(role.occupancy)
    ]
    if player.cut and not player.cut.may_be_chance:
        tables["gap"] = [
            {
                "episode": episode,
                "slot": slot,
                "role": player.roles[player.labels[episode, slot]].name,
                "offset": float(offset),
            }
            for (episode, slot), offset in np.ndenumerate(player.cut.offsets)
            if player.labels[episode, slot] >= 0
        ]
    caption = f"Whether the {player.team} fall into groups, and where each group goes."
    filled = {name: rows for name, rows in tables.items() if rows}
    return chart(f"roles-{player.team}", caption, own.plot, False, **filled)


def replays(subject: Subject) -> Iterator[Block]:
    """The first episodes that each team wins or, where nobody does, simply the first."""
    among = subject.episodes or (_SEARCHED_EPISODES if subject.first[1].venue.in_process else _RECORDED_EPISODES)
    with open_matchup(episodes=among, shard=False, frames=True, **subject.options) as matchup:
        (pairing,), teams = matchup.pairings, matchup.rosters
        searches = [search(matchup, pairing, Pick("wins", team, among), _REPLAYS) for team in teams]
        won = [replay for each in searches for replay in each.replays]
        shown = won or retake(matchup, np.array([pairing] * _REPLAYS), 0, range(_REPLAYS))
    which = (
        "These are the first episodes that each team won in a search." if won else "No win was found: these came first."
    )
    yield Text(
        f"{_pairing(subject)}. {_results(subject)} {which} "
        "Click an agent to see its attention, its action probabilities and its value."
    )
    yield Replays(fragment(shown, notes=matchup.conditions))


def _pairing(subject: Subject) -> str:
    players = (f"{name} plays for {team_phrase(team)}" for team, side in subject.newest.items() for name in side)
    return f"Here {listed(players)}"


def _results(subject: Subject) -> str:
    """Of the newest players, so that nobody takes a rare episode for a typical one."""
    cell = subject.played.get(subject.newest_pairing) or subject.play(subject.newest, subject.episodes or EPISODES)[0]
    if len(cell.records) == 1:
        return ""
    counts = [f"{team_phrase(team)} won {record.wins:,}" for team, record in cell.records.items()]
    if draws := next(iter(cell.records.values())).draws:
        counts.append(f"{draws:,} ended in a draw")
    return f"Of {cell.episodes:,} episodes, {listed(counts)}."
