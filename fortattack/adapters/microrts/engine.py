"""A client of microRTS's Java engine: it reads the board, gives orders and runs the bots.

It drives the engine's own classes, not gym-microrts's vector env, which has no seed, resets by itself, fixes each
game's bot, and hides which unit is which.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from fortattack.adapters.microrts.board import (
    ACTIONS,
    ATTACK,
    DIRECTIONS,
    HARVEST,
    IDLE,
    KINDS,
    PRODUCE,
    REACH,
    WAIT,
    Action,
    Board,
    Unit,
)
from fortattack.adapters.microrts.java import maps, private_field, start_java
from fortattack.utils.errors import InputError, did_you_mean

BOTS = {  # under gym-microrts's names
    "passiveAI": "ai.PassiveAI",
    "randomAI": "ai.RandomBiasedSingleUnitAI",
    "randomBiasedAI": "ai.RandomBiasedAI",
    "workerRushAI": "ai.abstraction.WorkerRush",
    "lightRushAI": "ai.abstraction.LightRush",
    **{
        name: f"ai.abstraction.partialobservability.{name}"
        for name in ("POWorkerRush", "POLightRush", "POHeavyRush", "PORangedRush")
    },
    "coacAI": "ai.coac.CoacAI",
    "naiveMCTSAI": "ai.mcts.naivemcts.NaiveMCTS",
    "mixedBot": "ai.JZ.MixedBot",
    "rojo": "ai.competition.rojobot.Rojo",
    "izanagi": "ai.competition.IzanagiBot.Izanagi",
    "tiamat": "ai.competition.tiamat.Tiamat",
    "droplet": "GNS.Droplet",
    "mayari": "mayariBot.mayari",
    "guidedRojoA3N": "ai.competition.GRojoA3N.GuidedRojoA3N",
}
_WAIT_TICKS = 5  # all that a worker does takes a multiple of this, so units stay in step and decide together
_SIDE = 2 * REACH + 1  # of the square around a unit in which the engine numbers its targets
# The engine's action has 7 parts, and its mask an entry for each option of each part.
_PARTS = np.cumsum([0, 6, 4, 4, 4, 4, len(KINDS), _SIDE**2])


def _parts(action: Action) -> dict[int, int]:
    """Those parts of the engine's action that this one uses, by index."""
    order, dx, dy, product = action
    if order == WAIT:
        return {0: WAIT}
    if order == ATTACK:
        return {0: ATTACK, 6: (dy + REACH) * _SIDE + dx + REACH}
    return {0: order, order: DIRECTIONS.index((dx, dy))} | ({5: product} if order == PRODUCE else {})


# For each of the ACTIONS: the engine's 7 numbers, and the entries of its mask that must all be set.
_CODES = [[_parts(action).get(part, 0) for part in range(7)] for action in ACTIONS]
_NEEDS = np.array([np.resize([_PARTS[part] + option for part, option in _parts(a).items()], 3) for a in ACTIONS])


