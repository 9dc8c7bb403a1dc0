"""Read a question, word by word, with a GRU."""

from collections.abc import Sequence

import pandas as pd
import torch
from einops import rearrange
from torch import Tensor, nn

from vqalib.data.text import MASK, PAD


def at_last_word(values: Tensor, tokens: Tensor) -> Tensor:
    """Of values [B, T], each question's at its last word: [B]."""
    last = ((tokens != PAD).sum(1, keepdim=True) - 1).clamp(min=0)
    return values.gather(1, last)[:, 0]


class WordVectors(nn.Embedding):
    """A vector for each of `words`. Training starts them from the dataset's, if it has any."""

    def __init__(self, words: Sequence[str], word_size: int) -> None:
        super().__init__(len(words), word_size, padding_idx=MASK)  # that row stays zero
        self.words = words

    def start_from(self, vectors: pd.DataFrame) -> None:
        """A word that `vectors` lacks starts at zero."""
        self.weight.data = torch.tensor(vectors.reindex(self.words, fill_value=0).to_numpy("f4"))

    def probed(self, tokens: Tensor, probe: Tensor | None) -> Tensor:
        return self(tokens) if probe is None else self(tokens) + probe[..., None]


class QuestionEncoder(nn.Module):
    def __init__(self, words: Sequence[str], word_size: int, width: int) -> None:
        super().__init__()
        self.embedding = WordVectors(words, word_size)
        self.gru = nn.GRU(word_size, width, batch_first=True)

    def forward(self, tokens: Tensor, probe: Tensor | None = None) -> Tensor:
        """The state after the last word, [B, width]."""
        states, rows = self.run(tokens, probe)
        return states.index_select(0, at_last_word(rows, tokens))

    def each_word(self, tokens: Tensor, probe: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The same, and the state after every word [B, T, width]; at padding it means nothing."""
        states, rows = self.run(tokens, probe)
        last = states.index_select(0, at_last_word(rows, tokens))
        return last, nn.functional.embedding(rows, states)

    def run(self, tokens: Tensor, probe: Tensor | None) -> tuple[Tensor, Tensor]:
        """A table of states [N, width], and the row [B, T] that holds each word's."""
        # A GPU is fastest on the plain rectangle, and a probe needs each question's own states.
        if tokens.device.type == "cpu" and probe is None:
            return self.read_each_prefix_once(tokens)
        return self.read_all(tokens, probe)

    def read_all(self, tokens: Tensor, probe: Tensor | None = None) -> tuple[Tensor, Tensor]:
        # Autocast may hand cuDNN's GRU float16, in which unscaled gradients underflow.
        with torch.autocast("cuda", enabled=False):
            states, _ = self.gru(self.embedding.probed(tokens, probe))
        rows = torch.arange(tokens.numel(), device=tokens.device).view(tokens.shape)
        return rearrange(states, "b t width -> (b t) width"), rows

    def read_each_prefix_once(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The same, with "what color is the" computed once for all questions that start so.

        The distinct prefixes form a tree, which is walked one level, or word, at a time.
        """
        size = self.embedding.num_embeddings
        node = torch.zeros_like(tokens[:, 0])  # [B] each question's node in the current level
        levels, nodes, nodes_before = [], [], 0
        for word in tokens.T:
            # A node is a (parent, word) pair. Questions that have ended all share one.
            pairs, node = ((node * size + word) * (word != PAD)).unique(return_inverse=True)
            levels.append(pairs)
            nodes.append(nodes_before + node)
            nodes_before += len(pairs)

        words = self.embedding(torch.cat(levels) % size).split([len(pairs) for pairs in levels])
        states = [words[0].new_zeros(1, self.gru.hidden_size)]
        for pairs, word in zip(levels, words, strict=True):
            parents = states[-1].index_select(0, pairs // size)
            states.append(torch.gru_cell(word, parents, *self.gru.parameters()))
        return torch.cat(states[1:]), torch.stack(nodes, dim=1)
