"""Programs that a user of the release could have written."""

import gymnasium
import numpy as np
import pytest
import released_runs as stored
import torch
from eval.lineup import lined_up
from eval.picking import Pick
from eval.replay import Replay
from eval.retake import retake
from fortattack.arena import TeamStep, Transition, select_games
from fortattack.bots import BOTS
from fortattack.fort_arena import FortVenue
from fortattack.sight import Sight
from fortattack.spaces import Actions, Kind, TeamSpace

import eval
from eval.page import base_css, fragment, standalone
from eval.play import seat
from fortattack import Action, FortArena, Game, Outcome, Rules
from fortattack.envs.arena import Arena, Venue
from master import (
    PPO,
    Budget,
    Callback,
    Decision,
    Insight,
    LearnerSettings,
    Master,
    Matchmaker,
    NetworkPolicy,
    Player,
    Policy,
    Roster,
    Training,
    load_policy,
)
from models import GeneralNetwork, Network, Output, PublishedNetwork, TeamNetwork, UnsharedNetwork

SMALL = {"num_guards": 2, "num_attackers": 2}


class Climber(Policy):
    """Runs for the door, from FortAttack's rows."""

    def explain(self, seen, memory):
        assert seen["opponents"].shape[::2] == (len(seen["time_left"]), 6)
        x = seen["own"][..., 1]
        sideways = np.where(x > 0, Action.PUSH_LEFT, Action.PUSH_RIGHT)
        return Insight(np.eye(8, dtype=np.float32)[np.where(abs(x) > 0.1, sideways, Action.PUSH_UP)])

    def act(self, seen, memory, rng):
        return Decision(self.explain(seen, memory).probs.argmax(-1), memory)


class Events(Callback):
    def __init__(self):
        self.log = []

    def on_start(self, master):
        self.log.append("start")

    def on_step(self, master, actions):
        self.log.append(actions["guards"].shape)

    def on_update(self, master, metrics):
        self.log.append((master.clock.update, metrics["env_steps"]))

    def on_end(self, master):
        self.log.append("end")

    def close(self):
        self.log.append("close")


class LastPlayer(Matchmaker):
    def __init__(self):
        self.met, self.lengths = [], []

    def draw(self, rosters, count, rng):
        return {team: np.full(count, len(roster.players) - 1) for team, roster in rosters.items()}

    def record(self, master, episodes):
        self.met += episodes.players["attackers"].tolist()
        self.lengths += episodes.length.tolist()
        assert episodes.scores["guards"].shape == episodes.returns["guards"].shape == episodes.fair.shape
        return {"met": len(episodes)}


class Reinforce:
    """A learner with no base class, which reads the rollout and calls the network itself."""

    replay = None

    def __init__(self, policy):
        self.policy, self.optimiser = policy, torch.optim.SGD(policy.network.parameters(), lr=0.1)

    def wrap_horizon(self, rollout, played):
        assert rollout.values.shape == rollout.next_values.shape == (*played.shape, 2)
        assert rollout.terminated.shape == rollout.truncated.shape == played.shape
        assert rollout.done.shape == rollout.score.shape == played.shape[:2]
        self.rollout, self.mask = rollout, torch.from_numpy(played & rollout.alive).flatten(0, 1)

    def update(self, progress):
        rollout = self.rollout
        inputs = {key: torch.from_numpy(array).flatten(0, 1) for key, array in rollout.observations.items()}
        actions, reward, before = (
            torch.from_numpy(array).flatten(0, 1) for array in (rollout.actions, rollout.reward, rollout.log_prob)
        )
        log_prob = self.policy.network(inputs).logits.log_softmax(-1).gather(-1, actions[..., None])[..., 0]
        self.optimiser.zero_grad()
        (-log_prob * reward)[self.mask].mean().backward()
        self.optimiser.step()
        return {"drift": (log_prob - before)[self.mask].abs().max().item(), "progress": progress}

    def state_dict(self):
        return {}

    def load_state_dict(self, state):
        pass


class Guess(Arena):
    """An agent scores by naming the coin that it sees, and an episode is one step."""

    def __init__(self, num_games, seed):
        self.num_games, self.rng, self.closed = num_games, np.random.default_rng(seed), False
        self.team_sizes, actions = {"left": 2, "right": 2}, Actions((2,))
        self.spaces = {
            team: TeamSpace(actions, (Kind((f"{team}_0", f"{team}_1"), {"vector": (2,)}, actions),))
            for team in self.team_sizes
        }
        self.coins = self.rng.integers(2, size=(num_games, 2))

    def observe(self, team):
        return {"alive": np.ones((self.num_games, 2), bool), "0/vector": np.eye(2, dtype=np.float32)[self.coins]}

    def step(self, actions):
        reward = {team: (actions[team] == self.coins).astype(np.float32) for team in self.team_sizes}
        lead = np.sign(reward["left"].sum(1) - reward["right"].sum(1))
        ended, done = np.ones((self.num_games, 2), bool), np.ones(self.num_games, bool)
        scores = {"left": (1 + lead) / 2, "right": (1 - lead) / 2}
        teams = {team: TeamStep(reward[team], ended, ~ended, scores[team]) for team in reward}
        return Transition(teams, done, done.copy(), {"heads": self.coins.mean(1)})

    def reset(self, mask, bots=None):
        self.coins[mask] = self.rng.integers(2, size=(mask.sum(), 2))

    def state_dict(self):
        return {}

    def load_state_dict(self, state):
        pass

    def close(self):
        self.closed = True


