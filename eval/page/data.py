"""An episode as the page holds it: whole numbers, only as fine as the page shows them. `episode.js` reads it."""

import base64
import io
import json
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from PIL import Image

from eval.page.content import PageEpisode, PageTeam
from fortattack.envs.scenes import Shape
from fortattack.game.drawing.figures import HEIGHT, WIDTH, badge_of
from fortattack.game.drawing.palette import team_colours
from fortattack.game.drawing.stage import Stage
from fortattack.utils.settings import check_count

_MOST_LISTED = 8  # of the others in a row of attention, so that a page grows with the agents and not with their pairs
_POSE_UNITS = 2000  # to a radian, and to half the map's longer side
_FRAME_SIZE, _FRAME_BYTES = (720, 588), 3_000_000  # the most pixels of a frame, and bytes of an episode's frames


def episode_data(episode: PageEpisode, label: str, agent: int | None, short: Mapping[str, str]) -> dict[str, Any]:
    """Plain values for JSON. `agent` is chosen when the episode opens. `short` has a label for each player's name."""
    teams, alive = episode.teams, episode.alive
    arrays, area = {"alive": alive.astype(np.uint8)}, None
    if any(team.poses is not None for team in teams):
        poses = _poses(teams)
        area = _area(poses, episode)
        arrays["poses"] = _located(poses, area)
    if stage := episode.stage:
        arrays["radii"] = _whole(10 * stage.view.scale * stage.bodies[..., 3], np.int16)  # in tenths of a pixel
    if any(team.waiting is not None for team in teams):
        arrays["waiting"] = (alive[:-1] & ~np.hstack([team.acting for team in teams])).astype(np.uint8)
    if episode.visible is not None:
        arrays["hidden"] = np.packbits(~episode.visible & alive[:-1, :, None], axis=-1, bitorder="little")
    for index, team in enumerate(teams):
        arrays |= {f"{index}.{name}": array for name, array in (_decisions(team) | _attention(team, area)).items()}

    agents = [_agent(team, index, slot) for index, team in enumerate(teams) for slot in range(len(team.agents))]
    agents = [each | {"label": short[each["player"]]} for each in agents]
    vocabularies = list(dict.fromkeys(each["action_names"] for each in agents))  # which whole teams share
    agents = [each | {"action_names": vocabularies.index(each["action_names"])} for each in agents]
    is_about_chosen = agent is not None
    if agent is None:  # the longest-lived of those with the most to show
        agent = max(
            range(len(agents)), key=lambda i: (agents[i]["attends"], agents[i]["estimates"][0], sum(alive[:, i]))
        )
    names, deaths = [team.name for team in teams], np.argwhere(alive[:-1] & ~alive[1:]).tolist()
    return {
        "label": str(label),
        "teams": [
            {"title": team.title, "player": team.player, "label": short[team.player], "colour": colour}
            for team, colour in zip(teams, team_colours(names), strict=True)
        ],
        "agents": agents,
        "action_names": vocabularies,
        "chosen": check_count("agent", agent, least=0, most=len(agents) - 1),
        "is_about_chosen": is_about_chosen,
        "winner": None if episode.winner is None else names.index(episode.winner),
        **{name: getattr(episode, name) for name in ("headline", "cause", "tells_survivors", "lacks", "fort")},
        "kills": [(step, victim, episode.killers.get((step, victim), [])) for step, victim in deaths],
        "area": area,
        "scenes": _scenes(stage) if stage else None,
        "events": [(step, text) for step, scene in enumerate(stage.scenes if stage else ()) for text in scene.events],
        "frames": _frames(episode.pictures) if episode.pictures else None,
        "arrays": {name: _packed(array) for name, array in arrays.items()},
    }


