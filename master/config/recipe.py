"""The defaults for any game but FortAttack: one recipe, and what it derives from a sample of the game.

Nothing here depends on a game's name or units, or on a timing. docs/training.md gives the reasons.
"""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from fortattack.envs.arena import MAX_STEPS
from master.config.algorithms import base_algorithm
from master.config.facts import GameFacts, Sample

Values = dict[str, Any]  # settings by name, with each team's table under "teams"


@dataclass(frozen=True)
class Defaults:
    """Some defaults, and in words when they apply."""

    when: str
    values: Values
    batch: int = 1  # multiplies the moves in a rollout


_MANY_CHOICES = 16  # of an agent in an episode

RECIPE = Defaults(
    "Any game but FortAttack",
    {
        "num_env_steps": MAX_STEPS,
        "num_steps": 32,
        "normalize_observations": True,
        "least_spread": 0.0,
        "optimiser": "muon",
        "lr": 3e-3,
        "target_kl": 0.05,
        "ppo_epoch": 2,
        "num_mini_batch": 8,
        "gae_lambda": 0.95,
        "value_loss_coef": 1.0,
        "entropy_decay": 1.25,
        "team_reward": 0.0,
    },
)
# Steps are dear in a game written in Python, so a batch is smaller and each step is learnt from more often.
IN_WORKERS = Defaults(
    "One that runs in workers", {"num_frames": 500_000, "num_games": 64, "ppo_epoch": 4, "num_mini_batch": 4}
)
# Without such rows a round is one of messages, through which agents would read one another's private observations.
ACT_ALONE = Defaults("One that gives no rows of teammates", {"rounds": 0})
# Attention over rows makes learning the dear part of a step. Rivals keep every move, as noise is what holds them back.
MANY_ROWS = Defaults("A batched one that gives such rows, in which one team learns", {"learn_share": 0.5})
# Learners who answer each other circle round an equilibrium, unless they stay regularised to the end. The units of
# that must not shrink where most games draw, or the few others would swamp it.
RIVALS = Defaults(
    "One in which several teams learn",
    {"entropy_decay": 0.87, "kl_interval": 50, "advantage_norm": "run", "num_mini_batch": 4},
)
# Such a game is won by skill more than by the right mixture of moves, and that regularisation would blunt it.
SKILLED_RIVALS = Defaults(
    f"Or else, if it pays along the way and takes {_MANY_CHOICES} choices",
    {"entropy_decay": 1.0, "gae_lambda": 0.9},
)
# Equals hold each other to draws, so a skill is learnt mostly against opponents who do not learn.
NAMED_POOLS = Defaults(
    "The same, in a league with a `pool`, unless you give either share", {"pool_share": 0.7, "exploiter_share": 0.05}
)
# A learner settles where the mixture of its opponents is in balance, so old players must be a small part of it.
OWN_POOLS = Defaults(
    "One in which several teams learn, in a league whose pools start empty",
    {"matchmaker": "nash", "pool_share": 0.1, "exploiter_share": 0.05},
)

# The coefficient in an episode of one decision. A Gaussian's entropy also pays for spread that is only clipped away.
_ENTROPY_OF_A_CHOICE, _ENTROPY_OF_A_NUMBER = 0.25, 0.025
_PULL = 2.2  # times the entropy bonus. It damps the circling, and moves no equilibrium.
_LARGEST_STATE = 400  # a larger one would take the run off the tuned path
_LONG_BUDGET, _LARGEST_BATCH = 5_000_000, 4
_SHORTEST_WITH_OPENING = 4  # steps. In a shorter episode, sampled actions reach as far.
_FEWEST_STEPS, _MOST_STEPS, _MOST_STEPS_WITH_MEMORY = 8, 32, 128  # in a rollout


def recipe_for(given: Values, game: GameFacts) -> list[Defaults]:
    """The rows that apply. A later one overrides an earlier one."""
    rows = [RECIPE]
    if game.kind == "pettingzoo":
        rows.append(IN_WORKERS)
    if not game.teammate_rows:
        rows.append(ACT_ALONE)
    if game.sample and len(teams := _learning_teams(given, game.sample)) > 1:
        rows += _rows_for_rivals(given, _is_of_skill(game.sample, teams))
    elif game.sample and game.kind == "batched" and game.teammate_rows:
        rows.append(MANY_ROWS)
    return rows + derive_defaults(given, game)


def _rows_for_rivals(given: Values, is_of_skill: bool) -> list[Defaults]:
    rivals = SKILLED_RIVALS if is_of_skill else RIVALS
    if not given.get("league"):
        return [rivals]
    if not any(table.get("pool") for table in given.get("teams", {}).values()):
        return [rivals, OWN_POOLS]
    # Beside a share of the user's, the other could add up to more than all the games.
    return [rivals, NAMED_POOLS] if is_of_skill and not given.keys() & NAMED_POOLS.values else [rivals]


