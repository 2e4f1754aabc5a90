"""A few episodes of random play, from which a run derives the defaults that must differ from game to game."""

from collections import Counter

import numpy as np

from fortattack.envs.arena import Arena, Observation, movers, random_actions
from fortattack.envs.spaces import Actions
from master.config.facts import Sample

GAMES = 32  # that are counted, however many the arena has
_MOST_STEPS = 256


def sample_game(arena: Arena) -> Sample:
    """Play one episode of each game. The seed is always the same, so every seed of a study derives the same."""
    rng, teams, games = np.random.default_rng(0), list(arena.team_sizes), min(arena.num_games, GAMES)
    arena.reseed(0)
    arena.reset(np.ones(arena.num_games, bool))
    playing = np.arange(arena.num_games) < games
    steps, cut, has_winners, choices = 0, 0, False, Counter[str]()
    paid, together, apart = set[str](), set[str](), set[str]()
    for _ in range(_MOST_STEPS):
        seen = {team: arena.observe(team) for team in teams}
        transition = arena.step(random_actions(arena, rng))
        ended = transition.done & playing
        for team, result in transition.teams.items():
            alive, reward = seen[team]["alive"][playing], result.reward[playing]
            choices[team] += int(count_choices(seen[team], arena.spaces[team].actions)[playing].sum())
            highest, lowest = np.where(alive, reward, -np.inf).max(-1), np.where(alive, reward, np.inf).min(-1)
            is_shown = (alive.sum(-1) > 1) & (alive & (reward != 0)).any(-1)
            is_equal = np.isclose(highest[is_shown], lowest[is_shown], atol=0)
            for found, holds in ((paid, reward.any()), (together, is_equal.any()), (apart, not is_equal.all())):
                if holds:
                    found.add(team)
            has_winners |= bool((result.score[ended] > 0.5).any())
        cut += int(np.any([result.truncated[ended].any(-1) for result in transition.teams.values()], axis=0).sum())
        steps += int(playing.sum())
        if not (playing := playing & ~ended).any():
            break
    return Sample(
        episode_steps=steps / games,
        ends_by_time=2 * cut > games,
        has_winners=has_winners,
        choices={team: choices[team] / games / arena.team_sizes[team] for team in teams},
        continuous=frozenset(
            t for t, space in arena.spaces.items() if space.actions.continuous > len(space.actions.choices)
        ),
        unpaid=frozenset(teams) - paid,
        paid_as_one=frozenset(together - apart),
        paid_apart=frozenset(apart),
    )


def count_choices(obs: Observation, actions: Actions) -> np.ndarray:
    """[B, N]: how many parts of its action each agent is free to choose."""
    *options, numbers = actions.allowed(obs["alive"], obs.get("action_mask"))
    return movers(obs) * (numbers.sum(-1) + sum(allowed.sum(-1) > 1 for allowed in options))
