"""Seeded episodes, recorded with the attention behind each move, and drawn."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from eval.attention import Attention, attention_of
from eval.entrants import Side
from eval.footage import Footage, packed
from eval.lineup import Lineup, Options, lined_up
from eval.media import check_media_path, write_frames
from eval.outputs import check_outputs
from eval.play import seat, steps
from eval.replay import Replay
from eval.window import Window
from fortattack.errors import InputError
from fortattack.fort_arena import FortArena, FortVenue
from fortattack.rules import Outcome
from fortattack.settings import check_count


@dataclass(frozen=True)
class Rendering:
    replays: list[Any]  # FortAttack's `Replay`s or another game's `Footage`: by pairing, then by episode
    files: list[Path]  # all that were written


def render(
    guards: Side = (),
    attackers: Side = (),
    out: str | Path | None = None,
    *,
    episodes: int = 1,
    agent: int | None = None,
    states_file: str | Path | None = None,
    attention_file: str | Path | None = None,
    window: Window | None = None,
    **options: Unpack[Options],
) -> Rendering:
    """Draw `episodes` of each pairing, one after another, into `out`: X.gif, X.mp4, a folder of PNGs, or None.

    FortAttack's pictures show the attention of `agent`, by default the longest-lived one that a network plays. Another
    game draws its own, if `out` or `window` asks for them. With several episodes, the files of states and of attention
    are numbered. It plays on this process alone, even under torchrun.
    """
    episodes, media = check_count("episodes", episodes), None if out is None else Path(out)
    if media:
        check_outputs(media, folders=True)
        check_media_path(media)
    is_outside = not isinstance(options.get("venue") or FortVenue(), FortVenue)
    if is_outside and (agent is not None or states_file):
        raise InputError(f"{'--out-file' if states_file else '--agent'} is for FortAttack alone: use --save-attention")
    with lined_up(guards, attackers, shard=False, watched=True, frames=bool(media or window), **options) as lineup:
        pairings = [pairing for pairing in lineup.pairings for _ in range(episodes)]
        state_files = _numbered(states_file, ".npy", len(pairings))
        attention_files = _numbered(attention_file, ".npz", len(pairings))
        check_outputs(*state_files, *attention_files)
        replays: list[Any] = [record(lineup, pairing, index) for index, pairing in enumerate(pairings)]

    if attention_files and not all(replay.attention for replay in replays):
        raise InputError("scripts and MLPs have no attention to save: let a network with some play in every episode")
    frames = itertools.chain(*(replay.frames() if agent is None else replay.frames(agent) for replay in replays))
    if media:
        write_frames(_shown(frames, window) if window else frames, media, any_colours=is_outside)
    elif window:
        for frame in itertools.takewhile(lambda _: window.is_open, frames):
            window.show(frame)
    files = [replay.save_states(file) for replay, file in zip(replays, state_files, strict=False)]
    files += [replay.save_attention(file) for replay, file in zip(replays, attention_files, strict=False)]
    return Rendering(replays, [media, *files] if media else files)


def record(lineup: Lineup, pairing: tuple[int, ...], index: int) -> Replay | Footage:
    """One episode, on a court for one game. The moves are those of any match."""
    collector = seat(lineup, np.array([pairing]), index)
    arena = collector.arena

    def view() -> list[Any]:
        if isinstance(arena, FortArena):
            return [arena.game.state[0].copy()]
        return [packed(lineup.court.frame())] if lineup.court.frames else []

    views = view()
    moves: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {team: [] for team in lineup.rosters}
    weights: dict[str, list[Attention]] = {}
    for step in steps(collector):
        views += view()
        for team, turn in step.turns.items():
            moves[team].append((turn.actions[0], turn.seen["alive"][0]))
            if attended := attention_of(lineup.rosters[team], turn, step.memory[team]):
                weights.setdefault(team, []).append(attended)

    actions, alive = (
        {team: np.stack([move[part] for move in each]) for team, each in moves.items()} for part in (0, 1)
    )
    players, attention = lineup.names(pairing), {team: Attention.joined(each) for team, each in weights.items()}
    if isinstance(arena, FortArena):
        outcome = next(outcome for outcome in list(Outcome)[1:] if step.ended.facts[outcome.name.lower()][0])
        played, game = np.hstack(list(actions.values())), arena.game
        return Replay(np.stack(views), played, outcome, game.num_guards, game.rules, players, attention)
    scores, returns = ({t: float(x[0]) for t, x in each.items()} for each in (step.ended.scores, step.ended.returns))
    return Footage(players, scores, returns, actions, alive, attention, views)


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