def derive_defaults(given: Values, game: GameFacts) -> list[Defaults]:
    """The rows that follow from the sample. Each says what was seen."""
    if not ((sample := game.sample) and (teams := _learning_teams(given, sample))):
        return []
    rows = [_derive_horizon(given, game, sample), _derive_exploration(sample, teams)]
    if len(teams) > 1 and game.kind == "batched" and (row := _derive_batch(given)):
        rows.append(row)
    if len(teams) == 1 and (row := _derive_openings(given, sample)):
        rows.append(row)
    if sample.paid_as_one & teams and not sample.paid_apart & teams:
        rows.append(_derive_teamwork(given, game, teams))
    if sample.has_winners and teams <= sample.unpaid:
        rows.append(Defaults("there are winners but no rewards", {"team_reward": 0.5, "win_reward": 1.0}))
    return rows


def _derive_horizon(given: Values, game: GameFacts, sample: Sample) -> Defaults:
    """A game that is cut short is judged by the rewards of that many steps. Any other may last longer in good play."""
    steps = _round(sample.episode_steps)
    horizon = max(steps, 10) if sample.ends_by_time else max(2 * steps, 100)
    values: Values = {"gamma": round(1 - 1 / horizon, 4)}
    has_memory = any(table.get("recurrent") for table in (given, *given.get("teams", {}).values()))
    if game.kind == "batched" or (has_memory and steps > _MOST_STEPS / 1.5):  # workers' games are opened already
        most = _MOST_STEPS_WITH_MEMORY if has_memory else _MOST_STEPS
        values["num_steps"] = min(max(2 ** math.ceil(math.log2(1.5 * steps)), _FEWEST_STEPS), most)
    end = "until time is up" if sample.ends_by_time else "in all"
    return Defaults(f"an episode has about {steps:g} step{'' if steps == 1 else 's'} {end}", values)


def _derive_exploration(sample: Sample, teams: set[str]) -> Defaults:
    """What one choice adds to an advantage falls with the root of their number, and so must its entropy bonus."""
    choices, is_continuous = _count_choices(sample, teams), teams <= sample.continuous
    weight = _round((_ENTROPY_OF_A_NUMBER if is_continuous else _ENTROPY_OF_A_CHOICE) / math.sqrt(choices))
    values = {"entropy_coef": weight}
    if len(teams) > 1 and not _is_of_skill(sample, teams):
        values["kl_coef"] = _round(_PULL * weight)
    return Defaults(f"an agent makes about {choices:g} choice{'' if choices == 1 else 's'} in an episode", values)


def _derive_teamwork(given: Values, game: GameFacts, teams: set[str]) -> Defaults:
    """A team's return depends on more than any of its agents sees, so its critic reads the state if it can."""
    table = given | given.get("teams", {}).get(min(teams), {})
    can_read = base_algorithm(table.get("algo", "ppo")) in ("ppo", "a2c") and not table.get("mirror")
    if len(teams) == 1 and can_read and 0 < game.state_size <= _LARGEST_STATE:
        return Defaults("teammates are paid alike and there is a state", {"shared_return": True, "critic": "state"})
    return Defaults("teammates are paid alike", {"shared_return": True})


def _derive_batch(given: Values) -> Defaults | None:
    """Rivals get as near to an equilibrium as the noise of an update lets them, so a long budget buys larger ones."""
    times = min(2 ** math.floor(math.log2(max(planned_steps(given) / _LONG_BUDGET, 1))), _LARGEST_BATCH)
    return Defaults("several teams learn, and the budget is long", {}, batch=times) if times > 1 else None


def _derive_openings(given: Values, sample: Sample) -> Defaults | None:
    """A fixed opponent never pushes a team off its first plan. A long budget can spare the steps to look for others."""
    if planned_steps(given) < _LONG_BUDGET or sample.episode_steps < _SHORTEST_WITH_OPENING:
        return None
    half = math.ceil(sample.episode_steps / 2)
    return Defaults(f"half an episode is about {half} steps, and one team has a long budget", {"openings": half})


def _count_choices(sample: Sample, teams: set[str]) -> float:
    return _round(max(fmean(sample.choices[team] for team in teams), 1))


def _is_of_skill(sample: Sample, teams: set[str]) -> bool:
    return sample.pays_early and _count_choices(sample, teams) >= _MANY_CHOICES


def planned_steps(given: Values) -> int:
    """The budget that is given, or else the sum of the stages', or else 0. A stage's mistakes are named later."""
    lengths = [stage.get("num_frames") for stage in given.get("stages", ())]
    return given.get("num_frames") or int(sum(n for n in lengths if isinstance(n, int | float) and 0 < n < math.inf))


def is_frozen(table: Values) -> bool:
    return bool(table.get("players") or table.get("ensemble"))


def _learning_teams(given: Values, sample: Sample) -> set[str]:
    return {team for team in sample.choices if not is_frozen(given.get("teams", {}).get(team, {}))}


def _round(number: float) -> float:
    """To two figures."""
    return float(f"{number:.2g}")
