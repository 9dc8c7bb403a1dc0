"""Questions as words, and words as numbers."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

PAD = 0  # fills a row after its question ends; no model lets it affect the output
MASK = 1  # a word that is hidden, or that training never saw; its embedding is zero


def tokenize(question: str) -> list[str]:
    """Lower-case words: "Isn't the man's hat red?" gives is, not, the, man, 's, hat, red."""
    text = re.sub(r'[,?."]', "", question.lower())
    for old, new in (("n't", " not"), ("'s", " 's"), ("-", " "), ("$", " dollar ")):
        text = text.replace(old, new)
    return text.split()


def stem(word: str) -> str:
    """Rough, but enough to match "buses" with "bus" and "people" with "person"."""
    irregular = {"people": "person", "men": "man", "women": "woman", "children": "child"}
    return re.sub(r"(?<=\w{3})(ies|es|(?<!s)s|e|y)$", "", irregular.get(word, word))


def words_of(questions: Iterable[str]) -> list[str]:
    """A word list in which each word's position is its id."""
    seen = {word for question in set(questions) for word in tokenize(question)}
    return ["[PAD]", "[MASK]", *sorted(seen)]


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.index = {word: i for i, word in enumerate(words)}

    def encode(self, questions: Sequence[str], max_words: int | None = None) -> np.ndarray:
        """Word ids [questions, longest question], padded on the right."""
        rows = [
            [self.index.get(word, MASK) for word in tokenize(question)[:max_words]]
            for question in questions
        ]
        return padded(rows)


def padded(rows: Sequence[Sequence[int]]) -> np.ndarray:
    tokens = np.full((len(rows), max([1, *map(len, rows)])), PAD, dtype=np.int64)
    for target, row in zip(tokens, rows, strict=True):
        target[: len(row)] = row
    return tokens
