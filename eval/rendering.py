"""Seeded episodes, recorded with the attention behind each move, and drawn."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from eval.page import inline, standalone
from eval.picking import Pick, search
from eval.play.matchup import Matchup, Options, open_matchup
from eval.play.sides import Side
from eval.replays import filmstrip
from eval.replays.media import check_media_path, write_frames
from eval.retake import can_draw, has_own_replay, retake, why_no_pictures
from fortattack.utils.errors import GameError, InputError
from fortattack.utils.files import expanded
from fortattack.utils.outputs import Outputs
from fortattack.utils.settings import check_count
from fortattack.utils.window import Window

_PAGE = ".html"
_MOST_EPISODES = 5_000
_SEARCH_WAVE = 8  # games at a time for each pairing, where each must be recorded to be searched


@dataclass(frozen=True)
class Rendering:
    """What `render` recorded and wrote. In a notebook it shows as a page."""

    replays: list[Any]  # FortAttack's `Replay`s or any other game's `Episode`s: by pairing, then by episode
    files: list[Path]  # all that were written
    notes: list[str] = field(default_factory=list)  # how the game differs from the default, and what a pick found

    def _repr_html_(self) -> str:
        return inline(self.replays, self.notes)


def render(
    guards: Side = (),
    attackers: Side = (),
    out: str | Path | None = None,
    *,
    episodes: int = 1,
    pick: Pick | str | None = None,
    agent: int | None = None,
    steps: Sequence[int] = (),
    states_file: str | Path | None = None,
    attention_file: str | Path | None = None,
    window: Window | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Rendering:
    """Draw `episodes` of each pairing into `out`: X.html, X.gif, X.mp4, a folder of PNGs, or None.

    X.pdf or X.svg is a filmstrip, with a row for each episode and a frame for each of `steps`.
    The page starts with `agent` chosen, counting team by team, and pictures show its attention. FortAttack's and a
    scene's do so by default, for the longest-lived agent that has any. With `pick`, only the first team's "wins" or
    "losses" are kept, or what a `Pick` says, and there may be fewer. With several episodes, the files of states and of
    attention are numbered. It plays on this process alone, even under torchrun.
    """
    episodes, media = check_count("episodes", episodes), None if out is None else expanded(out)
    pick = Pick(pick) if isinstance(pick, str) else pick
    outputs = Outputs("render", overwrite)
    is_page = _check_media(media, outputs)
    pictures = None if is_page else media
    is_strip, steps = bool(media and media.suffix.lower() in filmstrip.SUFFIXES), filmstrip.checked_steps(steps)
    if steps and not is_strip:
        raise InputError("--steps chooses the frames of a filmstrip: write one, with --out X.pdf or X.svg")
    draws = bool(media or window or not attention_file)  # with no file at all, a notebook may show them
    opened = open_matchup(guards, attackers, _SEARCH_WAVE, shard=False, watched=not pick, frames=draws, **options)
    with opened as matchup:
        matchup.check_room(
            episodes, *((filmstrip.MOST_EPISODES, "a filmstrip") if is_strip else (_MOST_EPISODES, "render"))
        )
        _check_game(matchup, agent, needs_frames=bool(pictures or window), needs_states=bool(states_file))
        state_files = _numbered(states_file, ".npy", len(matchup.pairings) * episodes)
        attention_files = _numbered(attention_file, ".npz", len(matchup.pairings) * episodes)
        outputs.check(*state_files, *attention_files)
        replays, found = _played(matchup, episodes, pick)
    notes = matchup.conditions + found
    if isinstance(crash := matchup.envs.drawing_error, GameError):
        notes.append(f"The game crashed as it drew: {str(crash).splitlines()[-1]}")

    if attention_files and not all(replay.attention for replay in replays):
        raise InputError("scripts and MLPs have no attention to save: let a network with some play in every episode")
    if pictures and is_strip:
        with outputs.write(pictures) as draft:
            filmstrip.write_filmstrip(replays, agent, steps, draft)
    if pictures and not is_strip:
        frames = _frames(replays, agent)
        write_frames(_shown(frames, window) if window else frames, pictures, outputs, replays[0].palette)
    elif window:
        for frame in itertools.takewhile(lambda _: window.is_open, _frames(replays, agent)):
            window.show(frame)
    if media and is_page:
        page = standalone(replays, agents=[agent] + [None] * (len(replays) - 1), notes=notes, title=media.stem)
        outputs.write_text(media, page)
        notes += filter(None, [replays[0].for_page().lacks])
    for replay, file in zip(replays, state_files, strict=False):
        with outputs.write(file) as draft:
            replay.save_states(draft)
    for replay, file in zip(replays, attention_files, strict=False):
        with outputs.write(file) as draft:
            replay.save_attention(draft)
    files = state_files[: len(replays)] + attention_files[: len(replays)]
    return Rendering(replays, [media, *files] if media else files, notes)


def watch(matchup: Matchup, pairing: tuple[int, ...], index: int) -> Any:
    """Record one episode, as wave `index`. The moves are those of any match."""
    return retake(matchup, np.array([pairing]), index, [0])[0]


def _played(matchup: Matchup, episodes: int, pick: Pick | None) -> tuple[list[Any], list[str]]:
    """The episodes to show, and a line on each search."""
    if pick is None:
        pairings = [pairing for pairing in matchup.pairings for _ in range(episodes)]
        return [watch(matchup, pairing, index) for index, pairing in enumerate(pairings)], []
    searches = [search(matchup, pairing, pick, episodes) for pairing in matchup.pairings]
    if not any(each.replays for each in searches):
        raise InputError(
            f"{searches[0].pick.whose} had no {pick.result} in {sum(each.played for each in searches):,} episodes:"
            " search more with --pick-among N, or change the players"
        )
    return [replay for each in searches for replay in each.replays], list(map(str, searches))


def _check_media(path: Path | None, outputs: Outputs) -> bool:
    """Refuse a path that cannot be written, and say whether it is a page's."""
    if path is None:
        return False
    if (suffix := path.suffix.lower()) not in (_PAGE, ".gif", ".mp4", *filmstrip.SUFFIXES, ""):
        raise InputError(
            f"cannot write {path}: end the name in .html, .gif, .mp4, .pdf or .svg, or in no suffix for PNGs"
        )
    if suffix in (_PAGE, *filmstrip.SUFFIXES):
        outputs.check(path)
    else:
        check_media_path(path, outputs)
    return suffix == _PAGE