class Engine:
    """One game. All the games of a process share a JVM."""

    def __init__(self, map_name: str) -> None:
        self._java, files = start_java(), maps()
        if map_name not in files:
            hint = did_you_mean(map_name, files) or ": name one under gym_microrts/microrts/maps, without .xml"
            raise InputError(f"microRTS has no map {map_name}{hint}")
        self._table = self._java("rts.units.UnitTypeTable")()
        try:
            self._start = self._java("rts.PhysicalGameState").load(str(files[map_name]), self._table)
        except self._java("java.lang.Exception"):
            raise InputError(f"microRTS cannot read its map {map_name}: choose another") from None
        self._kinds = {kind["name"]: kind for kind in self._read(self._table)["unitTypes"]}
        self.costs = np.array([kind["cost"] for kind in self._kinds.values()])
        self.walls = np.array([*self._read(self._start)["terrain"]]).reshape(self._start.getHeight(), -1) != "0"
        self._sampler = private_field(self._java("util.Sampler"), "generator")
        self.restart(0, {})

    def restart(self, seed: int, bots: Mapping[int, str]) -> None:
        """`bots` names those that play, by player."""
        self._state = self._java("rts.GameState")(self._start.clone(), self._table)
        self._random, self._bots = self._java("java.util.Random")(seed), {}
        for player, name in bots.items():
            kind = self._java(BOTS[name])
            self._bots[player] = kind(self._table)
            if name == "randomAI":  # it picks its unit with a generator of its own
                private_field(kind, "r").set(self._bots[player], self._random)

    def board(self) -> Board:
        state = self._read(self._state)
        orders = {order["ID"]: order for order in state["actions"]}
        units = {unit["ID"]: self._unit(unit, orders.get(unit["ID"])) for unit in state["pgs"]["units"]}
        stocks = [player["resources"] for player in state["pgs"]["players"]]
        for unit in units.values():
            if unit.order == PRODUCE:
                stocks[unit.player] -= int(self.costs[unit.product])
        return Board(state["time"], stocks, units)

    def legal(self, unit: Unit) -> np.ndarray:
        """bool [actions], for an idle unit. The engine ignores here what other orders under way have claimed."""
        mask = self._java("int[]")(int(_PARTS[-1]))
        self._java("rts.UnitAction").getValidActionArray(
            self._state.getUnit(unit.id), self._state, self._table, mask, _SIDE, 0
        )
        return np.asarray(mask)[_NEEDS].all(axis=1)

    def issue(self, orders: Mapping[Unit, int]) -> None:
        """Start indices into `ACTIONS`, and the bots' orders, all chosen on the same board. Other idle units wait."""
        self._sampler.set(None, self._random)  # the random bots of every game draw from this one static field
        for action in [self._player_action(player, orders) for player in (0, 1)]:
            self._state.issueSafe(action)

    def run(self, last_tick: int) -> bool:
        """Play on until an order takes effect, or until `last_tick`. Returns whether a side has been wiped out."""
        ticks = min(self._state.getNextChangeTime(), last_tick) - self._state.getTime()
        return any(self._state.cycle() for _ in range(max(ticks, 1)))

    def picture(self, side: int = 480) -> np.ndarray:
        """uint8 [side, side, 3], as the engine draws it."""
        kind = self._java("java.awt.image.BufferedImage")
        image, panel = kind(side, side, kind.TYPE_3BYTE_BGR), self._java("gui.PhysicalGameStatePanel")(self._state)
        panel.setSize(side, side)
        panel.paint(image.createGraphics())
        pixels = np.asarray(image.getRaster().getDataBuffer().getData())
        return pixels.view(np.uint8).reshape(side, side, 3)[..., ::-1].copy()

    def _player_action(self, player: int, orders: Mapping[Unit, int]) -> Any:
        if player in self._bots:
            return self._bots[player].getAction(player, self._state)
        width = self.walls.shape[1]
        rows = [[u.y * width + u.x, *_CODES[index]] for u, index in orders.items() if u.player == player and index]
        action = self._java("rts.PlayerAction").fromActionArrays(
            self._java("int[][]")(rows), self._state, self._table, player, _SIDE
        )
        action.m_a.fillWithNones(self._state, player, _WAIT_TICKS)
        return action.m_a

    def _unit(self, unit: dict[str, Any], order: dict[str, Any] | None) -> Unit:
        kind, x, y = self._kinds[unit["type"]], unit["x"], unit["y"]
        body = unit["ID"], unit["player"], kind["ID"], x, y, unit["hitpoints"], unit["resources"]
        if order is None:
            return Unit(*body, 0, IDLE, 0, 0, 0)
        action, start = order["action"], order["time"]
        if action["type"] == WAIT:
            return Unit(*body, start + action.get("parameter", 0), WAIT, 0, 0, 0)
        if action["type"] == ATTACK:
            return Unit(*body, start + kind["attackTime"], ATTACK, action["x"] - x, action["y"] - y, 0)
        dx, dy = DIRECTIONS[action["parameter"]]
        if action["type"] == PRODUCE:
            product = self._kinds[action["unitType"]]
            return Unit(*body, start + product["produceTime"], PRODUCE, dx, dy, product["ID"])
        ticks = kind["harvestTime" if action["type"] == HARVEST else "moveTime"]  # it ignores its own returnTime
        return Unit(*body, start + ticks, action["type"], dx, dy, 0)

    def _read(self, thing: Any) -> Any:
        """One call for a whole state is far cheaper than one for each field."""
        writer = self._java("java.io.StringWriter")()
        thing.toJSON(writer)
        return json.loads(str(writer.toString()))
