"""A player is matched to a game by the names of its parts, and acts on what it sees itself."""

import json

import numpy as np
import onnxruntime
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from pettingzoo import ParallelEnv

from fortattack import Arena, InputError, PettingZooVenue, TeamStep, Transition
from fortattack_cli import main
from master import PPO, NetworkPolicy, Training, load_policy, load_team
from master.config.settings import NetworkSettings
from master.players.architectures import architecture_for, fit_to_game
from models.build import build_network

pytestmark = pytest.mark.usefixtures("one_thread", "no_workers", "no_pictures")

FLAT = {"target": Box(-1, 1, (3,)), "teammates": Box(-1, 1, (1, 2)), "decoy": Box(-1, 1, (3,))}
MAPS = {"near": Box(-1, 1, (3, 3, 1)), "far": Box(-1, 1, (4, 4, 2))}
ACTIONS = {"throttle": Box(-1, 1, (1,)), "gears": MultiDiscrete([2, 3]), "steer": Box(-1, 1, (2,)), "horn": Discrete(4)}


class Car(ParallelEnv):
    """Shows the same numbers under each key, in whichever order it lists them."""

    metadata = {}  # noqa: RUF012
    possible_agents = ("crew_0", "crew_1")

    def __init__(self, backwards=False, maps=False, composite=False, unlike=False, changes=()):
        self.order, self.unlike = -1 if backwards else 1, unlike
        self.parts = FLAT | (MAPS if maps else {}) | {key: Box(-1, 1, (size,)) for key, size in changes if size}
        self.parts = {key: part for key, part in self.parts.items() if (key, 0) not in changes}
        self.composite = composite

    def listed(self, parts, agent, spare):
        return Dict(
            [item for item in parts.items() if not (self.unlike and agent == "crew_1" and item[0] in spare)][
                :: self.order
            ]
        )

    def observation_space(self, agent):
        return self.listed(self.parts, agent, ("decoy", "near"))

    def action_space(self, agent):
        return self.listed(ACTIONS, agent, ("gears", "throttle")) if self.composite else Discrete(3)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        views = {}
        for slot, agent in enumerate(self.agents):
            parts = self.observation_space(agent).items()
            views[agent] = {k: np.random.default_rng([slot, *k.encode()]).uniform(-1, 1, p.shape) for k, p in parts}
        return views, {agent: {} for agent in self.agents}

    def step(self, actions):
        views, infos = self.reset()
        self.agents = []
        return views, dict.fromkeys(views, 1.0), dict.fromkeys(views, True), dict.fromkeys(views, False), infos


def fresh(folder, game, **settings):
    arena = PettingZooVenue(Car, game).open(1)
    try:
        network = build_network(architecture_for(NetworkSettings(width=16, **settings), arena, "crew"), seed=0)
    finally:
        arena.close()
    for name, weight in network.named_parameters():
        weight.data *= 100 if name.endswith("head.weight") else 1
    return NetworkPolicy(network).save(folder / "crew.pt")


@pytest.mark.parametrize("network", ["default", "mlp"])
@pytest.mark.parametrize(
    "game", [{}, {"maps": True, "composite": True}, {"maps": True, "composite": True, "unlike": True}], ids=str
)
def test_the_order_of_a_games_keys_changes_no_move(tmp_path, network, game):
    player, moves = fresh(tmp_path, game, network=network), []
    for backwards in (False, True):
        arguments = game | {"backwards": backwards}
        moves.append(load_team(player, "crew", Car, arguments, deterministic=True).act(*Car(**arguments).reset()))
    for agent, move in moves[0].items():
        for key in move if game else ():
            np.testing.assert_allclose(moves[1][agent][key], move[key], atol=1e-5, err_msg=key)
    assert game or moves[0] == moves[1]


