"""Checks on any game, by playing it at random."""

import hashlib
import itertools
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np

from eval.checks.findings import Finding
from fortattack.envs.arena import MAX_STEPS, Arena, Transition, Venue, random_actions
from fortattack.envs.batched.arena import BatchedArena
from fortattack.envs.entities import SIDES, standard_obs
from fortattack.envs.names import action_names, agent_names
from fortattack.game.drawing.stage import Stage
from fortattack.utils.errors import InputError

_GAMES = 8
_MOST_COMPARED_STEPS, _SCENES = 300, 30
_SECONDS_TO_END, _SECONDS_TO_TIME = 30, 1


def teams_of(arena: Arena) -> dict[str, dict[str, Any]]:
    def team(name: str) -> dict[str, Any]:
        space = arena.spaces[name]
        obs = standard_obs(space, arena.observe(name))
        shapes = {key: [*part.shape[2:]] for key, part in obs.items() if key != "alive"}
        actions = {"choices": [*space.actions.choices], "continuous": space.actions.continuous}
        return {"agents": arena.team_sizes[name], "shapes": shapes, **actions}

    return {name: team(name) for name in arena.team_sizes}


def steps_per_second(arena: Arena) -> float:
    """Over all its games, with the small cost of drawing random actions."""
    steps = _random_play(arena)
    next(steps)  # which may compile
    started, count = time.perf_counter(), 0
    while (seconds := time.perf_counter() - started) < _SECONDS_TO_TIME or not count:
        next(steps)
        count += 1
    return count * arena.num_games / seconds


def check_game(venue: Venue, seed: int) -> dict[str, Finding]:
    with closing(venue.open(_GAMES, seed)) as arena:
        lengths, cut, scores = _first_episodes(arena)
        reset = {"reset": _check_reset(arena)} if isinstance(arena, BatchedArena) else {}
        scene = _check_scene(arena)
        notes = arena.notes[1:]  # the first lists the teams
    steps = min(int(lengths.max(initial=0)) + 10, _MOST_COMPARED_STEPS)  # through an episode's end
    seeding = _check_seeding(venue, seed, steps)
    return {
        "seeding": seeding,
        "episodes": _check_endings(lengths, cut, venue.settings().get("num_env_steps", MAX_STEPS)),
        **({"scores": _check_scores(scores, list(arena.team_sizes))} if len(scores) else {}),
        **({"reading": Finding("note", " ".join(notes))} if notes else {}),
        **reset,
        **scene,
        **({"resuming": _check_resuming(venue, seed, steps)} if seeding.status != "failed" else {}),
    }


def _random_play(arena: Arena) -> Iterator[Transition]:
    """Without end, and with the same luck every time."""
    rng = np.random.default_rng(0)
    while True:
        transition = arena.step(random_actions(arena, rng))
        arena.reset(transition.done)
        yield transition


def _digest(arena: Arena, steps: int) -> bytes:
    """Of all that the next `steps` of random play show."""
    digest = hashlib.sha256()
    for transition in itertools.islice(_random_play(arena), steps):
        for team, result in transition.teams.items():
            for array in (*arena.observe(team).values(), result.reward, result.score * transition.done):
                digest.update(array.tobytes())
    return digest.digest()


def _first_episodes(arena: Arena) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of each game's first episode, if it ends in time: its length, whether it was truncated, and scores [E, teams]."""
    lengths, cut = np.zeros(_GAMES, int), np.zeros(_GAMES, bool)
    scores, deadline = np.zeros((_GAMES, len(arena.team_sizes))), time.monotonic() + _SECONDS_TO_END
    for step, transition in enumerate(_random_play(arena), start=1):
        ended, results = transition.done & (lengths == 0), transition.teams.values()
        lengths[ended], cut[ended] = step, np.hstack([each.truncated[ended] for each in results]).any(axis=1)
        scores[ended] = np.transpose([each.score for each in results])[ended]
        if lengths.all() or time.monotonic() > deadline:
            break
    return lengths[lengths > 0], cut[lengths > 0], scores[lengths > 0]


