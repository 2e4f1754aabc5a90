import sys
from contextlib import closing

import numpy as np
import pytest

from eval import match
from fortattack.adapters.smax import Smax
from fortattack.envs.arena import random_actions
from fortattack.envs.batched.venue import BatchedVenue
from fortattack.game.drawing.scene import picture_of
from fortattack.utils.errors import InputError
from master import Training

GAME = {
    "env_name": "fortattack.adapters.smax",
    "env_args": {"map": "3s_vs_5z"},
}  # each map is compiled, so there is one
world = pytest.mark.world


def opened(games, seed=0, **options):
    return closing(BatchedVenue("fortattack.adapters.smax:Smax", GAME["env_args"]).open(games, seed, **options))


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "jaxmarl", None)
    with pytest.raises(InputError, match="pip install jaxmarl"):
        Smax(1, np.random.default_rng(0), map="3m")


@world
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"map": "3n"}, "no map 3n: choose from 3m"),
        ({"max_step": 5}, "max_steps"),
        ({"action_type": "continuous"}, "action_type"),
        ({"scenario": "3m"}, "map="),
        ({"smacv2_position_generation": True}, "map sets"),
        ({"unit_type_health": 100}, "no number or switch unit_type_health"),
        ({"walls_cause_death": 2}, "walls_cause_death.*true or false"),
        ({"world_steps_per_env_step": 2.5}, "world_steps_per_env_step"),
        ({"attack_mode": "nearest"}, "closest or random"),
    ],
)
def test_wrong_arguments_are_named(arguments, message, capfd):
    streams = sys.stdout, sys.stderr
    with pytest.raises(InputError, match=message):
        Smax(1, np.random.default_rng(0), **arguments)
    assert (sys.stdout, sys.stderr) == streams
    assert not capfd.readouterr().out


@world
def test_a_whole_number_serves_where_smax_wants_a_float():
    smax = Smax(1, np.random.default_rng(0), map="3m", won_battle_bonus=2, max_steps=50.0)
    smax.reset(np.ones(1, bool))
    smax._games["world"].unit_health[:, 3:] = 0  # the enemy's
    played = smax.step({team: np.full((1, 3), 4) for team in ("ally", "enemy")})
    assert played.teams["ally"].reward.tolist() == [2]


@world
def test_a_shot_hurts_the_unit_in_the_row_that_it_points_at():
    hits = dict.fromkeys(("ally", "enemy"), 0)
    with opened(100) as arena:
        for _ in range(12):  # they walk towards each other. Then the first unit of each team shoots, and the rest stop
            before = {team: arena.game.observe(team) for team in hits}
            rows = {team: obs["action_mask"][:, 0, 5:] for team, obs in before.items()}
            aims = {team: (allowed * np.arange(1, allowed.shape[1] + 1)).argmax(1) for team, allowed in rows.items()}
            actions = {team: np.full(obs["alive"].shape, 4) for team, obs in before.items()}
            for team, forwards in (("ally", 1), ("enemy", 3)):
                actions[team][:, 0] = np.where(rows[team].any(1), 5 + aims[team], forwards)
            paid = arena.step(actions).teams
            for team in hits:
                old, new = (obs["opponents"][:, 0, :, 0] for obs in (before[team], arena.game.observe(team)))
                hurt = (new > 0) & (new < old)
                assert (hurt.nonzero()[1] == aims[team][hurt.nonzero()[0]]).all()
                assert (paid[team].reward[hurt.any(1)] > 0).all()
                hits[team] += hurt.sum()
    assert min(hits.values()) > 10


@world
def test_its_script_beats_idle_play_on_either_side_and_idle_teams_draw():
    teams = {team: ["bot:heuristic", "bot:random"] for team in ("ally", "enemy")}
    ally = match(teams=teams, game=GAME, episodes=60).scores("ally")
    assert ally[0, 1] > 0.8 and ally[1, 0] < 0.05
    (idle,) = match(teams=dict.fromkeys(teams, "bot:idle"), game=GAME, episodes=4).cells
    assert idle.draws["ally"] == 4 and idle.returns["ally"] == 0
    with opened(2) as arena:
        for _ in range(101):
            last = arena.step({team: np.full((2, size), 4) for team, size in arena.team_sizes.items()})
    assert last.done.all() and last.teams["ally"].truncated.all() and (last.teams["ally"].score == 0.5).all()


@world
def test_the_scene_names_the_unit_in_each_row_and_the_way_of_each_move():
    with opened(1) as arena:
        for action, way in enumerate((1j, 1, -1j, -1)):
            before = arena.scene(0).agents
            arena.step({team: np.full((1, size), action) for team, size in arena.team_sizes.items()})
            assert arena.action_names["enemy"][action] == {1j: "up", 1: "right", -1j: "down", -1: "left"}[way]
            assert all(((body.at - before[name].at) / way).real > 0 for name, body in arena.scene(0).agents.items())
        for _ in range(5):  # until they see each other
            arena.step({"ally": np.full((1, 3), 1), "enemy": np.full((1, 5), 3)})
        bodies, checked = arena.scene(0).agents, set()
        for name, body in bodies.items():
            team, slot = name.split("_")
            for side, others in body.rows.items():
                for row, other in zip(arena.observe(team)[side][0, int(slot)], others, strict=True):
                    if row.any():  # its health, and then its offset over the range of sight
                        assert np.angle(complex(*row[1:3]) / (bodies[other].at - body.at)) == pytest.approx(0, abs=1e-3)
                        checked.add((team, side))
    assert len(checked) == 4


@world
def test_a_saved_arena_goes_on_as_the_first_does():
    def played(arena):
        rng = np.random.default_rng(1)
        for _ in range(10):
            arena.reset(arena.step(random_actions(arena, rng)).done | (rng.random(131) < 0.2))
        return arena.observe("ally"), picture_of(arena, 130)

    with opened(131, state=True) as first, opened(131, seed=1, state=True) as second:
        first.reset(np.ones(131, bool), {"enemy": ["heuristic"] * 131})
        played(first)
        second.load_state_dict(first.state_dict())
        np.testing.assert_equal(first.observe("enemy"), second.observe("enemy"))
        np.testing.assert_equal(played(first), played(second))


@world
def test_every_start_is_new_and_follows_from_the_seed():
    def starts(arena):
        arena.reseed(7)
        seen = []
        for _ in range(3):
            arena.reset(np.ones(100, bool))
            seen.append(arena.game.state().copy())
        return np.concatenate(seen)

    with opened(100) as arena:
        first = starts(arena)
        assert len(np.unique(first, axis=0)) == 300
        np.testing.assert_equal(starts(arena), first)


@world
def test_a_league_trains_on_the_tuned_path_with_the_script_in_its_pool(tmp_path, no_pictures):
    pool = {"enemy": {"pool": ["bot:heuristic"]}}
    training = Training(**GAME, teams=pool, league=True, num_games=32, num_frames=1000, threads=1, save_dir=tmp_path)
    training.run(progress=False)
    policy = training.master.rosters["ally"].players[0].policy
    assert policy.route().kernels and policy.network.architecture.points_at == "opponents"
    assert match(teams={"ally": str(tmp_path), "enemy": "bot:heuristic"}, game=GAME, episodes=4).episodes == 4


@world
def test_the_shipped_player_beats_the_script_that_random_play_never_does():
    table = match(teams={"ally": ["zoo:smax", "bot:random"], "enemy": "bot:heuristic"}, game=GAME, episodes=40)
    shipped, random = table.win_rates("ally")[:, 0]
    assert shipped > 0.5 and random == 0
