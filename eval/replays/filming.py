"""Records an episode of an outside game."""

import numpy as np

from eval.play.matchup import Matchup
from eval.play.waves import start_games, steps
from eval.replays.attention import Attention, attention_of, insights_of
from eval.replays.footage import Footage, packed


def footage_of(matchup: Matchup, pairing: tuple[int, ...], index: int) -> Footage:
    """With the game's own pictures, if the envs was opened for them."""
    collector = start_games(matchup, np.array([pairing]), index)

    def view() -> list[bytes]:
        return [packed(matchup.envs.frame())] if matchup.envs.frames else []

    views = view()
    played: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {team: [] for team in matchup.rosters}
    weights: dict[str, list[Attention]] = {}
    for step in steps(collector):
        views += view()
        for team, move in step.moves.items():
            played[team].append((move.actions[0], move.seen["alive"][0]))
            if attended := attention_of(move, insights_of(matchup.rosters[team], move, step.memory[team])):
                weights.setdefault(team, []).append(attended)

    actions, alive = (
        {team: np.stack([move[part] for move in each]) for team, each in played.items()} for part in (0, 1)
    )
    players, attention = matchup.names(pairing), {team: Attention.joined(each) for team, each in weights.items()}
    scores, returns = ({t: float(x[0]) for t, x in each.items()} for each in (step.ended.scores, step.ended.returns))
    return Footage(players, scores, returns, actions, alive, attention, views)