def _check_game(matchup: Matchup, agent: int | None, needs_frames: bool, needs_states: bool) -> None:
    if needs_frames and not can_draw(matchup.envs):
        raise InputError(f"{why_no_pictures(matchup.envs.venue)}: write a page instead, with --out X.html")
    if needs_states and not has_own_replay(matchup.envs.arena):
        raise InputError(
            "--out-file holds FortAttack's states, which this game lacks: use --save-attention",
            python={"--out-file": "states_file=", "--save-attention": "attention_file="},
        )
    if agent is not None:
        check_count("agent", agent, least=0, most=sum(matchup.sizes.values()) - 1)


def _frames(replays: list[Any], agent: int | None) -> Iterator[np.ndarray]:
    return itertools.chain(*(replay.frames(agent) for replay in replays))


def _shown(frames: Iterator[np.ndarray], window: Window) -> Iterator[np.ndarray]:
    for frame in frames:
        window.show(frame)
        yield frame


def _numbered(file: str | Path | None, suffix: str, count: int) -> list[Path]:
    """X.npy for one episode, and X_0.npy, X_1.npy and so on for several."""
    if file is None:
        return []
    stem = str(expanded(file)).removesuffix(suffix)
    return [Path(f"{stem}_{index}{suffix}" if count > 1 else stem + suffix) for index in range(count)]
