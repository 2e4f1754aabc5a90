import random
from pathlib import Path

import numpy as np
import pytest

import fortattack
from fortattack import InputError, PettingZooVenue
from fortattack.game.arena import FortArena, FortVenue
from fortattack.game.sight import Sight
from fortattack.utils.plugins import load
from master import NetworkPolicy, Player, Roster, Training, load_team
from master.cluster import using_threads
from master.config.settings import NetworkSettings
from master.players.architectures import architecture_for
from master.rollout.collector import Collector
from master.runs.checkpoint import Checkpoint
from master.runs.loading import load_player
from models import PublishedNetwork
from models.build import build_network

TESTS = Path(__file__).parents[1]
RELAY, SKIRMISH = f"{TESTS}/deploying/relay.py:Relay", f"{TESTS}/skirmish.py:Skirmish"
Relay, Skirmish = load(RELAY), load(SKIRMISH)


class Spy(NetworkPolicy):
    """Keeps the probabilities of the living."""

    def act(self, seen, memory, rng):
        self.probs.append(self.explain(seen, memory).probs[seen["alive"]])
        return super().act(seen, memory, rng)


def spy(arena, team, **settings):
    network = build_network(architecture_for(NetworkSettings(width=16, **settings), arena, team), seed=1)
    for name, weight in network.named_parameters():
        weight.data *= 50 if name.endswith("head.weight") else 1
    policy = Spy(network)
    policy.probs = []
    return policy


@pytest.fixture(autouse=True)
def one_thread():
    with using_threads(1):
        yield


def play(env, *teams, seed=0):
    """One episode. Gives its actions, and the last infos."""
    (seen, infos), moves = env.reset(seed=seed), []
    for team in teams:
        team.reset()
    while env.agents:
        moves.append({agent: move for team in teams for agent, move in team.act(seen, infos, env.agents).items()})
        seen, *_, infos = env.step(moves[-1])
    return moves, infos


@pytest.mark.parametrize("masks", ["info", "observation"])
def test_it_plays_as_training_does_through_masks_births_and_deaths(masks):
    arena = PettingZooVenue(RELAY, {"masks": masks}).open(1)
    try:
        policy = spy(arena, "crew", recurrent=True)
        rosters = {"crew": Roster([Player("", policy)]), "rival": Roster([load_player("bot:idle", "rival", arena)])}
        collector, noise = Collector(arena, rosters, np.random.default_rng(0)), np.full((1, 2), 0.5, np.float32)
        policy.act = lambda seen, *rest: Spy.act(policy, seen | {"noise": noise}, *rest)
        for _ in range(5):
            moves = collector.decide()
            collector.advance(moves, arena.step({team: move.actions for team, move in moves.items()}))
    finally:
        arena.close()
    expected, state = np.concatenate(policy.probs), random.getstate()
    teams = (
        load_team(Player("", policy), "crew", Relay, {"masks": masks}),
        load_team("bot:idle", "rival", Relay, {"masks": masks}),
    )
    assert random.getstate() == state
    for _ in range(2):
        policy.probs.clear()
        play(Relay(masks), *teams)
        np.testing.assert_allclose(np.concatenate(policy.probs), expected, rtol=1e-6)
    assert len(expected) == 7
    assert (expected == 0).sum() == 7


@pytest.mark.parametrize(
    ("game", "arguments"), [("Unlike", {}), ("Echo", {"action": "mixed"}), ("Echo", {"action": "multi"})]
)
def test_any_spaces_get_actions_of_their_own(game, arguments):
    factory = load(f"{TESTS}/master/tiny_games.py:{game}")
    env, team = factory(**arguments), load_team("bot:random", "crew", factory, arguments, seed=1)
    network = load_team(Player("", spy(team._game, "crew")), "crew", factory, arguments)
    for (moves,), _ in (play(env, team), play(env, network)):
        assert list(moves) == ["crew_0", "crew_1"]
        assert all(env.action_space(agent).contains(move) for agent, move in moves.items())


