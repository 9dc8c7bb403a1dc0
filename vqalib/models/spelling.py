"""Text to tokens and back, for a language model. Token 0 is padding, as everywhere."""

from collections.abc import Sequence

import numpy as np

from vqalib.data.text import PAD, Vocabulary, padded
from vqalib.hub import load


class Words:
    """One token a word, for a model that starts from nothing."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(dict.fromkeys([*words, "[END]"]))
        self.vocabulary, self.end = Vocabulary(self.words), len(self.words) - 1

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        return self.vocabulary.encode(texts)

    def decode(self, tokens: Sequence[int]) -> str:
        return " ".join(self.words[token] for token in tokens if token not in (PAD, self.end))


class Pieces:
    """A published model's word pieces, each id raised by one. A line break ends a text."""

    def __init__(self, name: str) -> None:
        self.tokenizer = load("AutoTokenizer", name)
        self.end = self.tokenizer.encode("\n")[-1] + 1

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        # GPT-2 keeps the space before a word in that word's token.
        lines = [" " + " ".join(text.split()) for text in texts]
        rows = self.tokenizer(lines, add_special_tokens=False, split_special_tokens=True)
        return padded([[token + 1 for token in row] for row in rows["input_ids"]])

    def decode(self, tokens: Sequence[int]) -> str:
        kept = [token - 1 for token in tokens if token not in (PAD, self.end)]
        return " ".join(self.tokenizer.decode(kept, skip_special_tokens=True).split())
