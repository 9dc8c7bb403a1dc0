"""A GRU's recurrence over a tree, with its gradient written out. W is the width.

A parent's state meets the weights once, for all its children. And where autograd would form the
weights' gradient at every level and add those up, one product gives it.
"""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor


@dataclass
class Level:
    parents: Tensor  # [P] those nodes of the level before that have children, in order
    parent: Tensor  # [n] which of the P each node has


@dataclass
class Kept:
    """What the backward pass needs of the forward one, level by level."""

    parents: list[Tensor] = field(default_factory=list)  # their states, [P, W]
    gates: list[tuple[Tensor, ...]] = field(default_factory=list)  # each is [n, W]


class Recurrence(torch.autograd.Function):
    """From each node's word's share of the three gates [N, 3W], to its state [N, W].

    Only the products with `weight` [3W, W] are in its dtype, which may be bf16.
    """

    generate_vmap_rule = True  # for a method that uses torch.func

    @staticmethod
    def forward(
        from_words: Tensor, weight: Tensor, bias: Tensor, levels: list[Level]
    ) -> tuple[Tensor, Kept]:
        width, sizes = weight.shape[1], [len(level.parent) for level in levels]
        states, kept = [from_words.new_zeros(int(levels[0].parents[-1]) + 1, width)], Kept()
        for level, x in zip(levels, from_words.split(sizes), strict=True):
            parents = states[-1].index_select(0, level.parents)
            h = (parents.to(weight.dtype) @ weight.T + bias).index_select(0, level.parent)
            reset, keep = (x[:, : 2 * width] + h[:, : 2 * width]).sigmoid_().chunk(2, dim=1)
            recalled = reset * h[:, 2 * width :]
            new = (x[:, 2 * width :] + recalled).tanh_()
            retained = keep * (parents.index_select(0, level.parent) - new)
            states.append(new + retained)
            kept.parents.append(parents)
            kept.gates.append((reset, keep, recalled, new, retained))
        return torch.cat(states[1:]), kept

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Kept]) -> None:
        context.save_for_backward(*inputs[:3])
        context.levels, context.kept = inputs[3], output[1]

    @staticmethod
    def backward(context: Any, slope: Tensor, _: None) -> tuple[Tensor, Tensor, Tensor, None]:
        """`to_x` is the loss's gradient with respect to x, before any sigmoid or tanh."""
        from_words, weight, bias = context.saved_tensors
        levels, kept = context.levels, context.kept
        if torch.is_grad_enabled():  # this gradient is to have a gradient, so autograd must watch
            kept = Recurrence.forward(from_words, weight, bias, levels)[1]

        to_states = list(slope.split([len(level.parent) for level in levels]))
        to_words, to_products = [], []
        for i, level in reversed(list(enumerate(levels))):
            reset, keep, recalled, new, retained = kept.gates[i]
            passed_on = to_states[i] * keep
            renewed = to_states[i] - passed_on
            to_new = torch.ops.aten.tanh_backward(renewed, new)
            to_recall = to_new * reset
            to_reset, to_keep = (to_new - to_recall) * recalled, renewed * retained
            to_words.append(torch.cat([to_reset, to_keep, to_new], dim=1))

            # A parent gets the sum of what its children send back.
            sent = torch.cat([to_reset, to_keep, to_recall, passed_on], dim=1)  # [n, 4W]
            summed = sent.new_zeros(len(level.parents), sent.shape[1])
            to_product, direct = summed.index_add_(0, level.parent, sent).split(len(weight), dim=1)
            to_products.append(to_product)
            if i > 0:
                to_parents = to_product.to(weight.dtype) @ weight + direct
                to_states[i - 1] = to_states[i - 1].index_add(0, level.parents, to_parents)

        to_product = torch.cat(to_products[::-1])  # [all the P, 3W]
        to_weight = to_product.to(weight.dtype).T @ torch.cat(kept.parents).to(weight.dtype)
        return torch.cat(to_words[::-1]), to_weight, to_product.sum(0), None
