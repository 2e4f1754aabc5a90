import numpy as np
import pytest
import torch

from eval import knock_out
from eval.analysis.knockouts.effects import change_interval, ratio_interval
from eval.analysis.knockouts.hiding import KnockedOut
from eval.analysis.knockouts.luck import start_paired, with_dealt_luck
from eval.analysis.knockouts.trials import variation
from eval.play.matchup import open_matchup
from fortattack.envs.entities import visible
from fortattack.envs.spaces import Actions
from fortattack.game.arena import SPACE, FortVenue, observation
from fortattack.game.features import FEATURES
from fortattack.game.rules import Action
from fortattack.game.sight import Sight
from fortattack.utils.errors import InputError
from master import Insight, NetworkPolicy, Player, Policy, load_policy
from master.rollout import eval_envs
from master.rollout.waves import steps
from models import TeamNetwork
from models.layers.attention import masked_softmax
from models.network import Network, Output
from models.published import PublishedNetwork
from models.views import ByEntity
from tests import networks

TINY = {"num_guards": 3, "num_attackers": 3, "max_steps": 6}


class Follower(Network):
    """Attends to the nearest opponent, and turns and shoots at it. With `lag`, it acts on what it saw a step ago."""

    def __init__(self, lag=False):
        super().__init__()
        self.sharpness, self.memory_size = 200, int(lag)

    def forward(self, inputs, attention=False):
        own, others = (torch.complex(inputs[side][..., 1], inputs[side][..., 2]) for side in ("own", "opponents"))
        _, seen = ByEntity(FEATURES, 0, 0).read(inputs)
        offsets = others[:, None] - own[..., None]
        weights = masked_softmax(-self.sharpness * offsets.abs(), seen["opponents"])
        bearing = ((weights * offsets).sum(-1) * torch.exp(-1j * inputs["own"][..., 3])).angle()
        error = inputs["memory"][..., 0] if self.memory_size else bearing
        action = torch.where(error.abs() < 0.2, Action.SHOOT, torch.where(error > 0, 5, 6))
        team = masked_softmax(torch.zeros(()).expand(*own.shape, own.shape[1]), seen["teammates"])
        logits, memory = 30.0 * torch.eye(8)[action], bearing[..., None] if self.memory_size else None
        return Output(logits, torch.zeros(*own.shape, 2), team[:, None, None], weights[:, None, None], memory)

    def make_uniform(self, side):
        if side == "opponents":
            self.sharpness = 0


def player(network, name="net"):
    return Player(name, NetworkPolicy(network))


def by_kind(found, side):
    return {each.kind: each for each in found.effects if each.side == side}


def test_a_policy_that_follows_the_most_attended_loses_without_it():
    found = knock_out(player(Follower()), "bot:rush", 80, num_guards=3, num_attackers=3, max_steps=22)
    most, least, random, uniform = by_kind(found, "opponents").values()
    assert most.variation > 0.3 > 0.03 > least.variation
    assert most.variation_ci[0] > random.variation > least.variation_ci[1]
    assert most.weight > 0.9 > random.weight > 0.1 > least.weight
    assert most.win_change_ci[1] < min(-0.1, least.win_change_ci[0])
    assert uniform.variation > 0.2
    assert all(each.variation == each.win_change == 0 for each in by_kind(found, "teammates").values())
    assert found.skipped == ["bot:rush, of the attackers, is a script and has no attention to knock out"]


def test_a_policy_that_ignores_its_opponents_shows_no_effect_and_no_certainty():
    policy = load_policy("zoo:guards", "guards")
    with torch.no_grad():  # cut the opponents' message, and their count
        network = policy.network
        first = network.encoder.out_features
        network.mix.weight[:, first : first + network.opponents.key.out_features] = 0
        network.encoder.weight[:, -1] = 0
    found = knock_out(Player("blind", policy), "bot:rush", 30, num_guards=3, num_attackers=2, max_steps=20)
    for each in by_kind(found, "opponents").values():
        assert 0 < each.intact_win < 1
        assert each.variation == each.win_change == 0
        assert each.variation_ci[1] > 0.01
        assert each.win_change_ci[0] < -0.05 < 0.05 < each.win_change_ci[1]
    assert by_kind(found, "teammates")["most"].variation > 0.01


def test_a_knock_out_that_the_network_ignores_is_named_and_not_taken_for_no_effect():
    class Deaf(Follower):
        def forward(self, inputs, attention=False):
            return super().forward({key: each for key, each in inputs.items() if key != "sees_opponents"})

        def make_uniform(self, side):
            pass

    found = knock_out(player(Deaf()), "bot:idle", 3, team="guards", **TINY)
    assert len(by_kind(found, "teammates")) == 4
    assert not by_kind(found, "opponents").keys() & {"most", "random", "uniform"}
    assert 'ignores "hide the most attended" among opponents' in found.skipped[0]
    assert 'ignores "attend to all alike" among opponents' in found.skipped[-1]


def test_the_variation_is_that_of_the_part_of_an_action_that_changes_most():
    first = np.array([[0.5, 0.5, 1, 0, 0, 0.2], [1, 0, 1, 0, 0, 3.0], [1, 0, 1, 0, 0, -1]])
    second = np.array([[0.4, 0.6, 0.7, 0.1, 0.2, 0.4], [1, 0, 1, 0, 0, 1.5], [1, 0, 1, 0, 0, 0]])
    assert variation(first, second, Actions((2, 3), 1)) == pytest.approx([0.3, 0, 0.5])


def test_changes_to_and_from_draws_count_half():
    low, high = change_interval(np.full(200, -0.5))
    assert -0.6 < low < -0.5 < high < -0.4


