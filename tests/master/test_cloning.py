"""Cloning on made-up recordings whose right answers are known, each beside a control that must fail."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from fortattack.envs.spaces import Actions, Kind, Part, TeamSpace
from fortattack.utils.errors import DivergedError, InputError
from master import NetworkPolicy, clone
from master.cloning.demonstrations import Demonstrations, TeamHeader, TeamRecord
from master.cloning.examples import Examples, Steps, discounted_returns
from master.learner.optimiser import as_steps
from models import GeneralNetwork

QUICK = {"width": 16, "epochs": 8, "batch_size": 80, "lr": 0.02, "held_out_share": 0.3, "threads": 1, "device": "cpu"}
PICK = Actions((3,))
CUES = np.random.default_rng(0).integers(3, size=(600, 2))  # [steps, agents]
SHOWN = np.eye(3)[CUES]
SHUFFLED = np.random.default_rng(1).permutation(600)


def recording(own, taken, actions=PICK, lengths=None, reward=0, cut=False, score=0.5, **seen):
    """Two agents, in episodes of one step unless `lengths` are given."""
    lengths, grid = np.ones(len(own), int) if lengths is None else np.array(lengths), own.shape[:2]
    last = np.zeros(grid, bool)
    last[lengths.cumsum() - 1] = True
    kind = Kind(("crew_0", "crew_1"), {"own": own.shape[2:]}, actions, (Part("", "own", own.shape[2]),))
    record = TeamRecord(
        TeamHeader(2, TeamSpace(actions, (kind,), seen["state"].shape[1] if "state" in seen else 0), ("teacher",)),
        {"alive": np.ones(grid, bool), "own": own.astype(np.float32), **seen},
        taken.astype(actions.dtype),
        np.broadcast_to(reward, grid).astype(np.float32),
        last & (not cut),
        last & cut,
        np.zeros_like(lengths),
        np.broadcast_to(score, lengths.shape).astype(np.float32),
    )
    return Demonstrations({"env_name": "made.up"}, lengths, {"crew": record})


def cloned(*arguments, settings=(), **options):
    return clone(recording(*arguments, **options), **QUICK | dict(settings))


def explained(result, own, **seen):
    seen |= {"alive": np.ones(own.shape[:2], bool), "own": own.astype(np.float32)}
    return result.policy.explain(seen, result.policy.blank_memory(*own.shape[:2]))


@pytest.mark.parametrize(
    ("actions", "taken"),
    [
        (PICK, CUES),
        (Actions((3, 4)), np.stack([CUES, 3 - CUES], -1)),
        (Actions((), 2), np.stack([CUES - 1, 1 - CUES], -1) * 0.8),
        (Actions((3,), 1), np.stack([CUES, (CUES - 1) * 0.8], -1)),
    ],
    ids=["discrete", "multi", "continuous", "mixed"],
)
def test_every_kind_of_action_is_cloned_and_shuffled_labels_are_not(actions, taken):
    true, control = cloned(SHOWN, taken, actions), cloned(SHOWN, taken[SHUFFLED], actions)
    assert true.held_out.log_likelihood > true.baseline.log_likelihood + 1
    assert control.held_out.log_likelihood < control.baseline.log_likelihood + 0.05
    assert (true.held_out.accuracy is None, true.held_out.error is None) == (
        not actions.choices,
        not actions.continuous,
    )
    if actions.choices:
        assert true.held_out.accuracy == 1
        assert [control.held_out.accuracy, true.baseline.accuracy] == pytest.approx([1 / 3] * 2, abs=0.08)
    if actions.continuous:
        assert true.held_out.error < 0.05
        assert [control.held_out.error, true.baseline.error] == pytest.approx([0.8 * math.sqrt(2 / 3)] * 2, abs=0.05)


def test_a_noisy_teacher_is_cloned_with_its_noise():
    rng = np.random.default_rng(0)
    taken = np.stack([rng.random(CUES.shape) < 0.2, rng.normal(0.1, 0.25, CUES.shape)], -1)
    result = cloned(0 * SHOWN, taken, Actions((2,), 1))
    assert explained(result, 0 * SHOWN[:1]).probs[0, 0] == pytest.approx([0.8, 0.2, 0.1], abs=0.04)
    for scores in result.held_out, result.baseline:  # the coin has 0.500 nats of entropy, and the number 0.033
        assert (scores.accuracy, scores.error) == pytest.approx((0.8, 0.25), abs=0.05)
        assert scores.log_likelihood == pytest.approx(-0.533, abs=0.1)


def test_masks_are_used_and_forced_moves_earn_no_credit():
    highest_open = cloned(0 * SHOWN, CUES, action_mask=np.arange(3) <= CUES[..., None])
    assert highest_open.held_out.accuracy == 1
    assert cloned(0 * SHOWN, CUES).held_out.accuracy < 0.45
    forced = cloned(0 * SHOWN, CUES, action_mask=SHOWN.astype(bool), settings={"epochs": 1})
    assert (forced.baseline.accuracy, forced.baseline.log_likelihood) == (None, 0)


def test_a_part_that_an_agent_lacks_earns_no_credit():
    mask = np.broadcast_to(np.array([[1, 1, 1, 0], [0, 0, 0, 1]], bool), (600, 2, 4)).copy()
    taken = np.stack([CUES * [1, 0], (CUES - 1) * [0, 1]], -1)
    result = cloned(0 * SHOWN, taken, Actions((3,), 1), action_mask=mask, settings={"epochs": 2})
    for scores in result.held_out, result.baseline:
        assert (scores.accuracy, scores.error) == pytest.approx((1 / 3, math.sqrt(2 / 3)), abs=0.1)


def test_a_cue_is_recalled_only_with_memory():
    lengths = np.tile([3, 4, 5], 50)
    first = np.repeat(lengths.cumsum() - lengths, lengths)
    lesson = {"own": SHOWN * (first == np.arange(600))[:, None, None], "taken": CUES[first], "lengths": lengths}
    assert cloned(**lesson, settings={"recurrent": True}).held_out.accuracy == 1
    assert cloned(**lesson, settings={"recurrent": True, "sequence_length": 3}).held_out.accuracy > 0.95
    assert cloned(**lesson).held_out.accuracy < 0.65  # a quarter of the steps show the cue


def test_sequences_give_what_playing_step_by_step_gives():
    lengths = [7, 1, 3, 9]
    made = recording(SHOWN[:20], CUES[:20], lengths=lengths)
    made.teams["crew"].terminated[13, 1] = True  # and its slot is filled again at once
    policy = NetworkPolicy(GeneralNetwork([{"agents": 2, "shapes": {"own": [3]}}], [3], width=8, recurrent=True))
    record, memory, played = made.teams["crew"], policy.blank_memory(1, 2), []
    for step in range(20):
        decision = policy.act({key: a[step, None] for key, a in record.seen.items()}, memory, np.random.default_rng(0))
        played.append(decision.values[0])
        memory = decision.memory * ~record.terminated[step, :, None]

    examples = Examples(Steps.of([made], "crew", 0.9), np.arange(4), policy, 4)

    @torch.no_grad()
    def in_sequences():
        batch = as_steps(next(iter(examples)))
        return policy.network(batch).values[batch["alive"][:, 0]].numpy()

    assert not np.allclose(in_sequences(), played, atol=1e-6)
    examples.recall()
    np.testing.assert_allclose(in_sequences(), played, atol=1e-6)


def test_faint_observations_need_normalising():
    assert cloned(1000 + SHOWN / 10, CUES).held_out.accuracy == 1
    assert cloned(1000 + SHOWN / 10, CUES, settings={"normalize_observations": False}).held_out.accuracy < 0.45


def test_whole_episodes_are_held_out():
    """Each episode has a fingerprint and an action of its own, which a split by steps would give away."""
    fingerprints = np.random.default_rng(0).normal(size=(60, 2, 16)).repeat(10, axis=0)
    result = cloned(fingerprints, CUES[:60].repeat(10, axis=0), lengths=[10] * 60)
    assert result.episodes == {"fitted": 42, "held_out": 18}
    assert result.history[-1]["action_loss"] < 0.05
    assert result.held_out.accuracy < 0.6


def test_the_dead_teach_nothing():
    alive = np.random.default_rng(2).random(CUES.shape) < 0.6
    scrambled = np.where(alive[..., None], SHOWN, 9), np.where(alive, CUES, 2)
    settings = {"epochs": 1, "normalize_observations": True}
    one, other = (cloned(*lesson, alive=alive, settings=settings) for lesson in ((SHOWN, CUES), scrambled))
    assert (one.held_out, one.baseline) == (other.held_out, other.baseline)


def test_returns_end_at_death_and_stay_in_their_episode():
    reward = np.array([[1, 2], [4, -3], [8, 0], [100, 100]], np.float32)
    alive = np.array([[1, 1], [1, 1], [1, 0], [1, 1]], bool)
    terminated = np.array([[0, 0], [0, 1], [1, 1], [1, 1]], bool)
    returns = discounted_returns(reward, alive, terminated, np.zeros_like(alive), np.array([3, 1]), 0.5)
    assert returns.tolist() == [[5, 0.5], [8, -3], [8, 0], [100, 100]]


@pytest.mark.parametrize(
    ("cut", "gamma", "expected"), [(1, 0.9, [10, 10, 10]), (0, 0.9, [2.71, 1.9, 1]), (1, 1, [3, 2, 1])]
)
def test_returns_look_past_a_truncation(cut, gamma, expected):
    made = recording(SHOWN[:6], CUES[:6], lengths=[3, 3], reward=1, cut=bool(cut))
    assert Steps.of([made], "crew", gamma).arrays["targets"][:, 0, 0] == pytest.approx(expected * 2, rel=1e-4)


def test_the_critic_learns_returns_and_scores_in_their_own_units():
    cues = CUES[:, :1].repeat(2, axis=1)
    lesson = {"own": np.eye(3)[cues], "taken": cues, "reward": 100 * cues, "score": cues[:, 0] / 2}
    result = cloned(**lesson, settings={"epochs": 30})
    values = explained(result, np.eye(3)[:, None].repeat(2, axis=1)).values[:, 0]
    np.testing.assert_allclose(values / [200, 1], [[0, 0], [0.5, 0.5], [1, 1]], atol=0.03)
    assert result.held_out.explained_variance > 0.99
    assert cloned(**lesson, settings={"value_loss_coef": 0}).held_out.explained_variance < 0.5


def test_a_central_critic_reads_the_recorded_state():
    lesson = {"own": 0 * SHOWN, "taken": CUES, "reward": CUES[:, :1], "state": SHOWN[:, 0].astype(np.float32)}
    assert cloned(**lesson, settings={"critic": "state"}).held_out.explained_variance > 0.95
    assert cloned(**lesson).held_out.explained_variance < 0.05
    with pytest.raises(InputError, match="record with state="):
        cloned(SHOWN, CUES, settings={"critic": "state"})


def test_a_seed_repeats():
    first, again, other = (cloned(SHOWN, CUES, settings={"epochs": 1, "seed": seed}).held_out for seed in (1, 1, 2))
    assert first == again != other


def test_a_time_limit_stops_within_an_epoch():
    settings = {name: value for name, value in QUICK.items() if name != "epochs"}
    [only] = clone(recording(SHOWN, CUES), **settings, time_limit=1e-9).history
    assert only["progress"] == 1 > only["epochs"] > 0


def test_recordings_are_joined_only_if_alike():
    one = recording(SHOWN[:30], CUES[:30])
    assert sum(clone([one, recording(SHOWN[30:50], CUES[30:50])], **QUICK).episodes.values()) == 50
    for other, cause in [
        (recording(SHOWN[:30, :, :2], CUES[:30]), "differ in what the team sees"),
        (recording(SHOWN[:30], CUES[:30], Actions((4,))), "differ in their actions"),
        (replace(one, settings={"env_name": "another"}), "differ in their game"),
        (replace(one, settings={}), "damaged settings"),
        (one, "named twice"),
    ]:
        with pytest.raises(InputError, match=cause):
            clone([one, other], **QUICK)


def test_only_a_recordings_game_reaches_the_checkpoint():
    game = {"env_name": "made.up", "teams": {"crew": {"agents": ("crew_*",)}}}
    extras = {"save_dir": "elsewhere", "teams": {"crew": {"agents": ["crew_*"], "start": "x.pt"}}}
    made = replace(recording(SHOWN[:4], CUES[:4]), settings=game | extras)
    assert clone(made, **QUICK).game_and_network == game | {"width": 16}


@pytest.mark.parametrize(
    ("steps", "settings", "cause"),
    [
        (1, {}, "two episodes or more"),
        (9, {"team": "red"}, "no team red: choose from crew"),
        (9, {"epoch": 1}, "did you mean epochs"),
        (9, {"time_limit": 5}, "contradict"),
        (9, {"held_out_share": 1}, "held_out_share cannot be"),
        (9, {"network": "published"}, "cannot play made.up"),
    ],
)
def test_bad_input_is_refused(steps, settings, cause):
    with pytest.raises(InputError, match=cause):
        cloned(SHOWN[:steps], CUES[:steps], settings=settings)


def test_divergence_is_reported():
    with pytest.raises(DivergedError, match="lr="):
        cloned(SHOWN, CUES, settings={"lr": 1e30})