def test_a_run_goes_on_learning_the_same_in_a_game_with_another_order(tmp_path):
    player, weights = fresh(tmp_path, {}, normalize_observations=True), []
    for backwards in (False, True):
        game = {"env_name": Car, "env_args": {"backwards": backwards}, "teams": {"crew": {"start": str(player)}}}
        training = Training(**game, num_games=4, num_steps=2, num_frames=16, seed=0, save_dir=tmp_path / str(backwards))
        assert "tuned path (CPU" in training.paths["crew"]
        weights.append(load_policy(training.run().path, "crew").network.state_dict())
    for name, weight in weights[0].items():
        np.testing.assert_allclose(weights[1][name], weight, atol=1e-5, err_msg=name)
    assert weights[0]["members.0.normalisers.own.mean"].abs().min() > 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([("target", 4)], "the player's `target` has 3 columns, and this game's has 4"),
        ([("fuel", 1)], "this game has `fuel`, which the player never had"),
        ([("decoy", 0), ("lure", 3)], "the player has `decoy`, and this game has only target, lure"),
    ],
)
def test_a_misfit_is_refused_in_the_games_own_keys(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        load_team(fresh(tmp_path, {}), "crew", Car, {"changes": changes})


def test_an_onnx_file_names_its_parts_in_order(tmp_path, capsys):
    player = fresh(tmp_path, {"maps": True, "composite": True})
    assert main(["export", str(player), "--out", str(tmp_path / "crew.onnx")]) == 0
    assert "parts   own: target (3), decoy (3)" in capsys.readouterr().out
    stored = onnxruntime.InferenceSession(tmp_path / "crew.onnx").get_modelmeta().custom_metadata_map["parts"]
    assert json.loads(stored) == {
        "own": [["target", 3], ["decoy", 3]],
        "map0": [["near", 9]],
        "map1": [["far", 32]],
        "probs": [["gears", 2], ["gears", 3], ["horn", 4]],
        "mean": [["throttle", 1], ["steer", 2]],
    }


class Cards(Arena):
    """Each agent sees its own card, and a map whose name is also that of an array in PPO's batch."""

    team_sizes, action_space = {"crew": 2}, Discrete(3)

    def reset(self, mask):
        self.cards = np.eye(3)[self.rng.integers(3, size=(self.num_games, 2))]

    def observe(self, team):
        return {
            "alive": self.cards.any(-1),
            "own": self.cards,
            "targets": np.tile(self.cards[:, :, None, None], (2, 2, 1)),
        }

    def step(self, actions):
        done, never = np.ones(self.num_games, bool), np.zeros((self.num_games, 2), bool)
        return Transition({"crew": TeamStep(1.0 * actions["crew"], ~never, never, 0.5 * done)}, done)


@pytest.mark.parametrize(("settings", "hears"), [({}, False), ({"critic": "own", "rounds": 1}, True)])
def test_agents_hear_what_teammates_see_only_if_messages_are_asked_for(settings, hears):
    master = Training(env_name=Cards, num_games=4, test=True, **settings).master
    policy, seen = master.rosters["crew"].players[0].policy, master.arena.observe("crew")
    fit_to_game(policy, "", master.arena, "crew")
    other = seen | {"own": np.concatenate([seen["own"][:, :1], 1 - seen["own"][:, 1:]], axis=1)}
    before, after = (policy.explain(obs, policy.blank_memory(4, 2)).probs[:, 0] for obs in (seen, other))
    assert np.array_equal(before, after) != hears


class Watcher(PPO):
    def extra_loss(self, batch, output):
        type(self).shapes = {
            key: tuple(tensor.shape[1:]) for key, tensor in (batch | {"hidden": output.hidden}).items()
        }
        return 0.0


def test_a_learner_gets_the_games_own_keys(tmp_path):
    small = {"algo": Watcher, "width": 16, "num_games": 4, "num_steps": 2, "num_frames": 8}
    Training(env_name=Car, env_args={"maps": True, "unlike": True}, save_dir=tmp_path / "car", **small).run()
    expected = {"own": (2, 6), "teammates": (2, 1, 2), "map0": (2, 4, 4, 2), "hidden": (2, 16)}
    assert {key: Watcher.shapes[key] for key in expected} == expected
    Training(env_name=Cards, save_dir=tmp_path / "cards", **small).run()
    assert (Watcher.shapes["map/targets"], Watcher.shapes["targets"]) == ((2, 2, 2, 3), (2, 2))
