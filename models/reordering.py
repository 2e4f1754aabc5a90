"""Lets a network play a game that lists the same parts in another order. Shapes: B games, N agents.

`master/players/fitting.py` works out the order, from the parts' names.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fortattack.envs.entities import OWN, TEAMMATES, key_of
from fortattack.envs.spaces import Shapes
from models.layers.basic import constant


@dataclass(frozen=True)
class Source:
    """Where, in the game's observation, one kind of agent finds what its network reads."""

    slots: slice
    shapes: Shapes  # of this kind, in the game
    columns: np.ndarray  # for each column of the network's "own": one of the game's, or of its teammates' rows after it
    maps: dict[str, str]  # for each of the network's maps, the game's

    def read(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        def crop(name: str) -> Tensor:
            return inputs[key_of(name)][:, self.slots, *map(slice, self.shapes[name])]

        flat = crop(OWN)
        if self.columns.size > flat.shape[-1]:
            flat = torch.cat([flat, crop(TEAMMATES).flatten(2)], dim=-1)
        own = flat.index_select(-1, constant(self.columns, flat.device))
        return {OWN: own} | {key_of(ours): crop(theirs) for ours, theirs in self.maps.items()}


@dataclass(frozen=True)
class Reordering:
    sources: tuple[Source, ...]
    choices: tuple[int, ...]  # in the game's order
    outputs: np.ndarray | None  # [N or 1, the game's outputs]: which of the network's each is, unless they are the same

    def read(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """The game's observation as the network learnt to see it."""
        return inputs | join_kinds([source.read(inputs) for source in self.sources])

    def write(self, logits: Tensor) -> Tensor:
        """The network's outputs [B, N, outputs] in the order of the game's actions."""
        if self.outputs is None:
            return logits
        return logits.gather(-1, constant(self.outputs, logits.device).expand(*logits.shape[:2], -1))


def join_kinds(kinds: Sequence[dict[str, Tensor]]) -> dict[str, Tensor]:
    """Each kind's parts [B, n, ...] as the team's [B, N, ...], with zeros where a kind's are smaller or missing."""
    if len(kinds) == 1:
        return kinds[0]
    joined = {}
    for name in dict.fromkeys(name for parts in kinds for name in parts):
        present = [parts[name] for parts in kinds if name in parts]
        # A traced graph cannot take the larger of two lengths that are left free, but it can add them.
        sizes = zip(*(part.shape[2:] for part in present), strict=True)
        room = [max(each) if all(type(size) is int for size in each) else sum(each) for each in sizes]
        blocks = []
        for parts in kinds:
            part = parts.get(name, parts[OWN].new_zeros(*parts[OWN].shape[:2], *[1] * len(room)))
            gaps = [gap for size, has in zip(room, part.shape[2:], strict=True) for gap in (size - has, 0)]
            blocks.append(functional.pad(part, gaps[::-1]))
        joined[name] = torch.cat(blocks, dim=1)
    return joined
