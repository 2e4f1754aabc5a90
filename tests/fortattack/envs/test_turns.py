"""Turn-based games: who moves, who sees what, and which move a reward reaches."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from pettingzoo import AECEnv
from pettingzoo.utils.wrappers import OrderEnforcingWrapper

TICTACTOE = "pettingzoo.classic.tictactoe_v3"


class Rounds(AECEnv):
    """The agents a, b and c move as `order` spells. `pays`, `ends` and `cuts` say by move, from 1, whom it touches.

    Everyone ends with the last move. Like many games, it shows the mover's view to whoever asks: 1 + the moves so far.
    """

    def __init__(self, order, pays=None, ends=None, cuts=None):
        self.order, self.pays, self.ends, self.cuts = order, pays or {}, ends or {}, cuts or {}
        self.possible_agents, self.calls = sorted(set(order)), []

    def observation_space(self, agent):
        return Box(0, 99, (1,))

    def action_space(self, agent):
        return Discrete(2)

    def observe(self, agent):
        return np.float32([1 + len(self.moves)])

    def reset(self, seed=None, options=None):
        self.agents, self.moves, self.agent_selection = list(self.possible_agents), [], self.order[0]
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = (
            dict.fromkeys(self.agents, value) for value in (0, 0, False, False)
        )
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        agent = self.agent_selection
        self.calls.append((agent, action))
        if self.terminations[agent] or self.truncations[agent]:
            return self._was_dead_step(action)
        self.moves.append(action)
        move, self._cumulative_rewards[agent] = len(self.moves), 0
        self.rewards = dict.fromkeys(self.agents, 0) | self.pay(move)
        self._accumulate_rewards()
        self.truncations |= dict.fromkeys(self.cuts.get(move, ""), True)
        self.terminations |= dict.fromkeys(self.agents if move == len(self.order) else self.ends.get(move, ""), True)
        self.agent_selection = self.order[move % len(self.order)]
        self._deads_step_first()

    def pay(self, move):
        return self.pays.get(move, {})


class Trap(Rounds):
    """If a opens with 0, it loses when b has made three moves."""

    def __init__(self):
        super().__init__("abbb")

    def pay(self, move):
        return {"a": -1, "b": 1} if move == 4 and self.moves[0] == 0 else {}


def story(arena, steps):
    """For each step, a word for each agent: its view, then ! to move, . waiting, T or C (cut), and any reward."""
    lines = []
    for _ in range(steps):
        result, words = arena.step({team: np.ones((1, 1), int) for team in arena.spaces}), []
        for team, step in result.teams.items():
            seen = arena.observe(team)
            alive, waits = seen["alive"].item(), seen["waiting"].item()
            assert not alive or seen["action_mask"].tolist() == [[[not waits] * 2]]
            marks = "!."[waits] * alive + "T" * step.terminated.item() + "C" * step.truncated.item()
            words.append(f"{seen['own'].item():.0f}{marks}" + f"{step.reward.item():+g}" * step.reward.any().item())
        lines.append(" ".join(words))
    return lines


def test_only_the_mover_acts_and_sees_and_everyone_is_paid_once(inline):
    game = {"order": "abbcab", "pays": {2: {"a": 5}, 4: {"c": -2, "b": 1}, 6: {"a": -1}}, "ends": {4: "c"}}
    arena = inline(lambda: OrderEnforcingWrapper(Rounds(**game)))
    expected = ["1. 2! 0.", "1.+5 3! 0.", "1. 3. 4!", "5! 3.+1 5T-2", "5. 6! 0T", "7T-1 7T 0T"]
    for _ in range(2):  # the second episode inherits no view
        assert story(arena, 6) == expected
        arena.reset(np.array([True]))
    assert arena.envs[0].calls[:7] == [("a", 1), ("b", 1), ("b", 1), ("c", 1), ("c", None), ("a", 1), ("b", 1)]


def test_a_waiting_agent_can_be_truncated(inline):
    assert story(inline(Rounds, {"order": "abbb", "cuts": {2: "a"}}), 3) == ["1. 2!", "3C 3!", "0T 4!"]
    assert story(inline(Rounds, {"order": "abbb"}, max_steps=2), 2) == ["1. 2!", "1C 3C"]


def test_rewards_that_last_does_not_bear_out_are_refused(inline, refused):
    class Hidden(Rounds):
        def pay(self, move):
            self._cumulative_rewards["a"] += 3
            return {}

    refused(r"env.last\(\) pays a 6, but env.rewards gave it 0", story, inline(Hidden, {"order": "aba"}), 2)


def test_a_turn_for_an_agent_that_has_left_is_refused(inline, refused):
    refused("gives the turn to b, which is not playing", story, inline(Rounds, {"order": "abc", "ends": {1: "b"}}), 1)


def filled(run):
    master = run.master
    for _ in range(master.num_steps):
        master.update_rollout(master.arena.step(master.act()))
    master.wrap_horizon()
    return master.rollouts["a"], master.rosters["a"].players[0].learner


def test_what_reset_pays_comes_with_the_first_step(inline):
    class Ante(Rounds):
        def reset(self, seed=None, options=None):
            super().reset()
            self._cumulative_rewards = {"a": -1, "b": -1}

    assert story(inline(Ante, {"order": "aba", "pays": {3: {"a": 2}}}), 3) == ["1.-1 2!-1", "3! 2.", "4T+2 4T"]


def test_dqn_counts_an_agents_own_turns(training):
    pays = {1: {"a": 1}, 3: {"a": 2}, 5: {"a": -8}}
    run = training(lambda: Rounds("abbab", pays), num_games=1, num_steps=7, algo="dqn", n_step=1, gamma=0.5)
    rows = filled(run)[1].replay.state_dict()["rows"]
    assert rows["returns"].ravel().tolist() == [3, -8] and rows["discount"].ravel().tolist() == [0.5, 0]
    assert rows["next:own"][0].item() == 4


def test_memory_stands_still_out_of_turn(training):
    master, memories = training(lambda: Rounds("abbab"), num_games=1, recurrent=True).master, []
    for _ in range(4):
        master.update_rollout(master.arena.step(master.act()))
        memories.append(master.collector.memory["a"].copy())
    assert memories[0].any() and [np.array_equal(each, memories[0]) for each in memories] == [True] * 3 + [False]


@pytest.mark.parametrize("settings", [{}, {"recurrent": True}, {"algo": "dqn", "n_step": 1}])
def test_a_loss_on_the_others_turn_teaches_the_last_move(training, settings):
    quick = {"num_steps": 8, "num_frames": 1280, "num_mini_batch": 1, "lr": 0.01, "entropy_coef": 0}
    run = training(Trap, gamma=0, **quick, **settings)
    run.run()
    policy = run.master.rosters["a"].players[0].policy
    seen = {"alive": np.ones((1, 1), bool), "own": np.ones((1, 1, 1), np.float32)}
    assert policy.explain(seen, policy.blank_memory(1, 1)).probs[0, 0, 1] > 0.9


def test_only_an_agents_own_turns_count_as_its_choices(training):
    assert training(Trap).config.facts.sample.choices == {"a": 1, "b": 3}


@pytest.mark.parametrize("game", [TICTACTOE, f"{TICTACTOE}:raw_env", "pettingzoo.classic.connect_four_v3"])
def test_board_games_play_by_name_with_no_illegal_move(inline, play, game):
    pytest.importorskip("pygame")
    arena, rng, results = inline(game, games=4), np.random.default_rng(0), set()
    for _ in range(60):
        step = play(arena, rng)
        first, second = step.teams.values()
        assert (first.reward == -second.reward).all()  # the wrapper would fine one of them alone
        assert (first.score == (1 + first.reward[:, 0]) / 2)[step.done].all()
        results |= set(first.score[step.done])
        arena.reset(step.done)
    assert {0, 1} <= results


def test_a_board_is_drawn_as_it_fills(inline, play):
    pytest.importorskip("pygame")
    arena = inline(TICTACTOE, {"screen_height": 60}, frames=True)
    empty = arena.frame(0)
    play(arena)
    assert empty.shape == (60, 60, 3) and (arena.frame(0) != empty).any()
