"""A GRU that reads "what color is the" once for all the questions that start so."""

import torch
import torch.nn.functional as F
from torch import Tensor

from vqalib.data.text import PAD
from vqalib.fast.recurrence import Level, Recurrence
from vqalib.models.question import QuestionEncoder, at_last_word


def prefix_tree(tokens: Tensor, shared: bool) -> tuple[list[Level], Tensor, Tensor]:
    """The tree of the questions' [B, T] distinct prefixes, with a level for each place.

    Also each node's last word [N], and each word's node [B, T]. Unless `shared`, every question
    has a root of its own.
    """
    size, roots = int(tokens.max()) + 1, 1 if shared else len(tokens)
    node = torch.arange(len(tokens)) % roots  # [B] each question's node in the current level
    levels, words, nodes, nodes_before = [], [], [], 0
    for word in tokens.T:
        # A node is a (parent, word) pair. Questions that have ended all share one.
        pairs, node = ((node * size + word) * (word != PAD)).unique(return_inverse=True)
        levels.append(Level(*(pairs // size).unique_consecutive(return_inverse=True)))
        words.append(pairs % size)
        nodes.append(nodes_before + node)
        nodes_before += len(pairs)
    return levels, torch.cat(words), torch.stack(nodes, dim=1)


class PrefixTreeEncoder(QuestionEncoder):
    def worth_it(self, tokens: Tensor) -> bool:
        """The tree's shapes change with every batch, which suits neither a GPU nor a compiler."""
        return tokens.device.type == "cpu" and not torch.compiler.is_compiling()

    def states(self, tokens: Tensor, probe: Tensor | None = None) -> Tensor:
        if not self.worth_it(tokens):
            return super().states(tokens, probe)
        table, rows = self.walk(tokens, probe)
        return F.embedding(rows, table)

    def last_state(self, tokens: Tensor, probe: Tensor | None = None) -> Tensor:
        if not self.worth_it(tokens):
            return super().last_state(tokens, probe)
        table, rows = self.walk(tokens, probe)
        return table.index_select(0, at_last_word(rows, tokens))

    def walk(self, tokens: Tensor, probe: Tensor | None) -> tuple[Tensor, Tensor]:
        """A table of states [N, width], and the row [B, T] that holds each word's.

        A probe needs each question's own states, so then only the padding is saved.
        """
        levels, words, rows = prefix_tree(tokens, shared=probe is None)
        word_weight, state_weight, word_bias, state_bias = self.gru.parameters()
        distinct, which = words.unique(return_inverse=True)
        from_words = F.linear(self.embedding(distinct), word_weight, word_bias)
        weight = state_weight.to(from_words.dtype)  # under bf16, cast once for all levels
        from_words = F.embedding(which, from_words.to(state_bias.dtype))  # [N, 3 * width]
        if probe is not None:  # W (x + p) = W x + p W 1
            added = probe.new_zeros(len(words)).index_add(0, rows.flatten(), probe.flatten())
            from_words = from_words.addcmul(added[:, None], word_weight.sum(1))
        return Recurrence.apply(from_words, weight, state_bias, levels)[0], rows
