"""The sentences with which a report opens. They are about one team of the first run, and each has its number."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

from eval.analysis.knockouts.effects import Effect
from eval.analysis.knockouts.hiding import UNIFORM
from eval.analysis.timeline.series import evenly
from eval.matches import match
from eval.report.blocks import Answer, Block, Text
from eval.report.estimates import Estimate, interval, measure_name, number, verdict
from eval.report.subject import EPISODES, Players, Subject, named_players
from eval.scoring.cells import Cell
from eval.scoring.records import SCORE_NOTE, Record
from eval.scoring.statistics import Interval
from eval.wording import listed, sentence_case, team_phrase
from fortattack.utils.errors import InputError
from master.players.scripted import scripts_of
from master.runs.folder import Run
from master.runs.loading import stored_players, zoo_for

_OWN_OPPONENTS = 4  # of the run's checkpoints, among which the hardest opponent is sought


def answers(subject: Subject) -> Iterator[Block]:
    source, series = subject.first
    if not series.learned:
        raise InputError(f"no team learned in {source.name}")
    team, episodes = series.learned[0], subject.episodes or EPISODES
    checkpoints, scripts = named_players(source, series)[team], subject.scripts_in_place_of(team)
    names = list(checkpoints)
    oldest, newest = names[0], names[-1]
    rivals = {rival: subject.scripts_for(rival) for rival in series.players if rival != team}

    cells = subject.play({team: {name: checkpoints[name] for name in (newest, oldest)} | scripts, **rivals}, episodes)
    overall = Record.pooled(cell.records[team] for cell in cells)
    by_score = not overall.is_all_draws
    own_cells = {name: [cell for cell in cells if cell.players[team] == name] for name in (newest, oldest, *scripts)}
    results = {name: Estimate.of(own, team, by_score) for name, own in own_cells.items()}

    yield Answer(f"Team {team} {results[newest].in_words()}", _setting(subject, team, own_cells[newest]), True)
    start = oldest if len(names) > 1 else "bot:random"
    yield Answer("Did it learn?", _progress(start, results[start], results[newest], len(names)))
    best = max(scripts, key=lambda name: results[name].value)
    yield Answer("Is it better than a script?", _against_script(best, results[best], results[newest]))
    yield Answer("What beats it?", _hardest(subject, team, by_score) if rivals else "It has no opponents.")
    yield Answer("Does its attention matter?", _attention(subject, team, by_score))
    yield Text(" ".join(_footnotes(subject, team, overall)))


def _setting(subject: Subject, team: str, cells: Sequence[Cell]) -> str:
    """Who played whom for the headline, and who else trained."""
    opponents = [_opponents(cell, team) for cell in cells if len(cell.players) > 1]
    sentences = [f"That is {cells[0].players[team]}, over {cells[0].episodes:,} episodes"]
    if opponents:
        sentences[0] += f" against {'each of ' if len(opponents) > 1 else ''}{listed(opponents)}"
    if others := [other for other in subject.first[1].learned if other != team]:
        sentences.append(f"{sentence_case(listed(map(team_phrase, others)))} trained too")
    return ". ".join(sentences) + "."


def _progress(name: str, start: Estimate, newest: Estimate, checkpoints: int) -> str:
    change, by_score = newest.lead_over(start), bool(newest.record)
    moved = _change(start.value, newest.value, change, by_score)
    measure = measure_name(start.record, newest.record)
    if checkpoints == 1:
        return f"It has only one checkpoint. Set against {name}, its {measure} goes {moved}."
    unclear = "No." if newest.value == start.value else "Not clearly."
    answer = f"{verdict(change, 'Yes.', unclear, 'No, it got worse.')} Compared with {name}"
    if start.record and start.record.draws:
        answer += f", which {start.record.in_words()}"
    return f"{answer}, its {measure} went {moved}."


def _against_script(name: str, script: Estimate, newest: Estimate) -> str:
    lead, by_score = newest.lead_over(script), bool(newest.record)
    if script.record and script.record.draws:
        name += f", which {script.record.in_words()}"
    return (
        f"{verdict(lead, 'Yes.', 'Not clearly.', 'No.')} Its {measure_name(script.record, newest.record)} is "
        f"{number(newest.value, by_score)}, against {number(script.value, by_score)} for the best script in its place, "
        f"{name} (a lead of {interval(lead, by_score, signed=True)})."
    )


def _hardest(subject: Subject, team: str, by_score: bool) -> str:
    """The hardest of many looks harder than it is, so it is chosen in games of another seed than those reported."""
    episodes, player, rivals = subject.episodes or EPISODES, {team: subject.newest[team]}, _rivals(subject, team)
    options = subject.options | {"teams": player | rivals, "seed": subject.seed + 1}
    trial = match(episodes=episodes, shard=False, **options).cells
    worst = min(trial, key=lambda cell: Estimate.of([cell], team, by_score).value)
    subject.hardest = {rival: {worst.players[rival]: side[worst.players[rival]]} for rival, side in rivals.items()}

    result = Estimate.of(subject.play(player | subject.hardest, episodes), team, by_score)
    name = _opponents(worst, team)
    details = f"the hardest of {len(trial)} opponents, it {result.in_words()}."
    if not by_score:
        return f"Against {name}, {details}"
    lead = result.ci[0] - 0.5, result.ci[1] - 0.5
    nothing = f"Nothing that was tried. Against {name},", f"Nothing clearly. Against {name},"
    return f"{verdict(lead, *nothing, f'{name} does. Against that,')} {details}"


def _rivals(subject: Subject, team: str) -> dict[str, Players]:
    """For each other team: some of the run's own players, the newest first, and then the scripts and the zoo."""
    own = {rival: side for rival, side in named_players(*subject.first).items() if rival != team}
    if len(own) > 1:  # every choice of a player for each team would be too many
        return {rival: subject.newest[rival] | {"bot:random": "bot:random"} for rival in own}
    ((rival, side),) = own.items()
    with closing(subject.first[1].venue.open(1)) as arena:
        known = [*scripts_of(arena, rival), *zoo_for(rival, arena)]
    return {rival: dict(evenly([*side.items()][::-1], _OWN_OPPONENTS)) | {name: name for name in known}}


