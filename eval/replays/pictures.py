"""The frames of a film or a filmstrip of any game, from the same content as its page."""

from collections.abc import Iterator
from dataclasses import replace

import imageio.v3 as imageio
import numpy as np
from PIL import Image, ImageColor

from eval.page.content import PageEpisode
from eval.replays.attention import check_attends
from fortattack.game.drawing import palette
from fortattack.game.drawing.figures import Figure, Glance, badge_of
from fortattack.game.drawing.scene import draw_footer, draw_scene
from fortattack.game.drawing.scoreboard import TeamLine, Verdict, framed
from fortattack.game.drawing.sidebar import beside, draw_sidebar
from fortattack.game.drawing.stage import Stage
from fortattack.utils.gifs import Palette, palette_like


def draw_frames(episode: PageEpisode, agent: int | None) -> Iterator[np.ndarray]:
    """uint8 [H, W, 3] for each state: the game's scenes, or else its own pictures, with `agent`'s attention.

    In scenes that is by default the longest-lived agent that has any.
    """
    attends = [team.attends(slot) for team, slot in episode.places]
    if agent is not None:
        agent = check_attends(agent, attends)
    elif episode.stage:
        agent = max(np.flatnonzero(attends).tolist(), key=episode.alive.sum(axis=0).__getitem__, default=None)
    return _scenes(episode, episode.stage, agent) if episode.stage else _own_pictures(episode, agent)


def scene_palette(episode: PageEpisode) -> Palette:
    """The colours of the first frame, and those that may come later."""
    assert episode.stage
    shapes = (shape for step in range(len(episode.alive)) for shape in episode.stage.shapes(step))
    tints = sorted({(shape.colour, round(shape.opacity, 1)) for shape in shapes})
    later = [*palette.SERIES, palette.FAINT, *(palette.mix(palette.FIELD, *tint) for tint in tints)]
    return palette_like(next(draw_frames(episode, None)), map(ImageColor.getrgb, later))


def _scenes(episode: PageEpisode, stage: Stage, agent: int | None) -> Iterator[np.ndarray]:
    legend, last = stage.legend(), len(stage.scenes) - 1
    verdict = Verdict(episode.headline, stage.colours.get(episode.winner or "", ""), cause="")  # which the footer tells
    for step, alive in enumerate(episode.alive):
        figures, glances, bars = stage.figures(step, alive), [], None
        if agent is not None:
            glances = [_in_pixels(glance, stage) for glance in episode.glances(step, agent)]
            bars = _bars(episode, step, figures, agent, glances)
        is_told = step < last or episode.tells_survivors
        teams = [
            TeamLine(team.title, stage.colours[team.name], team.player, team.alive[step] if is_told else None)
            for team in episode.teams
        ]
        field = draw_scene(stage, step, figures, agent, glances)
        footer = draw_footer(stage, step, legend, episode.cause if step == last else "")
        yield framed(field, teams, step, verdict if step == last else None, footer, bars)


def _own_pictures(episode: PageEpisode, agent: int | None) -> Iterator[np.ndarray]:
    names = [team.name for team in episode.teams]
    colours = dict(zip(names, palette.team_colours(names), strict=True))
    for step, picture in enumerate(episode.pictures):
        frame = imageio.imread(picture, extension=".png")
        if agent is None:
            yield frame
            continue
        figures = [
            Figure(team.agents[slot], badge_of(team.agents[slot], slot), colours[team.name], bool(alive))
            for (team, slot), alive in zip(episode.places, episode.alive[step], strict=True)
        ]
        yield beside(frame, _bars(episode, step, figures, agent, episode.glances(step, agent)))


def _bars(episode: PageEpisode, step: int, figures: list[Figure], agent: int, glances: list[Glance]) -> Image.Image:
    status = "attends to" if episode.acts(step, agent) else "does not act" if figures[agent].alive else "is dead"
    return draw_sidebar(figures, agent, status, glances)


def _in_pixels(glance: Glance, stage: Stage) -> Glance:
    return glance if glance.at is None else replace(glance, at=stage.view.point(glance.at.real, glance.at.imag))
