"""Variants of FortAttack in which agents do not see everyone."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from fortattack.game.rules import HEADING, X, Y
from fortattack.utils.errors import InputError
from fortattack.utils.settings import Settings


class Sight(Settings, frozen=True, kw_only=True):
    """Whom FortAttack's networks can see. Scripts see everyone."""

    sight_range: Annotated[float, Meta(ge=0, description="opponents further away are unseen (0: no limit)")] = 0.0
    sight_angle: Annotated[
        float, Meta(ge=0, le=2 * math.pi, description="radians of the cone in which opponents are seen (0: all round)")
    ] = 0.0
    hide_teammates: Annotated[bool, Meta(description="that range and cone limit the sight of teammates too")] = False
    masking: Annotated[bool, Meta(description="attend only to teammates within mask_dist")] = False
    mask_dist: Annotated[float, Meta(gt=0, description="the range of masking")] = 1.0
    dropout_masking: Annotated[bool, Meta(description="drop links between teammates at random, anew each step")] = False
    dropout_rate: Annotated[float, Meta(ge=0, le=1, description="the share of links that are dropped")] = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hide_teammates and not (self.sight_range or self.sight_angle):
            raise InputError("--hide-teammates does nothing by itself: add --sight-range or --sight-angle")
        if self.mask_dist != 1 and not self.masking:
            raise InputError("--mask-dist does nothing by itself: add --masking")
        if self.dropout_rate != 0.5 and not self.dropout_masking:
            raise InputError("--dropout-rate does nothing by itself: add --dropout-masking")

    def in_words(self) -> list[str]:
        """A phrase for each limit."""
        limits = {
            f"opponents seen within {self.sight_range:g}": self.sight_range,
            f"opponents seen in a cone of {math.degrees(self.sight_angle):.0f} degrees": self.sight_angle,
            "teammates seen no better": self.hide_teammates,
            f"teammates heard within {self.mask_dist:g}": self.masking,
            f"{self.dropout_rate:.0%} of links between teammates dropped": self.dropout_masking,
        }
        return [words for words, applies in limits.items() if applies]

    @property
    def mask_names(self) -> list[str]:
        """Those that `masks` gives."""
        limits = {
            "sees_team": self.masking or self.dropout_masking or self.hide_teammates,
            "sees_opponents": self.sight_range or self.sight_angle,
        }
        return [name for name, applies in limits.items() if applies]

    def masks(self, own: np.ndarray, opponents: np.ndarray, links: np.ndarray | None) -> dict[str, np.ndarray]:
        """From rows [B, N, 6] and [B, M, 6], whichever of "sees_team" [B, N, N] and "sees_opponents" [B, N, M] apply.

        `links` (bool [B, N, N]) are those that dropout has left.
        """
        masks = {}
        if self.sight_range or self.sight_angle:
            masks["sees_opponents"] = self._in_view(own, opponents)
        if self.masking:
            masks["sees_team"] = np.abs(_offsets(own, own)) <= self.mask_dist
        if self.hide_teammates:
            masks["sees_team"] = masks.get("sees_team", True) & (
                self._in_view(own, own) | np.eye(own.shape[1], dtype=bool)
            )
        if links is not None:
            masks["sees_team"] = masks.get("sees_team", True) & links
        return masks

    def _in_view(self, own: np.ndarray, others: np.ndarray) -> np.ndarray:
        offsets = _offsets(own, others)
        bearing = np.abs(np.angle(offsets * np.exp(-1j * own[..., HEADING, None])))
        return (np.abs(offsets) <= (self.sight_range or np.inf)) & (bearing <= (self.sight_angle or np.inf) / 2)


def _offsets(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """complex [B, N, M]"""
    return (others[..., X] + 1j * others[..., Y])[:, None] - (rows[..., X] + 1j * rows[..., Y])[..., None]
