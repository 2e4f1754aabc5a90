"""The peer: fully jitted IPPO on JaxMARL's `simple_tag` at 5 against 5. Prints one JSON object.

Both teams learn, each with one shared network. A step is one move of all agents in one game.
Run it in an environment of its own, made from requirements.txt.
"""

import argparse
import contextlib
import functools
import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

TEAM_SIZE, WIDTH, NUM_ACTIONS = 5, 64, 5
GAMMA, GAE_LAMBDA, CLIP, VALUE_COEF, ENTROPY_COEF, REWARD_SCALE = 0.99, 0.95, 0.2, 0.5, 0.01, 0.01
OPTIMISER = optax.flatten(optax.chain(optax.clip_by_global_norm(0.5), optax.adam(1e-3, eps=1e-5)))


class Network(nn.Module):
    @nn.compact
    def __call__(self, observation: Array) -> tuple[Array, Array]:
        """Log-probabilities [..., actions] and values [...]. The two heads share one matrix product."""
        hidden = nn.relu(nn.Dense(WIDTH)(observation.reshape(-1, observation.shape[-1])))
        hidden = nn.relu(nn.Dense(WIDTH)(hidden))
        heads = nn.Dense(NUM_ACTIONS + 1, kernel_init=nn.initializers.orthogonal(0.01))(hidden)
        heads = heads.reshape(*observation.shape[:-1], -1)
        return nn.log_softmax(heads[..., :-1]), heads[..., -1]


class Games(NamedTuple):
    key: Array
    state: Any
    observations: list[Array]  # a team: [games, agents, features]


class Learner(NamedTuple):
    weights: Any
    optimiser: Any


class Rollout(NamedTuple):
    """One team's experience, each field [steps, games, agents, ...]."""

    observation: Array
    action: Array
    log_prob: Array
    value: Array
    reward: Array
    done: Array


class Tag:
    """Batches of `simple_tag`, by team: chasers, then runners."""

    def __init__(self) -> None:
        with contextlib.redirect_stdout(sys.stderr):  # the import prints, and it fixes the number of devices
            import jaxmarl

        self.env = jaxmarl.make("MPE_simple_tag_v3", num_adversaries=TEAM_SIZE, num_good_agents=TEAM_SIZE)
        self.teams = [self.env.adversaries, self.env.good_agents]

    def by_team(self, by_agent: dict[str, Array]) -> list[Array]:
        """Arrays [games, agents, ...], in floats because the chasers' rewards come as integers."""
        return [jnp.stack([by_agent[agent] for agent in team], axis=1).astype(jnp.float32) for team in self.teams]

    def reset(self, key: Array, num_games: int) -> Games:
        keys = jax.random.split(key, num_games + 1)
        observations, state = jax.vmap(self.env.reset)(keys[1:])
        return Games(keys[0], state, self.by_team(observations))

    def step(self, games: Games, actions: list[Array]) -> tuple[Games, list[Array], list[Array]]:
        """The games after one step, with those that ended reset, and each team's rewards and ends."""
        keys = jax.random.split(games.key, len(actions[0]) + 1)
        moves = {agent: actions[t][:, slot] for t, team in enumerate(self.teams) for slot, agent in enumerate(team)}
        observations, state, rewards, dones, _ = jax.vmap(self.env.step)(keys[1:], games.state, moves)
        return Games(keys[0], state, self.by_team(observations)), self.by_team(rewards), self.by_team(dones)


def chosen(log_probs: Array, action: Array) -> Array:
    return (log_probs * nn.one_hot(action, NUM_ACTIONS)).sum(-1)


def collect(tag: Tag, learners: list[Learner], games: Games, keys: Array) -> tuple[Games, list[Rollout]]:
    """Play one step for each of `keys` [steps, teams]."""

    def step(games: Games, keys: Array) -> tuple[Games, list[Rollout]]:
        decisions = []
        for learner, observation, key in zip(learners, games.observations, keys, strict=True):
            log_probs, value = Network().apply(learner.weights, observation)
            action = jax.random.categorical(key, log_probs, mode="low")
            decisions.append((observation, action, chosen(log_probs, action), value))
        games, rewards, dones = tag.step(games, [action for _, action, _, _ in decisions])
        return games, [Rollout(*decision, *rest) for decision, *rest in zip(decisions, rewards, dones, strict=True)]

    return jax.lax.scan(step, games, keys)


def advantages(rollout: Rollout, last_value: Array) -> Array:
    """GAE. The time limit ends returns, as in JaxMARL's own baselines."""

    def step(later: tuple[Array, Array], now: Rollout) -> tuple[tuple[Array, Array], Array]:
        advantage, value = later
        future = GAMMA * (1 - now.done) * (value + GAE_LAMBDA * advantage)
        advantage = REWARD_SCALE * now.reward + future - now.value
        return (advantage, now.value), advantage

    return jax.lax.scan(step, (jnp.zeros_like(last_value), last_value), rollout, reverse=True)[1]


def loss(weights: Any, batch: Rollout, advantage: Array) -> Array:
    log_probs, value = Network().apply(weights, batch.observation)
    value_loss = 0.5 * jnp.square(value - (batch.value + advantage)).mean()
    advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    ratio = jnp.exp(chosen(log_probs, batch.action) - batch.log_prob)
    policy_loss = -jnp.minimum(ratio * advantage, ratio.clip(1 - CLIP, 1 + CLIP) * advantage).mean()
    entropy = -(jnp.exp(log_probs) * log_probs).sum(-1).mean()
    return policy_loss + VALUE_COEF * value_loss + ENTROPY_COEF * entropy


