"""Looks for teammates who choose differently in the same situation, even where their paths look alike.

One small network predicts the agents' actions. A mixture of two does the same, but must keep to one of them for each
agent's whole episode. If the mixture predicts new episodes much better, there are two policies in the team.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from eval.analysis.fort.tracks import Tracks
from fortattack.game.bots.skills import Agents, nearest, resting_point
from fortattack.game.rules import ATTACKERS, GUARDS, Action
from master.learner.adam import Adam

STEPS = 12  # from the start. A policy shows at once, and later steps are those of the lucky few
FEWEST_AGENTS = 200  # counted once for each episode
_HELD_OUT = 0.2
_WIDTH, _BATCH, _UPDATES, _LR = 64, 64, 400, 0.02


@dataclass(frozen=True, eq=False)
class Habits:
    odds: np.ndarray  # [E, N]: the log odds that an agent follows the first policy, or NaN
    gain: float  # of the mixture over one network, in nats for a held-out agent's episode
    evidence: float  # that gain in standard errors


def situations(tracks: Tracks, team: str) -> tuple[np.ndarray, np.ndarray]:
    """Each agent's situation, float32 [E, T, N, F], and its action, int [E, T, N], over the first `STEPS`."""
    states, rival = tracks.states[:, :-1][:, :STEPS], ATTACKERS if team == GUARDS else GUARDS
    own, others = (Agents.from_rows(np.concatenate(states[:, :, tracks.agents(each)])) for each in (team, rival))
    threat, x = nearest(own, others), own.position.real
    line, lead = threat.position - own.position, resting_point(threat, tracks.rules) - own.position
    vectors = [own.position, own.velocity, own.facing, resting_point(own, tracks.rules), threat.velocity, line]
    vectors += [line / own.facing, lead / own.facing]
    to_the_left = ((x[:, None] < x[..., None]) & own.alive[:, None]).sum(axis=-1)
    rank = (to_the_left + 0.5) / own.alive.sum(axis=-1, keepdims=True).clip(1)
    inputs = np.stack([*np.real(vectors), *np.imag(vectors), np.abs(line), np.angle(line / own.facing), rank], axis=-1)
    actions = tracks.actions[:, :STEPS, tracks.agents(team)]
    return inputs.reshape(*actions.shape, -1).astype(np.float32), actions


def two_habits(inputs: np.ndarray, actions: np.ndarray, playing: np.ndarray) -> Habits | None:
    """Fit one policy, and a mixture of two, to what `situations` gives, on the steps that are `playing` [E, T, N].

    Returns None if there are too few agents to learn from.
    """
    playing, members = playing[:, :STEPS], playing[:, 0]
    if members.sum() < FEWEST_AGENTS:
        return None
    inputs = (inputs - inputs[playing].mean(axis=0)) / (inputs[playing].std(axis=0) + 1e-3)
    lives = [torch.from_numpy(each.swapaxes(1, 2)[members]) for each in (inputs, actions.astype(np.int64), playing)]
    is_held_out = np.random.default_rng(0).random(len(members)) < _HELD_OUT  # whole episodes, as teammates share luck
    held_out = torch.from_numpy(is_held_out[members.nonzero()[0]])
    if held_out.sum() < 2 or held_out.all():
        return None

    network = _fit_policies([each[~held_out] for each in lives])
    with torch.no_grad():
        single, first, second = _log_likelihoods(network, *lives).T
    gains = (torch.logaddexp(first, second) - np.log(2) - single)[held_out]
    odds = np.full(members.shape, np.nan)
    odds[members] = first - second
    return Habits(odds, float(gains.mean()), float(gains.mean() / (gains.std() + 1e-6)) * len(gains) ** 0.5)


@torch.enable_grad()
def _fit_policies(lives: list[Tensor]) -> nn.Module:
    with torch.random.fork_rng(devices=[]):  # the same episodes always give the same roles
        torch.default_generator.manual_seed(0)
        hidden = nn.Linear(lives[0].shape[-1], _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH), nn.ReLU()
        network = nn.Sequential(*hidden, nn.Linear(_WIDTH, 4 * len(Action)))
        batches = torch.randint(len(lives[0]), (_UPDATES, _BATCH))
    optimiser = Adam(weights := list(network.parameters()))
    for update, batch in enumerate(batches):
        likelihoods = _log_likelihoods(network, *(each[batch] for each in lives))
        loss = (-likelihoods[:, 0] - likelihoods[:, 1:].logsumexp(dim=1)).mean()
        optimiser.step(parameters_to_vector(torch.autograd.grad(loss, weights)), _LR * (1 - update / _UPDATES))
    return network


def _log_likelihoods(network: nn.Module, inputs: Tensor, actions: Tensor, playing: Tensor) -> Tensor:
    """The log-likelihood [L, 3] of each life [L, T, ...] under the one policy, and under each of the mixture's two."""
    # A softmax over a short last axis is several times slower than over another.
    single, shared, first, second = network(inputs).movedim(-1, 0).contiguous().chunk(4)
    log_probs = torch.stack([single, shared + first, shared + second]).log_softmax(dim=1)
    taken = log_probs.gather(1, actions.expand(3, 1, -1, -1))[:, 0]
    return (taken * playing).sum(dim=-1).T