def _attention(subject: Subject, team: str, by_score: bool) -> str:
    effects = []
    with suppress(InputError):  # which says that nobody attends
        effects = [each for each in subject.knock_outs.effects if (each.team, each.kind) == (team, UNIFORM)]
    if not effects:
        return "Its network has none to test."
    if not (effects := [each for each in effects if each.applies]):
        return "It never sees two opponents or two teammates at once, so it has nobody to choose between."
    changes = [_effect(each, by_score) for each in effects]
    if any(ci[1] < 0 for *_, ci in changes):
        answer = "Yes."
    else:
        answer = "Yes, and it does harm." if any(ci[0] > 0 for *_, ci in changes) else "Not clearly."
    records = [record for each in effects for record in (each.intact, each.knocked_out)] if by_score else []
    opponents = " + ".join(name for rival, side in subject.newest.items() if rival != team for name in side)
    (before, after, ci), *others = changes
    answer += f" Attending to all {effects[0].side} alike takes its {measure_name(*records)}"
    answer += f" against {opponents} " if opponents else " "
    answer += _change(before, after, ci, by_score)
    for effect, (_, after, ci) in zip(effects[1:], others, strict=True):
        answer += f"; to all {effect.side}, to {number(after, by_score)} ({interval(ci, by_score, signed=True)})"
    return answer + "."


def _effect(effect: Effect, by_score: bool) -> tuple[float, float, Interval]:
    """The result without and with a knock-out, and the interval of the change."""
    if by_score:
        return effect.intact.score, effect.knocked_out.score, effect.score_change_ci
    after = effect.intact_return + effect.return_change
    return effect.intact_return, after, effect.return_change_ci or (-math.inf, math.inf)


def _footnotes(subject: Subject, team: str, overall: Record) -> Iterator[str]:
    source, series = subject.first
    rivals = [rival for rival in series.players if rival != team]
    yield "Brackets hold 95% intervals."
    if rivals and overall.is_all_draws:
        yield "Every episode against the scripts was a draw, so the answers are in an agent's mean return."
    elif rivals and any(cell.records[team].draws for cell in subject.played.values()):
        yield SCORE_NOTE
    met = {rival: stored_players(Run(source.run.path), rival) for rival in rivals}
    if seen := [script for rival in rivals for script in series.scripts[rival] if script in met[rival]]:
        yield f"It trained against {listed(dict.fromkeys(seen))}."
    if rivals:
        yield "Cross-play has these opponents, and fortattack exploit trains a harder one."
    if len(subject.runs) > 1:
        yield f"These answers are about {source.name} alone: fortattack compare sets runs side by side."


def _change(before: float, after: float, ci: Interval, is_share: bool) -> str:
    moved = f"from {number(before, is_share)} to {number(after, is_share)}"
    return f"{moved} (a change of {interval(ci, is_share, signed=True)})"


def _opponents(cell: Cell, team: str) -> str:
    return " + ".join(player for rival, player in cell.players.items() if rival != team)