class GuessVenue(Venue):
    name = "guess"

    def open(self, num_games, seed=0, *, state=False):
        self.last = Guess(num_games, seed)
        return self.last


class Linear(Network):
    def __init__(self):
        super().__init__()
        self.architecture = {"kind": "linear"}
        self.weight = torch.nn.Parameter(torch.zeros(6, 10))

    def forward(self, inputs, attention=False):
        outputs = inputs["own"] @ self.weight
        return Output(outputs[..., :8], outputs[..., 8:])


def test_a_policy_of_ones_own_plays_a_match():
    table = eval.match("bot:idle", [Player("climber", Climber()), "bot:idle"], episodes=10, **SMALL)
    assert table.players == {"guards": ["bot:idle"], "attackers": ["climber", "bot:idle"]}
    assert table.guard_win[0, 0] < 0.5 < table.guard_win[0, 1]


def test_a_callback_hears_of_everything_in_order():
    events = Events()
    Training(**SMALL, width=16, num_games=3, num_steps=2, num_frames=12, threads=1, test=True).run([events])
    assert events.log == ["start", (3, 2), (3, 2), (1, 6), (3, 2), (3, 2), (2, 12), "end", "close"]


def test_a_loop_by_hand_with_a_learner_and_a_matchmaker_of_ones_own():
    policy, matchmaker = NetworkPolicy(TeamNetwork(width=16, seed=0)), LastPlayer()
    guards = Roster(
        [Player("learner", policy, Reinforce(policy))], {0: Player("hold", load_policy("bot:hold", "guards"))}
    )
    attackers = Roster([Player("rush", load_policy("bot:rush", "attackers")), Player("climber", Climber())])
    arena = FortArena(Game(num_games=4, max_steps=5, seed=0, **SMALL))
    master = Master(arena, {"guards": guards, "attackers": attackers}, 5, matchmaker)
    seen, untrained = arena.observe("guards"), policy.snapshot()

    for update in range(3):
        for _ in range(master.num_steps):
            master.update_rollout(master.arena.step(master.act()))
        master.wrap_horizon()
        metrics = master.update(progress=update / 4)
        assert metrics["guards/drift"] < 1e-5
        assert (metrics["guards/progress"], metrics["met"], metrics["env_steps"]) == (update / 4, 4, 20 * (update + 1))

    assert (matchmaker.met, matchmaker.lengths) == ([1] * 12, [5] * 12)
    before, after = (each.action_probs(seen["own"], seen["opponents"], [0] * 4) for each in (untrained, policy))
    assert abs(after - before).max() > 1e-4


def test_a_network_of_ones_own_trains_and_plays():
    policy = NetworkPolicy(Linear())
    rosters = {"guards": Roster([Player("linear", policy, PPO(policy))]), "attackers": Roster([Player("c", Climber())])}
    Master(FortVenue(2, 2).open(4), rosters).train(Budget(steps=64))
    assert policy.network.weight.abs().max() > 1e-3
    assert eval.match(Player("linear", policy), "bot:idle", 4, max_steps=5, **SMALL).guard_win.tolist() == [[1]]


def test_an_arena_and_a_venue_of_ones_own_serve_for_training_and_matches():
    venue = GuessVenue()
    arena = venue.open(32)
    policy = NetworkPolicy(GeneralNetwork([{"agents": 2, "shapes": {"vector": [2]}}], choices=[2], width=16))
    learner = Player("learner", policy, PPO(policy, LearnerSettings(lr=0.02, entropy_floor=0, team_reward=0)))
    random = Player("random", load_policy("bot:random", "right", arena=arena))
    Master(arena, {"left": Roster([learner]), "right": Roster([random])}, num_steps=4).train(Budget(steps=2560))

    table = eval.match(teams={"left": Player("learner", policy), "right": "bot:random"}, episodes=100, venue=venue)
    assert (table.game, table.sizes, venue.last.closed) == ("guess", {"left": 2, "right": 2}, True)
    assert table.returns("left").item() > 0.9 > 0.7 > table.returns("right").item()
    assert table.scores("left").item() > 0.75


