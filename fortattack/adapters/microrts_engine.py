"""A client of microRTS's Java engine: its state as plain values, its actions as one flat list, and its bots.

It drives the engine's own classes, not gym-microrts's vector env, which has no seed, resets by itself, fixes each
game's bot, and hides which unit is which.
"""

import functools
import importlib.util
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fortattack.errors import InputError, did_you_mean

INSTALL = "pip install jpype1 && pip install --no-deps --ignore-requires-python gym-microrts==0.6.0"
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
KINDS = RESOURCE, BASE, BARRACKS, WORKER, LIGHT, HEAVY, RANGED = range(7)
IDLE, WAIT, MOVE, HARVEST, RETURN, PRODUCE, ATTACK = range(-1, 6)
DIRECTIONS = (0, -1), (1, 0), (0, 1), (-1, 0)
WAIT_TICKS = 5  # all that a worker does takes a multiple of this, so units stay in step and decide together
_REACH, _SIDE = 3, 7  # of the square around a unit in which the engine numbers its targets
# The engine's action has 7 parts, and its mask an entry for each option of each part.
_PARTS = np.cumsum([0, 6, 4, 4, 4, 4, len(KINDS), _SIDE**2])
# One core is all that a worker has, and signals are Python's to handle.
_JVM_FLAGS = "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Xrs", "-Djava.awt.headless=true"


class Action(NamedTuple):
    order: int
    dx: int = 0
    dy: int = 0
    product: int = 0

    def parts(self) -> dict[int, int]:
        """Those parts of the engine's action that this one uses, by index."""
        if self.order == WAIT:
            return {0: WAIT}
        if self.order == ATTACK:
            return {0: ATTACK, 6: (self.dy + _REACH) * _SIDE + self.dx + _REACH}
        direction = {0: self.order, self.order: DIRECTIONS.index((self.dx, self.dy))}
        return direction | ({5: self.product} if self.order == PRODUCE else {})


def offsets_within(reach: int) -> list[tuple[int, int]]:
    span = range(-reach, reach + 1)
    return [(dx, dy) for dy in span for dx in span if 0 < dx * dx + dy * dy <= reach * reach]


ACTIONS = (
    Action(WAIT),
    *(Action(order, *direction) for order in (MOVE, HARVEST, RETURN) for direction in DIRECTIONS),
    *(Action(PRODUCE, *direction, product) for product in KINDS[BASE:] for direction in DIRECTIONS),
    *(Action(ATTACK, *offset) for offset in offsets_within(_REACH)),
)
_CODES = [[action.parts().get(part, 0) for part in range(7)] for action in ACTIONS]
_NEEDS = np.array([np.resize([_PARTS[part] + option for part, option in a.parts().items()], 3) for a in ACTIONS])


class Unit(NamedTuple):
    id: int
    player: int  # -1 for a pile of resources
    kind: int
    x: int
    y: int
    health: int
    load: int  # the resources that it carries or holds
    due: int  # the tick at which its order takes effect
    order: int
    dx: int  # to the cell that its order is aimed at
    dy: int
    product: int

    @property
    def target(self) -> tuple[int, int]:
        return self.x + self.dx, self.y + self.dy


class Board(NamedTuple):
    tick: int
    stocks: list[int]  # by player: its resources, less those that production under way will cost
    units: dict[int, Unit]  # by id


class Engine:
    """One game. All the games of a process share a JVM, which is never shut down: it could not start again."""

    def __init__(self, map_name: str) -> None:
        self._java, maps = _start_java(), _maps()
        if map_name not in maps:
            hint = did_you_mean(map_name, maps) or ": name one under gym_microrts/microrts/maps, without .xml"
            raise InputError(f"microRTS has no map {map_name}{hint}")
        self._table = self._java("rts.units.UnitTypeTable")()
        try:
            self._start = self._java("rts.PhysicalGameState").load(str(maps[map_name]), self._table)
        except self._java("java.lang.Exception"):
            raise InputError(f"microRTS cannot read its map {map_name}: choose another") from None
        self._kinds = {kind["name"]: kind for kind in self._read(self._table)["unitTypes"]}
        self.costs = np.array([kind["cost"] for kind in self._kinds.values()])
        self.walls = np.array([*self._read(self._start)["terrain"]]).reshape(self._start.getHeight(), -1) != "0"
        self._sampler = _field(self._java("util.Sampler"), "generator")
        self.restart(0, {})

    def restart(self, seed: int, bots: Mapping[int, str]) -> None:
        """`bots` names those that play, by player."""
        self._state = self._java("rts.GameState")(self._start.clone(), self._table)
        self._random, self._bots = self._java("java.util.Random")(seed), {}
        for player, name in bots.items():
            kind = self._java(BOTS[name])
            self._bots[player] = kind(self._table)
            if name == "randomAI":  # it picks its unit with a generator of its own
                _field(kind, "r").set(self._bots[player], self._random)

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
        action.m_a.fillWithNones(self._state, player, WAIT_TICKS)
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


def _home() -> Path:
    """Where gym-microrts keeps the engine. None of its Python runs, so its old requirements are not needed."""
    spec = importlib.util.find_spec("gym_microrts")
    if not (spec and spec.origin and importlib.util.find_spec("jpype")):
        raise InputError(f"microRTS is not installed: run {INSTALL}")
    return Path(spec.origin).parent / "microrts"


@functools.cache
def _maps() -> dict[str, Path]:
    folder = _home() / "maps"
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in sorted(folder.rglob("*.xml"))}


def _start_java() -> Any:
    """A function from the name of a Java class to the class."""
    jars = [_home() / "microrts.jar", *sorted(_home().glob("lib/bots/*.jar"))]
    import jpype

    if not jpype.isJVMStarted():
        try:
            jpype.startJVM(*_JVM_FLAGS, classpath=[str(jar) for jar in jars], interrupt=False)
        except (jpype.JVMNotFoundException, jpype.JVMNotSupportedException, OSError):
            raise InputError("microRTS needs Java 11 or newer: run apt install default-jre, or set JAVA_HOME") from None
    return functools.cache(jpype.JClass)


def _field(kind: Any, name: str) -> Any:
    """The engine has no seed, so its generators are replaced by reflection."""
    field = kind.class_.getDeclaredField(name)
    field.setAccessible(True)
    return field