def learn(learner: Learner, rollout: Rollout, last_observation: Array, minibatches: Array) -> Learner:
    """One gradient step for each row of `minibatches`, which indexes the flattened [steps, games]."""
    advantage = advantages(rollout, Network().apply(learner.weights, last_observation)[1])
    samples = jax.tree.map(lambda field: field.reshape(-1, *field.shape[2:]), (rollout, advantage))

    def step(learner: Learner, rows: Array) -> tuple[Learner, None]:
        gradient = jax.grad(loss)(learner.weights, *jax.tree.map(lambda field: field[rows], samples))
        change, optimiser = OPTIMISER.update(jax.lax.pmean(gradient, "devices"), learner.optimiser)
        return Learner(optax.apply_updates(learner.weights, change), optimiser), None

    return jax.lax.scan(step, learner, minibatches)[0]


def start(tag: Tag, num_games: int, key: Array) -> tuple[list[Learner], Games]:
    """Networks are sized from real observations: the declared sizes are those of 3 against 1."""
    games = tag.reset(key, num_games)
    weights = [Network().init(jax.random.key(team), seen) for team, seen in enumerate(games.observations)]
    return [Learner(each, OPTIMISER.init(each)) for each in weights], games


def train(tag: Tag, flags: argparse.Namespace, carry: tuple[list[Learner], Games]) -> tuple[Any, Array]:
    """One rollout and one update of both teams. Also gives the teams' mean rewards, [teams, steps]."""
    learners, games = carry
    key, act_key, shuffle_key = jax.random.split(games.key, 3)
    act_keys = jax.random.split(act_key, (flags.num_steps, len(learners)))
    games, rollouts = collect(tag, learners, games._replace(key=key), act_keys)
    rows = jnp.tile(jnp.arange(flags.num_steps * len(games.observations[0])), (flags.ppo_epoch, 1))
    rows = jax.random.permutation(shuffle_key, rows, axis=1, independent=True)
    size = rows.shape[1] // flags.num_mini_batch
    minibatches = rows[:, : size * flags.num_mini_batch].reshape(-1, size)
    learners = [learn(*team, minibatches) for team in zip(learners, rollouts, games.observations, strict=True)]
    return (learners, games), jnp.stack([rollout.reward.mean((1, 2)) for rollout in rollouts])


def play_at_random(tag: Tag, num_steps: int, games: Games) -> tuple[Games, Array]:
    """The game alone. Observations and rewards are results, so that the compiler cannot drop them."""

    def step(games: Games, actions: Array) -> tuple[Games, Array]:
        games, rewards, _ = tag.step(games, list(actions))
        return games, jnp.stack(rewards).mean()

    key, act_key = jax.random.split(games.key)
    shape = (num_steps, len(tag.teams), len(games.observations[0]), TEAM_SIZE)
    return jax.lax.scan(step, games._replace(key=key), jax.random.randint(act_key, shape, 0, NUM_ACTIONS))


def measure(function: Callable, carry: Any, seconds: float) -> tuple[float, float, list[Array]]:
    """Repeat `carry, output = function(carry)` on every device: compile seconds, calls a second and the outputs."""
    began = time.perf_counter()
    compiled = jax.pmap(function, axis_name="devices").lower(carry).compile()
    compile_seconds = time.perf_counter() - began
    carry, output = jax.block_until_ready(compiled(carry))  # an untimed call, to warm up
    outputs = [output]
    began = time.perf_counter()
    while len(outputs) == 1 or time.perf_counter() - began < seconds:
        carry, output = jax.block_until_ready(compiled(carry))
        outputs.append(output)
    return compile_seconds, (len(outputs) - 1) / (time.perf_counter() - began), outputs


def parse_flags() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--num-games", type=int, default=512, help="games at once, over all devices")
    parser.add_argument("--num-steps", type=int, default=16, help="a game's steps an update")
    parser.add_argument("--ppo-epoch", type=int, default=2, help="passes over a rollout")
    parser.add_argument("--num-mini-batch", type=int, default=8, help="gradient steps a pass")
    parser.add_argument("--seconds", type=float, default=15, help="of training; the game alone gets a fifth as long")
    parser.add_argument("--devices", type=int, default=cores, help="XLA devices (default: one for each allowed core)")
    flags = parser.parse_args()
    for name, value in vars(flags).items():
        if not value > 0:
            parser.error(f"--{name.replace('_', '-')} must be positive")
    if flags.num_games // flags.devices * flags.num_steps < flags.num_mini_batch:
        parser.error("a device has fewer steps than minibatches; raise --num-games or lower --devices")
    return flags


def main() -> None:
    flags = parse_flags()
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", flags.devices)
    tag = Tag()
    games_a_device = flags.num_games // flags.devices
    steps_a_call = games_a_device * flags.devices * flags.num_steps
    keys = jax.random.split(jax.random.key(0), flags.devices)
    learners, games = jax.pmap(functools.partial(start, tag, games_a_device))(keys)

    training = functools.partial(train, tag, flags)
    compile_seconds, updates_a_second, outputs = measure(training, (learners, games), flags.seconds)
    _, plays_a_second, _ = measure(functools.partial(play_at_random, tag, flags.num_steps), games, flags.seconds / 5)

    # All games end together, so only a window as long as an episode gives a fair mean.
    episode = tag.env.max_steps + 1
    chasers, runners = np.concatenate(outputs, axis=-1).mean(axis=0)
    result = {
        "training_steps_per_second": round(updates_a_second * steps_a_call),
        "game_steps_per_second": round(plays_a_second * steps_a_call),
        "compile_seconds": round(compile_seconds, 1),
        "chaser_reward_start": float(chasers[:episode].mean()),
        "chaser_reward_end": float(chasers[-episode:].mean()),
        "runner_reward_start": float(runners[:episode].mean()),
        "runner_reward_end": float(runners[-episode:].mean()),
        "devices": flags.devices,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