ROWS = [{"agents": 2, "shapes": {"vector": [7], "opponents": [3, 4]}}]
KINDS = [{"agents": 1, "shapes": {"map0": [4, 4, 2], "vector": [2]}}, {"agents": 1, "shapes": {"vector": [4]}}]
VECTORS = [{"agents": 2, "shapes": {"vector": [4]}}]
NETWORKS = {
    "team": lambda: TeamNetwork(16),
    "team-recurrent-slots": lambda: TeamNetwork(width=16, recurrent=True),
    "team-rounds-sight": lambda: TeamNetwork(16, 2, 2, None),
    "unshared-a2c": lambda: UnsharedNetwork(2, 16),
    "unshared-rounds-recurrent": lambda: UnsharedNetwork(2, width=16, rounds=2, recurrent=True),
    "published": PublishedNetwork,
    "general-rows": lambda: GeneralNetwork(ROWS, [3], width=16, normalise=True),
    "general-unshared-recurrent": lambda: GeneralNetwork(VECTORS, [3], width=16, recurrent=True, unshared=True),
    "general-kinds-map-continuous": lambda: GeneralNetwork(KINDS, [3, 3], 0, 16),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_built_directly_loads_released_weights(name, tmp_path):
    team, then = next(iter(stored.expected(name)["loaded"].items()))
    state, steps = stored.released_state(stored.unpack(name, tmp_path), team), stored.observations(name, team)
    network = NETWORKS[name]()
    network.load_state_dict(state["weights"])
    np.testing.assert_allclose(stored.outputs(NetworkPolicy(network), steps)["probs"], then["probs"], atol=1e-5)

    policy = NetworkPolicy(NETWORKS[name]())
    policy.load_state_dict(state)
    for each in (policy, NetworkPolicy.from_state_dict(state), NetworkPolicy.from_state_dict(policy.state_dict())):
        stored.assert_same_outputs(stored.outputs(each, steps), then)


def test_retake_replays_the_games_that_seat_started():
    pairings = np.array([[0, 0], [0, 1], [0, 1]])
    with lined_up("bot:hold", ["bot:rush", "bot:flank"], 3, max_steps=20, **SMALL) as lineup:
        started = seat(lineup, pairings, 0).arena.observe("attackers")
        first, last = retake(lineup, pairings, 0, [0, 2])
        (again,) = retake(lineup, pairings, 0, [2])
    assert [replay.players["attackers"] for replay in (first, last)] == ["bot:rush", "bot:flank"]
    np.testing.assert_allclose([first.states[0, 2:], last.states[0, 2:]], started["own"][[0, 2]], atol=1e-6)
    np.testing.assert_array_equal(again.states, last.states)
    assert last.probs.shape == (len(last.states) - 1, 4, 8)


def test_picked_replays_and_ones_own_go_into_pages():
    (won,) = eval.render("bot:idle", "bot:rush", pick=Pick("wins", team="attackers", among=4), **SMALL).replays
    assert won.outcome == Outcome.FORT_REACHED
    own = Replay(won.states, won.actions, won.outcome, won.num_guards)
    page = standalone([won, own], ["picked", "my own"], agents=[2, None], notes=["a note"], title="Two episodes")
    assert all(text in page for text in ("<title>Two episodes</title>", "my own", "a note"))
    assert "<title>Two" not in (part := fragment([own], ["my own"], agents=[0], notes=["a note"]))
    assert "my own" in part
    assert all(variable in base_css() for variable in ("--fa-ink", "--fa-guards", "--fa-font"))


def test_a_match_takes_the_keywords_that_it_shares_with_other_tools():
    common = {"episodes": 4, "deterministic": True, "seed": 3, "device": "cpu"}
    slots = {"guard_slots": ["0=bot:hunt"], "attacker_slots": {1: "bot:flank"}}
    short = eval.match("bot:hold", "bot:rush", num_guards=3, num_attackers=2, max_steps=30, **slots, **common)
    slots = {"guards": {0: "bot:hunt"}, "attackers": ["1=bot:flank"]}
    venue = FortVenue(3, 2, 30, Rules(), Sight())
    general = eval.match(teams={"guards": "bot:hold"}, others="bot:rush", slots=slots, venue=venue, **common)
    assert short.sizes == general.sizes == {"guards": 3, "attackers": 2}
    assert short.returns("guards") == general.returns("guards") != 0


def test_bots_play_in_an_arena_by_hand():
    arena, rng = FortArena(Game(num_games=4, seed=0)), np.random.default_rng(0)
    players, before = {"guards": BOTS["hold"], "attackers": BOTS["rush"]}, arena.observe("attackers")
    for _ in range(8):
        result = arena.step(
            {team: bot.play(arena.observe(team), arena.game.rules, rng) for team, bot in players.items()}
        )
    assert result.teams["attackers"].reward.shape == (4, 5)
    assert {"attackers_dead", "time_up", "fort_reached"} <= result.facts.keys()
    assert select_games(arena.observe("attackers"), slice(2))["own"][..., 2].mean() > before["own"][:2, :, 2].mean()


@pytest.mark.parametrize("name", ["FortAttack-v1", "fortattack-v1"])
def test_gymnasium_makes_the_game(name):
    env = gymnasium.make(name, agent="attacker_0", others=lambda _: Action.WAIT, max_steps=1, **SMALL)
    env.reset(seed=0)
    observation, _, terminated, truncated, _ = env.step(Action.PUSH_UP)
    assert observation in env.observation_space
    assert terminated or truncated
