"""Seeded episodes, recorded with the attention behind each move, and drawn."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from eval.lineup import Lineup, Side, Slots
from eval.media import check_media_path, write_frames
from eval.outputs import check_outputs
from eval.play import seat
from eval.replay import Attention, Replay
from eval.window import Window
from fortattack.errors import InputError
from fortattack.fort_arena import FortArena
from fortattack.rules import GUARDS, TEAMS, Outcome
from fortattack.settings import check_count
from master.collector import Collector, Turn


@dataclass(frozen=True)
class Rendering:
    replays: list[Replay]  # guards outermost, then attackers, then episodes
    files: list[Path]  # all that were written


def render(
    guards: Side,
    attackers: Side,
    out: str | Path | None,
    *,
    episodes: int = 1,
    agent: int | None = None,
    states_file: str | Path | None = None,
    attention_file: str | Path | None = None,
    window: Window | None = None,
    num_guards: int | None = None,
    num_attackers: int | None = None,
    max_steps: int = 100,
    seed: int = 0,
    guard_slots: Slots = (),
    attacker_slots: Slots = (),
    device: Any = "cpu",
) -> Rendering:
    """Draw `episodes` of each pairing, one after another, into `out`: X.gif, X.mp4, a folder of PNGs, or None.

    The pictures show the attention of `agent`, by default the longest-lived one that a network plays. With several
    episodes, the files of states and of attention are numbered. It plays on this process alone, even under torchrun.
    """
    episodes, seed = check_count("episodes", episodes), check_count("seed", seed, least=0)
    media = None if out is None else Path(out)
    if media:
        check_outputs(media, folders=True)
        check_media_path(media)
    lineup = Lineup.of(guards, attackers, num_guards, num_attackers, guard_slots, attacker_slots, device)
    pairings = [pairing for pairing in lineup.pairings for _ in range(episodes)]
    state_files = _numbered(states_file, ".npy", len(pairings))
    attention_files = _numbered(attention_file, ".npz", len(pairings))
    check_outputs(*state_files, *attention_files)

    replays = [record(lineup, pairing, max_steps, (seed, index)) for index, pairing in enumerate(pairings)]
    if attention_files and not all(replay.attention for replay in replays):
        raise InputError("scripts have no attention to save: let a network play in every episode")
    frames = itertools.chain(*(replay.frames(agent) for replay in replays))
    if media:
        write_frames(_shown(frames, window) if window else frames, media)
    elif window:
        for frame in itertools.takewhile(lambda _: window.is_open, frames):
            window.show(frame)
    files = [*map(Replay.save_states, replays, state_files), *map(Replay.save_attention, replays, attention_files)]
    return Rendering(replays, [media, *files] if media else files)


def record(lineup: Lineup, pairing: tuple[int, int], max_steps: int, seed: tuple[int, int]) -> Replay:
    """One episode. Moves come from the collector as in any match; attention is asked for apart, and draws nothing."""
    collector = seat(lineup.rosters, np.array([pairing]), lineup.sizes, max_steps, seed)
    game = cast(FortArena, collector.arena).game
    states, actions = [game.state[0].copy()], []
    attention: dict[str, list[Attention]] = {team: [] for team in TEAMS}
    while True:
        turns = collector.decide()
        for team, turn in turns.items():
            if weights := _attention(collector, team, turn):
                attention[team].append(weights)
        transition = collector.arena.step({team: turn.actions for team, turn in turns.items()})
        collector.advance(turns, transition)
        states.append(game.state[0].copy())
        actions.append(np.concatenate([turns[team].actions[0] for team in TEAMS]))
        if transition.done[0]:
            break
    return Replay(
        np.stack(states),
        np.stack(actions),
        next(outcome for outcome in list(Outcome)[1:] if transition.facts[outcome.name.lower()][0]),
        lineup.sizes[GUARDS],
        players={team: lineup.names(team)[index] for team, index in zip(TEAMS, pairing, strict=True)},
        attention={team: _joined(steps) for team, steps in attention.items() if steps},
    )


def _attention(collector: Collector, team: str, turn: Turn) -> Attention | None:
    """One step's weights. Each agent's rows come from whoever plays its slot, and are zero if that is a script."""
    seats, merged = turn.seats[0], None
    for index in np.unique(seats)[::-1]:  # the team's own player comes first, and sets the rounds and heads
        policy = collector.rosters[team].everyone[index].policy
        insight = policy.explain(turn.seen, collector.memory[team][..., : policy.memory_size])
        if insight.team_attention is None or insight.opponent_attention is None:
            continue
        own = insight.team_attention, insight.opponent_attention
        merged = merged or [np.zeros_like(weights) for weights in own]
        for target, weights in zip(merged, own, strict=True):
            if weights.shape != target.shape:  # a stand-in of another build gives what the pictures show
                weights = weights[:, -1:].mean(axis=2, keepdims=True)
            target[..., seats == index, :] = weights[..., seats == index, :]
    return Attention(*merged) if merged else None


def _joined(steps: list[Attention]) -> Attention:
    return Attention(
        np.concatenate([step.teammates for step in steps]), np.concatenate([step.opponents for step in steps])
    )


def _shown(frames: Iterator[np.ndarray], window: Window) -> Iterator[np.ndarray]:
    for frame in frames:
        window.show(frame)
        yield frame


def _numbered(file: str | Path | None, suffix: str, count: int) -> list[Path]:
    """X.npy for one episode, and X_0.npy, X_1.npy and so on for several."""
    if file is None:
        return []
    stem = str(file).removesuffix(suffix)
    return [Path(f"{stem}_{index}{suffix}" if count > 1 else stem + suffix) for index in range(count)]
