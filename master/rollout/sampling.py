"""A few episodes of random play, from which a run derives the defaults that must differ from game to game."""

from collections import Counter
from collections.abc import Mapping
from itertools import compress

import numpy as np

from fortattack.envs.arena import Arena, Observation, movers, random_actions
from fortattack.envs.spaces import Actions
from master.config.facts import Sample
from master.players.policy import Policy

GAMES = 32  # that are counted, however many the arena has
_MOST_STEPS = 256
_CHANGES_PER_DIFFERENCE = 4


def sample_game(arena: Arena, scripts: Mapping[str, Policy]) -> Sample:
    """Play one episode of each game: at random, but for the teams that have `scripts`.

    The seed is always the same, so every seed of a study derives the same.
    """
    rng, teams, games = np.random.default_rng(0), list(arena.team_sizes), min(arena.num_games, GAMES)
    arena.reseed(0)
    bots = {team: [script.script] * arena.num_games for team, script in scripts.items() if script.built_in}
    arena.reset(np.ones(arena.num_games, bool), bots)
    playing = np.arange(arena.num_games) < games
    steps, cut, has_winners, pays_early, choices = 0, 0, False, False, Counter[str]()
    rewards: dict[str, list[np.ndarray]] = {team: [] for team in teams}  # [games, N] a step, with NaN for the dead
    for _ in range(_MOST_STEPS):
        seen = {team: arena.observe(team) for team in teams}
        actions = random_actions(arena, rng)
        for team, script in scripts.items():
            actions[team] = script.act(seen[team], script.blank_memory(*seen[team]["alive"].shape), rng).actions
        transition = arena.step(actions)
        ended = transition.done & playing
        for team, result in transition.teams.items():
            choices[team] += int(count_choices(seen[team], arena.spaces[team].actions)[playing].sum())
            counts = playing[:, None] & (seen[team]["alive"] | (result.reward != 0))
            rewards[team].append(np.where(counts, result.reward, np.nan)[:games])
            has_winners |= bool((result.score[ended] > 0.5).any())
            pays_early |= bool(result.reward[playing & ~ended].any())
        cut += int(np.any([result.truncated[ended].any(-1) for result in transition.teams.values()], axis=0).sum())
        steps += int(playing.sum())
        if not (playing := playing & ~ended).any():
            break
    pay = {team: np.stack(by_step) for team, by_step in rewards.items()}
    agents = {team: max(int((~np.isnan(pay[team])).any(0).sum()), 1) for team in teams}  # leaving out empty slots
    alike, apart = zip(*map(compare_pay, pay.values()), strict=True)
    return Sample(
        episode_steps=steps / games,
        ends_by_time=2 * cut > games,
        has_winners=has_winners,
        pays_early=pays_early,
        choices={team: choices[team] / agents[team] for team in teams},
        continuous=frozenset(
            t for t, space in arena.spaces.items() if space.actions.continuous > len(space.actions.choices)
        ),
        unpaid=frozenset(team for team in teams if not np.nan_to_num(pay[team]).any()),
        paid_as_one=frozenset(compress(teams, alike)),
        paid_apart=frozenset(compress(teams, apart)),
    )


def compare_pay(rewards: np.ndarray) -> tuple[bool, bool]:
    """Whether a team is paid as one, and whether apart, from its rewards [T, B, N], which are NaN for the dead.

    Neither holds if no two agents were ever alive when one was paid. A few differences, such as a fine for a crash, do
    not outweigh a common reward that keeps changing. A steady one, such as a cost for each step, is no such evidence.
    """
    highest, lowest = np.fmax.reduce(rewards, axis=-1), np.fmin.reduce(rewards, axis=-1)
    is_shown = ((~np.isnan(rewards)).sum(-1) > 1) & ((highest != 0) | (lowest != 0))
    is_equal = np.isclose(highest, lowest, atol=0)
    alike, differences = is_shown & is_equal, np.count_nonzero(is_shown & ~is_equal)
    changes = np.count_nonzero(alike[1:] & alike[:-1] & ~np.isclose(highest[1:], highest[:-1], atol=0))
    is_apart = bool(differences * _CHANGES_PER_DIFFERENCE > changes)
    return bool(alike.any()) and not is_apart, is_apart


def count_choices(obs: Observation, actions: Actions) -> np.ndarray:
    """[B, N]: how many parts of its action each agent is free to choose."""
    *options, numbers = actions.allowed(obs["alive"], obs.get("action_mask"))
    return movers(obs) * (numbers.sum(-1) + sum(allowed.sum(-1) > 1 for allowed in options))
