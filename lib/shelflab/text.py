"""Words, stems and sentences; and counts and durations in words."""

import re
from collections.abc import Sequence
from functools import lru_cache

import Stemmer

STOPWORDS = frozenset(
    """a about after all also am an and any are as at be been but by can could do does for from get had has
    have he her his how i if in into is it its just like looking me more my need of on one or our she should
    so some something than that the their them then there these they this those to too us very want was we
    were what when which who will with would you your""".split()  # noqa: SIM905
)
NEGATIONS = frozenset({"no", "non", "nor", "not", "never", "without", "cannot"})
WITHOUT = frozenset({"without", "no", "non", "ohne", "sans", "sin", "senza", "zonder", "sem"})
CLAUSE_ENDS = frozenset({"for", "with", "and", "but", "in", "that", "to", "so"})


def words(text: str) -> list[str]:
    """Lower-case words, with numbers such as 1.5 and 3/4 kept whole."""
    return re.findall(r"\d+(?:[./]\d+)*|[^\W\d_]+(?:'[a-z]+)?", text.lower().replace("’", "'"))


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    return Stemmer.Stemmer("english").stemWord(word)  # a stemmer cannot be shared between threads


@lru_cache(maxsize=200_000)
def stems(text: str) -> frozenset[str]:
    """The stems of the words that carry meaning, negations included."""
    return frozenset(stem(word) for word in words(text) if word not in STOPWORDS)


def content(text: str) -> list[str]:
    """The words that carry meaning, one for each stem, in order."""
    kept: dict[str, str] = {}
    for word in words(text):
        if word not in STOPWORDS:
            kept.setdefault(stem(word), word)
    return list(kept.values())


def split_negation(typed: Sequence[str]) -> tuple[list[str], list[str]]:
    """The words for what is wanted, and for what is ruled out: up to three after a word like "without"."""
    wanted, unwanted, reach = [], [], 0
    for word, following in zip(typed, [*typed[1:], ""], strict=False):
        if word in WITHOUT and following and not (word == "no" and following[0].isdigit()):
            reach = 3 if word != "non" else 1
        elif reach and word not in CLAUSE_ENDS:
            unwanted.append(word)
            reach -= 1
        else:
            wanted.append(word)
            reach = 0
    return content(" ".join(wanted)), content(" ".join(unwanted))


def sentences(text: str) -> list[str]:
    """Lines, split further where a full stop is followed by a capital."""
    parts = re.split(r"\n+|(?<=[.!?])(?<!\b[A-Z]\.)(?<!\bNo\.)\s+(?=[A-Z])", text)
    return [part.strip() for part in parts if part.strip()]


def counted(count: int, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return counted(max(1, round(seconds)), "second")
    return counted(round(seconds / 60), "minute") if seconds < 5400 else f"{seconds / 3600:.1f} hours"
