"""Records an episode of an outside game."""

import numpy as np

from eval.attention import Attention, attention_of, insights_of
from eval.footage import Footage, packed
from eval.lineup import Lineup
from eval.play import seat, steps


def footage_of(lineup: Lineup, pairing: tuple[int, ...], index: int) -> Footage:
    """With the game's own pictures, if the court was opened for them."""
    collector = seat(lineup, np.array([pairing]), index)

    def view() -> list[bytes]:
        return [packed(lineup.court.frame())] if lineup.court.frames else []

    views = view()
    moves: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {team: [] for team in lineup.rosters}
    weights: dict[str, list[Attention]] = {}
    for step in steps(collector):
        views += view()
        for team, turn in step.turns.items():
            moves[team].append((turn.actions[0], turn.seen["alive"][0]))
            if attended := attention_of(turn, insights_of(lineup.rosters[team], turn, step.memory[team])):
                weights.setdefault(team, []).append(attended)

    actions, alive = (
        {team: np.stack([move[part] for move in each]) for team, each in moves.items()} for part in (0, 1)
    )
    players, attention = lineup.names(pairing), {team: Attention.joined(each) for team, each in weights.items()}
    scores, returns = ({t: float(x[0]) for t, x in each.items()} for each in (step.ended.scores, step.ended.returns))
    return Footage(players, scores, returns, actions, alive, attention, views)