def test_an_effect_that_passes_only_through_memory_is_seen():
    found = knock_out(player(Follower(lag=True)), "bot:idle", 10, **TINY)
    assert by_kind(found, "opponents")["most"].variation > 0.1


def test_luck_stays_shared_after_some_games_end_sooner():
    class Quitter(Policy):
        """Acts at random, but may run to the door in the games that a lot chooses."""

        def __init__(self, runs):
            self.runs, self.bot = runs, load_policy("bot:rush", "attackers")

        def explain(self, seen, memory):
            runs = self.runs & (seen["lots"][:, :1, :1] < 0.5)
            return Insight(np.where(runs, self.bot.explain(seen, memory).probs, 1 / 8))

        def act(self, seen, memory, rng):
            raise AssertionError("luck is dealt")

    def ends(runs):
        with open_matchup("bot:random", Player("quitter", Quitter(runs)), num_guards=1, max_steps=30) as matchup:
            collector = start_paired(with_dealt_luck(matchup), np.zeros((20, 2), int), 0)
            chosen = collector.arena.observe("attackers")["lots"][:, 0, 0] < 0.5
            lengths = sum(step.playing for step in steps(collector))
            return chosen, lengths, collector.arena.game.state

    (chosen, lengths, states), (_, shorter, changed) = ends(False), ends(True)
    assert 0 < chosen.sum() < 20
    assert (shorter[chosen] < lengths[chosen]).all()
    assert (states[~chosen] == changed[~chosen]).all()


def test_only_the_living_in_sight_are_hidden_and_never_the_last():
    """Agent 0 sees all, agent 1 sees opponents 0 and 1, and agent 2 is dead, as is opponent 0."""
    own, others = np.zeros((1, 3, 6)), np.zeros((1, 4, 6))
    own[0, :, 0], others[0, :, 0] = (1, 1, 0), (0, 1, 1, 1)
    sees = np.array([[[1, 1, 1, 1], [1, 1, 0, 0], [1, 1, 1, 1]]], bool)
    seen = observation(own, others, np.zeros(1), 100) | {"sees_opponents": sees}
    policy, weights = NetworkPolicy(PublishedNetwork()), np.tile([0.5, 0.15, 0.3, 0.05], (1, 3, 1))
    for kind, target in (("most", 2), ("least", 3)):
        knocked = KnockedOut(policy, SPACE, "opponents", kind)
        hidden = knocked.hidden(seen, visible(SPACE, seen, "opponents"), weights)
        assert np.argwhere(hidden).tolist() == [[0, 0, target]]
        assert (knocked.without(seen, hidden)["sees_opponents"] == sees ^ hidden).all()
    assert np.argwhere(visible(SPACE, seen, "teammates")).tolist() == [[0, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize("network", [TeamNetwork(16, rounds=2, recurrent=True), PublishedNetwork()])
def test_networks_are_tested_under_limited_sight_and_left_as_they_were(network, monkeypatch):
    monkeypatch.setattr(eval_envs, "_AGENTS_PER_WAVE", 4 * 7)
    before = [weight.clone() for weight in network.parameters()]
    venue = FortVenue(4, 3, 3, sight=Sight(sight_range=1.6, dropout_masking=True))
    found = knock_out(player(network), ["bot:idle", "bot:rush"], 3, venue=venue, team="guards")
    assert len(found.effects) == 8
    assert all(each.episodes == 6 and 0 < each.applies < 1 and each.variation > 0 for each in found.effects)
    assert all(map(torch.equal, before, network.parameters()))


def test_stand_ins_do_not_count_and_a_side_with_no_choice_says_so(tmp_path):
    slots = {"guard_slots": {0: "bot:idle", 1: "bot:idle"}, "team": "guards"}
    found = knock_out(player(Follower(), "$a$"), "bot:idle", 4, **slots, **TINY | {"num_attackers": 1})
    assert [(row["applies"], row["variation"], row["variation_high"]) for row in found.rows()[:4]] == [
        (0, None, None)
    ] * 4
    assert found.rows()[4]["applies"] == 1
    found.plot(tmp_path / "effects.svg")
    assert all(words in (tmp_path / "effects.svg").read_text() for words in ("never two in sight", "$a$"))
    everyone = {"guard_slots": dict.fromkeys(range(3), "bot:idle")}
    assert all(
        each.variation is None for each in knock_out(player(Follower()), "bot:idle", 2, **everyone, **TINY).effects
    )


@pytest.mark.parametrize(
    ("guards", "options", "words"),
    [
        ("bot:hold", {}, "bot:hold, of the guards, is a script"),
        (player(networks.mlp(3, 3), "flat"), {}, "flat, of the guards, is an MLP"),
        ("zoo:guards", {"team": "attackers"}, "bot:idle, of the attackers, is a script"),
        ("zoo:guards", {"team": "referees"}, "no team referees"),
    ],
)
def test_nothing_to_test_is_refused_with_the_reason(guards, options, words):
    with pytest.raises(InputError, match=words):
        knock_out(guards, "bot:idle", 2, **options, **TINY)


def test_intervals_cover_the_truth_about_95_times_in_100():
    rng, changes, ratios = np.random.default_rng(0), [], []
    for _ in range(400):
        low, high = change_interval(rng.choice([1, 0, -1], 60, p=[0.05, 0.8, 0.15]))
        changes.append(low <= -0.1 <= high)
        moves = rng.integers(0, 200, 60)  # an episode's moves all vary alike, so they are no independent evidence
        low, high = ratio_interval(moves * rng.uniform(0, 0.6, 60), moves)
        ratios.append(low <= 0.3 <= high)
    assert 0.91 < np.mean(changes) < 0.99
    assert 0.91 < np.mean(ratios) < 0.99