def _check_seeding(venue: Venue, seed: int, steps: int) -> Finding:
    def digest(seed: int) -> bytes:
        with closing(venue.open(_GAMES, seed)) as arena:
            return _digest(arena, steps)

    if (first := digest(seed)) != digest(seed):
        return Finding(
            "failed", "the same seed plays other games: draw only from the rng or seed that the game is given"
        )
    if first == digest(seed + 1):
        return Finding("note", "every seed plays the same games, which is right only if the game has no chance in it")
    return Finding("ok", "the same seed repeats, and another seed differs")


def _check_endings(lengths: np.ndarray, cut: np.ndarray, limit: int) -> Finding:
    if not len(lengths):
        return Finding("note", f"none ended in {_SECONDS_TO_END} seconds of random play: --num-env-steps cuts them")
    if not (cut & (lengths == limit)).all():
        return Finding("ok", f"under random play they end after {lengths.mean():,.0f} steps on average")
    if limit == MAX_STEPS:
        return Finding("failed", f"none ended in {limit:,} steps of random play: end them, or give --num-env-steps")
    return Finding("note", f"under random play they last until --num-env-steps cuts them, at {limit:,}")


def _check_scores(scores: np.ndarray, teams: list[str]) -> Finding:
    if len(teams) == 2 and len(wrong := scores[scores.sum(axis=1) != 1]):
        both = " and ".join(f"{team} {score:g}" for team, score in zip(teams, wrong[0], strict=True))
        return Finding("failed", f"an episode ended with {both}: expected 1 and 0 for a win, or 0.5 each for a draw")
    if len(teams) == 1 and (scores == 0.5).all():
        return Finding("ok", "the game has no winner, so its players are judged by their returns")
    if (scores == 0.5).all():
        return Finding("note", f"all {len(scores)} random episodes were draws; leagues and ratings need some wins")
    wins = ", ".join(f"{team} won {count}" for team, count in zip(teams, (scores == 1).sum(axis=0), strict=True))
    return Finding("ok", f"of {len(scores)} random episodes, {wins}")


def _check_reset(arena: BatchedArena) -> Finding:
    def second_game() -> list[np.ndarray]:
        return [np.array(part[1]) for team in arena.team_sizes for part in arena.game.observe(team).values()]

    _digest(arena, 3)
    before, again = second_game(), second_game()
    arena.reset(np.arange(_GAMES) == 0)
    steady = [np.array_equal(*pair) for pair in zip(before, again, strict=True)]  # the others hold noise
    if all(np.array_equal(*pair) for pair in itertools.compress(zip(before, second_game(), strict=True), steady)):
        return Finding("ok", "it leaves the games outside its mask as they are")
    return Finding("failed", "it changed a game outside its mask: start anew only those where the mask is true")


def _check_scene(arena: Arena) -> dict[str, Finding]:
    """Nothing, if the game has no scene and no fault in the names of its actions."""
    try:
        action_names(arena)
        if not arena.scene(0):
            return {}
        scenes = [scene for _ in itertools.islice(_random_play(arena), _SCENES) if (scene := arena.scene(0))]
        stage = Stage(scenes, agent_names(arena))
        shapes = max(len(stage.shapes(step)) for step in range(len(scenes)))
        for (team, space), side in itertools.product(arena.spaces.items(), SIDES):
            if side in space.shapes:
                stage.rows(team, side, space.shapes[side][0])
    except InputError as error:
        return {"scene": Finding("failed", str(error))}
    agents = np.isfinite(stage.bodies[-1, :, 0])
    return {"scene": Finding("ok", f"it shows {agents.sum()} of {len(agents)} agents, and up to {shapes} other shapes")}


def _check_resuming(venue: Venue, seed: int, steps: int) -> Finding:
    with closing(venue.open(_GAMES, seed)) as arena:
        if not arena.state_dict():
            return Finding("note", "the game has no state_dict, so a resumed run starts new episodes")
        _digest(arena, steps * 2 // 3)
        state, expected = arena.state_dict(), _digest(arena, steps)
    with closing(venue.open(_GAMES, seed)) as arena:
        arena.load_state_dict(state)
        if _digest(arena, steps) == expected:
            return Finding("ok", "a saved state goes on exactly")
    return Finding("failed", "a saved state goes on differently: state_dict must hold all that step and reset change")
