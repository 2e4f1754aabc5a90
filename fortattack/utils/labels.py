"""Short labels for names that are shown together, such as the paths of players."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable

# A word takes the separator before it and the numbers after it, so that /seed_3 and -lr=1e-4 each stay whole.
_WORD = re.compile(r"[\W_]*[^\W\d_]{0,16}(?:[-_=]?\d[\d.]*(?:e-?\d+)?)*(?:(?<=\d\.)pt)?")

Word = tuple[str, int]  # its text, and how often that came before in the name


def short_names(names: Iterable[str], most: int = 32) -> list[str]:
    """Shorten names to about `most` characters, by putting "…" for words that they share, from the start on.

    A name keeps its last word, and whatever tells it from the others, even if it is then longer than `most`.
    """
    names = list(names)
    words = {name: _words(name) for name in names}
    word_sets = {name: set(own) for name, own in words.items()}
    labels = {}
    for name, own in words.items():
        kept, longest = set(own[-1:]), len(name)
        for other in words:
            differing = word_sets[name] - word_sets[other]
            if 2 * (len(name) - _length(differing)) >= max(len(name), len(other)):
                # They are mostly alike. Both lose as many words as the longer must, so their labels are alike too.
                kept, longest = kept | differing, max(longest, len(other))
            elif differing:  # unrelated names differ everywhere, and their ends tell them apart
                kept.add(max(differing, key=own.index))
        dropped: list[Word] = []
        for word in own:
            if word not in kept and longest > most and _length(dropped) <= longest - most:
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


def _without(words: list[Word], dropped: list[Word]) -> str:
    runs = itertools.groupby(words, dropped.__contains__)
    return "".join("…" if goes else "".join(text for text, _ in run) for goes, run in runs)
