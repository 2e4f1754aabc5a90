"""Pelita (pip install pelita) as a turn-based game. docs/deploying.md takes it from here to a bot in Pelita's runner.

Two teams of two move in turn through a maze. A bot eats food in the other team's half, and eats bots in its own.
`observe` reads the `Bot` that Pelita hands to any player, so the game and pelita_bot.py see alike.
"""

import functools
import random
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from pelita import game, gamestate_filters, maze_generator, player
from pettingzoo import AECEnv
from scipy.sparse import coo_array, csgraph

MOVES = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)])
PLAYERS = {"smart": player.smart_eating_player, "greedy": player.food_eating_player}
FAR = 30  # steps


@functools.lru_cache(maxsize=256)
def distances(walls: tuple, shape: tuple[int, int]) -> np.ndarray:
    """[x, y, x, y]: the steps between any two cells."""
    free, cells = np.ones(shape, bool), np.arange(shape[0] * shape[1]).reshape(shape)
    free[*np.transpose(walls)] = False
    across, down = cells[:-1][free[:-1] & free[1:]], cells[:, :-1][free[:, :-1] & free[:, 1:]]
    ends = np.r_[across, down], np.r_[across + shape[1], down + 1]
    links = coo_array((np.ones(len(ends[0])), ends), (cells.size, cells.size))
    return csgraph.shortest_path(links, directed=False).clip(max=255).astype(np.uint8).reshape(shape + shape)


def moves_of(bot: Any) -> np.ndarray:
    """Red's half of the maze is blue's turned round, so its moves are too. What one side learns then suits both."""
    return MOVES if bot.is_blue else -MOVES


def observe(bot: Any) -> dict[str, np.ndarray]:
    """How far things are, and which moves lead towards them. No number says which side the bot is on."""
    cells = bot.position + moves_of(bot)
    allowed = np.array([tuple(cell) in bot.legal_positions for cell in cells])
    steps_from = distances(bot.walls, bot.shape)[*cells.T]

    def way_to(targets: list) -> list[float]:
        steps = steps_from[:, *np.transpose(targets)].min(axis=1).astype(float)
        return [min(steps[0] / FAR, 2), 1 / (1 + steps[0]), *((steps[0] - steps[1:]) * allowed[1:])]

    def is_home(who: Any) -> bool:
        return (who.position[0] < who.shape[0] / 2) == who.is_blue

    def row(other: Any) -> list[float]:
        return [1, is_home(other), other.is_noisy, *way_to([other.position])]

    rival = bot.enemy[0]
    own = [is_home(bot), (bot.score - rival.score) / 30, len(rival.food) / 30, *way_to(rival.food), *way_to(bot.food)]
    seen = {"own": own, "teammates": [row(bot.other)], "opponents": [row(each) for each in bot.enemy]}
    return {key: np.array(part, np.float32) for key, part in seen.items()} | {"action_mask": allowed.astype(np.int8)}


def destination(bot: Any, action: int) -> tuple[int, int]:
    x, y = (bot.position + moves_of(bot)[action]).tolist()
    return x, y


class Pelita(AECEnv):
    """Pelita's own rules, a turn at a time. Its own players are bot:smart and bot:greedy."""

    metadata: ClassVar = {"name": "pelita"}
    bots: ClassVar = {"blue": list(PLAYERS), "red": list(PLAYERS)}

    def __init__(self, rounds: int = 300) -> None:
        self.possible_agents = ["blue_0", "red_0", "blue_1", "red_1"]  # in the order of their turns
        self.rounds, self.rng = rounds, random.Random()

    def observation_space(self, agent: str) -> Dict:
        shapes = {"own": (15,), "teammates": (1, 9), "opponents": (2, 9)}
        return Dict({key: Box(-np.inf, np.inf, shape) for key, shape in shapes.items()})

    def action_space(self, agent: str) -> Discrete:
        return Discrete(len(MOVES))

    def reset(self, seed: int | None = None, options: dict | None = None) -> None:
        if seed is not None:
            self.rng.seed(seed)
        self.built_in = (options or {}).get("bots", {})
        teams = [self.ask, self.ask]
        maze = maze_generator.generate_maze(rng=self.rng)
        self.match = game.setup_game(teams, layout_dict=maze, max_rounds=self.rounds, rng=self.rng, print_result=False)
        self.agents = list(self.possible_agents)
        self.rewards, self._cumulative_rewards = dict.fromkeys(self.agents, 0.0), dict.fromkeys(self.agents, 0.0)
        self.terminations, self.truncations = dict.fromkeys(self.agents, False), dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict] = {agent: {} for agent in self.agents}
        self.begin_turn()

    def ask(self, bot: Any, memory: dict) -> tuple[int, int]:
        """Pelita calls this for a move. Unless its own player has the team, the real move comes later, in `step`."""
        self.bot, team = bot, "blue" if bot.is_blue else "red"
        return PLAYERS[self.built_in[team]](bot, memory) if team in self.built_in else bot.position

    def begin_turn(self) -> None:
        """Pelita's `play_turn`, up to the move."""
        match = self.match
        match.update(game.next_round_turn(match))
        for rule in (gamestate_filters.update_food_age, gamestate_filters.relocate_expired_food):
            match.update(rule(match, match["turn"] % 2, game.SHADOW_DISTANCE))
        self.reply = game.request_new_position(match)["move"]
        self.agent_selection, self.view = self.possible_agents[match["turn"]], observe(self.bot)

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        """Only the mover's view is ever acted on."""
        return self.view

    def step(self, action: Any) -> None:
        mover, match, bot = self.agent_selection, self.match, self.bot
        if self.terminations[mover]:
            self._was_dead_step(action)
            return
        before, food = np.subtract(match["kills"], match["deaths"]), len(match["food"][1 - match["turn"] % 2])
        game.apply_move(match, self.reply if mover.partition("_")[0] in self.built_in else destination(bot, action))
        # Pelita's points go to the bot that won or lost them, with a little more for each step towards food.
        points = game.KILL_POINTS * (np.subtract(match["kills"], match["deaths"]) - before).astype(float)
        towards_food = self.view["own"][4 + action] if action else 0
        points[match["turn"]] += food - len(match["food"][1 - match["turn"] % 2]) + 0.1 * towards_food
        self.rewards, self._cumulative_rewards[mover] = dict(zip(self.agents, points.tolist(), strict=True)), 0.0
        self._accumulate_rewards()
        if not match["gameover"]:
            self.begin_turn()
            return
        for turn, agent in enumerate(self.agents):
            self.terminations[agent] = True
            self.infos[agent] = {"score": 0.5 if match["whowins"] == 2 else float(match["whowins"] == turn % 2)}


env = Pelita