def test_a_run_brings_its_teams_arguments_and_teammates(tmp_path):
    teams = {"home": {"agents": ["red_*"], "slots": ["1=bot:idle"]}, "away": {"agents": ["blue_*"]}}
    game = {"env_name": SKIRMISH, "env_args": {"red": 4}, "teams": teams, "workers": 1, "threads": 1}
    run = Training(**game, width=16, num_games=2, num_steps=4, num_frames=8, save_dir=str(tmp_path)).run().path
    first, second = ([load_team(run, team, SKIRMISH, seed=2) for team in teams] for _ in range(2))
    moves, _ = play(Skirmish(red=4), *first)
    assert moves == play(Skirmish(red=4), *second)[0]
    assert {move.get("red_1", 0) for move in moves} == {0} != {move.get("red_3", 0) for move in moves}
    assert play(
        Skirmish(red=5),
        load_team(run, "home", lambda: Skirmish(red=5)),
        load_team("bot:idle", "blue", Skirmish, {"red": 5}),
    )
    with pytest.raises(InputError, match="red_4 is not in the game's possible_agents: give env_args"):
        first[0].act(*Skirmish(red=5).reset())
    with pytest.raises(InputError, match=r"trained on .*skirmish\.py:Skirmish: if you trust that game"):
        load_team(run, "home")


@pytest.mark.parametrize(
    ("team", "player", "rival"), [("guards", "zoo:guards", "bot:flank"), ("attackers", "zoo:attackers", "bot:patrol")]
)
def test_fortattack_players_make_the_moves_that_they_make_in_its_arena(team, player, rival):
    players = {team: player, "guards" if team == "attackers" else "attackers": rival}
    env = fortattack.parallel_env(num_guards=4, num_attackers=6)
    teams = {name: load_team(who, name, seed=0, deterministic=True) for name, who in players.items()}
    arena, (seen, _) = FortArena(env.game), env.reset(seed=1)
    policies = {name: load_player(who, name, arena, deterministic=True).policy for name, who in players.items()}
    rngs = {name: np.random.default_rng(0) for name in players}
    while env.agents:
        moves = teams["guards"].act(seen) | teams["attackers"].act(seen)
        assert list(moves) == env.agents
        for name, policy in policies.items():
            obs = arena.observe(name)
            expected = policy.act(obs, policy.blank_memory(*obs["alive"].shape), rngs[name]).actions[obs["alive"]]
            assert [move for agent, move in moves.items() if agent.startswith(name[:-1])] == expected.tolist()
        seen = env.step(moves)[0]
    assert not env.game.state[..., 0].all()


def test_a_player_keeps_the_sight_that_it_trained_with(tmp_path, monkeypatch):
    sight, env, shown = {"sight_range": 1.6, "masking": True, "mask_dist": 0.08}, fortattack.parallel_env(), []
    Checkpoint({"guards": spy(FortVenue().open(1), "guards").state_dict()}, sight).save(tmp_path / "near.pt")
    act = NetworkPolicy.act
    monkeypatch.setattr(NetworkPolicy, "act", lambda self, seen, *rest: shown.append(seen) or act(self, seen, *rest))
    load_team(tmp_path / "near.pt", "guards", fortattack.parallel_env).act(*env.reset(seed=0))
    for key in ("sees_team", "sees_opponents"):
        assert 0 < shown[0][key].mean() < 1
        np.testing.assert_array_equal(shown[0][key], FortArena(env.game, Sight(**sight)).observe("guards")[key])


def test_whatever_cannot_be_right_is_refused():
    flat = Player("flat", spy(FortVenue().open(1), "guards", network="mlp"))
    faults = {
        "raw headings": lambda: load_team(Player("old", NetworkPolicy(PublishedNetwork())), "guards"),
        "plays only 5 guards against 5": lambda: load_team(flat, "guards").act(*fortattack.parallel_env(5, 3).reset()),
        "trained on another game": lambda: load_team(flat, "red", Skirmish),
        "no team crews: choose from crew, rival": lambda: load_team("bot:idle", "crews", Relay),
        r"call act\(observations, infos\)": lambda: load_team("bot:idle", "crew", Relay).act(Relay().reset()[0]),
        "red_0 is no agent of FortAttack": lambda: load_team("bot:idle", "guards").act(*Skirmish().reset()),
        "expected a dict by agent": lambda: load_team("bot:idle", "guards").act(Skirmish().reset()),
        "crew_0 holds NaN": lambda: load_team("bot:idle", "crew", Relay).act({"crew_0": {"own": [0, np.nan]}}, {}),
    }
    for message, attempt in faults.items():
        with pytest.raises(InputError, match=message):
            attempt()
