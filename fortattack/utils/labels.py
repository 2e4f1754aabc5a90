"""Short labels for names that are shown together, such as the paths of players."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable

# A word takes the separator before it and the numbers after it, so that /seed_3 and -lr=1e-4 each stay whole.
_WORD = re.compile(r"[\W_]*[^\W\d_]{0,16}(?:[-_=]?\d[\d.]*(?:e-?\d+)?)*(?:(?<=\d\.)pt)?")

Word = tuple[str, int]  # its text, and how often that came before in the name


def short_names(names: Iterable[str], most: int = 32) -> list[str]:
    """Names in about `most` characters. Words that they have in common give way to "…", those at the start first.

    A name keeps its last word, and whatever tells it from the others, even if it is then longer than `most`.
    """
    names = list(names)
    words = {name: _words(name) for name in names}
    labels = {}
    for name, own in words.items():
        kin = [other for other in words.values() if _are_kin(own, other)]
        kept = {*own[-1:], *(word for other in kin for word in _lacking(other, own))}
        kept |= {word for other in words.values() for word in _lacking(other, own)[-1:]}
        # Names of one family lose the same words, as many as the longest must.
        excess = max(map(_length, kin)) - most
        dropped: list[Word] = []
        for word in own:
            if word not in kept and excess > 0 and _length(dropped) <= excess:
                dropped.append(word)
        labels[name] = _without(own, dropped)
    return [labels[name] for name in names] if len(set(labels.values())) == len(labels) else names


def _words(name: str) -> list[Word]:
    seen: Counter[str] = Counter()
    words = []
    for text in filter(None, _WORD.findall(name)):
        words.append((text, seen[text]))
        seen[text] += 1
    return words


def _length(words: Iterable[Word]) -> int:
    return sum(len(text) for text, _ in words)


def _lacking(other: list[Word], own: list[Word]) -> list[Word]:
    return [word for word in own if word not in other]


def _are_kin(own: list[Word], other: list[Word]) -> bool:
    """Whether they share half of the longer. Unrelated names differ everywhere, and their ends tell them apart."""
    return 2 * _length({*own} & {*other}) >= max(_length(own), _length(other))


def _without(words: list[Word], dropped: list[Word]) -> str:
    runs = itertools.groupby(words, dropped.__contains__)
    return "".join("…" if goes else "".join(text for text, _ in run) for goes, run in runs)