def _agent(team: PageTeam, index: int, slot: int) -> dict[str, Any]:
    return {
        "name": team.agents[slot],
        "badge": badge_of(team.agents[slot], slot),
        "has_heading": team.poses is not None and bool(np.isfinite(team.poses[:, slot, 2:]).any()),
        "action_names": tuple(team.action_names[slot]) if team.action_names else (),
        "team": index,
        "slot": slot,
        "player": team.stand_ins.get(slot, team.player),
        **asdict(team.options[slot]),
        "attends": team.attends(slot),
        "has_layers": any(
            bool(np.ptp(weights[..., slot, :], axis=(1, 2)).any()) for weights in team.attention.values()
        ),
        "estimates": [False] * 2 if team.values is None else np.isfinite(team.values[:, slot]).any(axis=0).tolist(),
        "built_in": team.probs is not None and bool(np.isnan(team.probs[:, slot]).all()),
    }


def _poses(teams: Sequence[PageTeam]) -> np.ndarray:
    """[steps + 1, agents, 3]. An agent stays where it was last known to be, and is NaN before that."""
    parts = [np.full((*team.alive.shape, 2), np.nan) if team.poses is None else team.poses for team in teams]
    poses = np.hstack([np.pad(part, [(0, 0), (0, 0), (0, 3 - part.shape[2])]) for part in parts])
    known = np.where(np.isfinite(poses[..., 0]), np.arange(len(poses))[:, None], 0)
    return np.take_along_axis(poses, np.maximum.accumulate(known)[..., None], axis=0)


def _area(poses: np.ndarray, episode: PageEpisode) -> dict[str, Any]:
    """The map's middle, half its width and height, and what 1 stands for in a stored x, y and heading."""
    if stage := episode.stage:
        middle, half = (np.array([point.real, point.imag]) for point in (stage.middle, stage.half))
    elif fort := episode.fort:
        middle, half = np.zeros(2), np.array([fort["rules"]["half_width"], fort["rules"]["half_height"]])
    else:
        known = poses[np.isfinite(poses[..., 0])][:, :2]
        low, high = (known.min(axis=0), known.max(axis=0)) if len(known) else np.zeros((2, 2))
        middle, half = (low + high) / 2, (high - low) / 2
        half = half + 0.1 * (half.max() or 1)
    units = np.array([half.max(), half.max(), 1]) / _POSE_UNITS
    return {"middle": middle.tolist(), "half": half.tolist(), "units": units.tolist()}


def _located(poses: np.ndarray, area: dict[str, Any]) -> np.ndarray:
    """[..., 2 or 3] -> whether each is known, and then its numbers from the map's middle in its units."""
    numbers = (poses - [*area["middle"], 0][: poses.shape[-1]]) / area["units"][: poses.shape[-1]]
    return _whole(np.concatenate([np.isfinite(poses[..., :1]), numbers], axis=-1), np.int16)


def _decisions(team: PageTeam) -> dict[str, np.ndarray]:
    """Choices are whole, and numbers in hundredths. What the dead would have done is zeros, which take no room."""
    acting, continuous = team.acting[..., None], max(each.continuous for each in team.options)
    actions = np.atleast_3d(team.actions) * acting
    choices, numbers = np.split(actions, [actions.shape[2] - continuous], axis=2)
    arrays = {"choices": _whole(choices, np.int32), "numbers": _whole(100 * numbers.clip(-1, 1), np.int16)}
    if team.probs is not None:
        probs, means = np.split(team.probs * acting, [team.probs.shape[2] - continuous], axis=2)
        arrays |= {"probs": _shares(probs), "means": _whole(100 * means.clip(-1, 1), np.int16)}
    if team.values is not None:
        arrays["values"] = _whole(100 * team.values * acting, np.int32)
    return arrays


def _attention(team: PageTeam, area: dict[str, Any] | None) -> dict[str, np.ndarray]:
    arrays = {}
    for side, weights in team.attention.items():
        listed = [_listed(step * acting[:, None]) for step, acting in zip(weights, team.acting, strict=True)]
        whom, arrays[side] = map(np.stack, zip(*listed, strict=True))
        arrays[f"{side}.whom"] = whom.astype(np.int16)
        arrays[f"{side}.count"] = np.array([weights.shape[-1]], np.int32)
        if side in team.rows:
            filled, positions, agents = (None if part is None else part[:-1, None, None] for part in team.rows[side])
            arrays[f"{side}.filled"] = np.take_along_axis(filled, whom, axis=4).astype(np.uint8)
            if agents is not None:
                arrays[f"{side}.agents"] = np.take_along_axis(agents, whom, axis=4).astype(np.int16)
            if area and positions is not None:
                arrays[f"{side}.poses"] = _located(np.take_along_axis(positions, whom[..., None], axis=4), area)
    return arrays


