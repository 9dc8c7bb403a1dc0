"""Question types for questions that come without: the words with which many of them open."""

from collections import Counter
from collections.abc import Collection, Iterable

from vqalib.data.text import tokenize

OTHER = "none of the above"  # VQA's name for the rest


def common_openings(questions: Collection[str]) -> set[str]:
    """Openings of up to three words that at least 10 questions, and one in 200, have."""
    counts: Counter[str] = Counter()
    for question, times in Counter(questions).items():
        words = tokenize(question)[:3]
        for length in range(1, len(words) + 1):
            counts[" ".join(words[:length])] += times
    return {words for words, count in counts.items() if count >= max(10, len(questions) / 200)}


def types_of(questions: Iterable[str], openings: Collection[str]) -> list[str]:
    """For each question, the longest of the `openings` with which it starts."""
    longest = max((len(opening.split()) for opening in openings), default=0)

    def type_of(question: str) -> str:
        words = tokenize(question)[:longest]
        starts = (" ".join(words[:length]) for length in range(len(words), 0, -1))
        return next((start for start in starts if start in openings), OTHER)

    return list(map(type_of, questions))