def _listed(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each head's heaviest [rounds, H, N, K] of `weights` [rounds, heads, N, M], and their shares and then the rest's.

    Where there are several heads, their mean comes first in H.
    """
    if weights.shape[1] > 1:
        weights = np.concatenate([weights.mean(axis=1, keepdims=True), weights], axis=1)
    whom = np.sort(np.argsort(-weights, axis=-1, kind="stable")[..., :_MOST_LISTED], axis=-1)
    rest = weights.copy()
    np.put_along_axis(rest, whom, 0, axis=-1)
    shares = np.concatenate([np.take_along_axis(weights, whom, axis=-1), rest.sum(-1, keepdims=True)], axis=-1)
    return whom, _shares(shares)


def _scenes(stage: Stage) -> dict[str, Any]:
    """Each shape once, from the picture's middle, and for each step the indices of those that it `shows`."""
    indices: dict[Shape, int] = {}
    shows = [
        [indices.setdefault(each, len(indices)) for each in stage.shapes(step)] for step in range(len(stage.scenes))
    ]
    shapes = [_shape(shape, complex(WIDTH, HEIGHT) / 2) for shape in indices]
    text = json.dumps({"shapes": shapes, "shows": shows, "legend": [_shape(mark, 0) for mark in stage.legend()]})
    return _packed(np.frombuffer(text.encode(), np.uint8))


def _shape(shape: Shape, origin: complex) -> dict[str, Any]:
    points = [(round((point - origin).real, 1), round((point - origin).imag, 1)) for point in shape.points]
    return vars(shape) | {"points": points, "radius": round(shape.radius, 1)}


def _frames(pictures: Sequence[bytes]) -> dict[str, Any]:
    """As WebP, scaled to fit. Flat drawings lose nothing. If they would take too much room, `every` n-th is kept."""

    def encoded(picture: bytes, lossless: bool) -> str:
        image, file = Image.open(io.BytesIO(picture)), io.BytesIO()
        image.thumbnail(_FRAME_SIZE)
        image.save(file, "WEBP", lossless=lossless, quality=25 if lossless else 75, method=2)
        return base64.b64encode(file.getvalue()).decode()

    samples = pictures[:: math.ceil(len(pictures) / 3)]
    exact, rough = (np.mean([len(encoded(each, lossless)) for each in samples]) for lossless in (True, False))
    lossless = bool(exact <= rough or exact * len(pictures) < _FRAME_BYTES / 10)
    every = math.ceil((exact if lossless else rough) * len(pictures) / _FRAME_BYTES)
    images = [encoded(picture, lossless) for picture in (*pictures[:-1:every], pictures[-1])]
    return {"type": "image/webp", "images": images, "every": every, "size": Image.open(io.BytesIO(pictures[0])).size}


def _shares(weights: np.ndarray) -> np.ndarray:
    """0 for none at all, and otherwise 1 + the percentage: a little is not the same as nothing."""
    return _whole(100 * weights, np.uint8) + (weights > 0)


def _whole(numbers: np.ndarray, dtype: type[np.integer]) -> np.ndarray:
    limits = np.iinfo(dtype)
    return np.rint(np.nan_to_num(numbers.astype(float))).clip(limits.min, limits.max).astype(dtype)


def _packed(array: np.ndarray) -> dict[str, Any]:
    raw = array.astype(array.dtype.newbyteorder("<")).tobytes()
    return {"type": array.dtype.name, "shape": array.shape, "bytes": base64.b64encode(zlib.compress(raw)).decode()}
