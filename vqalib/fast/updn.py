"""UpDn's attention, without the product of every region and the question: [B, R, width]."""

from typing import Any

import torch
from torch import Tensor

from vqalib.data.batches import Inputs
from vqalib.models.grounded import GroundedUpDn
from vqalib.models.updn import UpDn


class DotWithEachKey(torch.autograd.Function):
    """keys [B, R, width] · query [B, width] -> [B, R].

    PyTorch's own product reads or writes the keys across their rows, in one direction or the
    other. Going along the rows in both is several times as fast.
    """

    generate_vmap_rule = True  # for a method that uses torch.func

    @staticmethod
    def forward(keys: Tensor, query: Tensor) -> Tensor:
        return (query[:, None] @ keys.mT)[:, 0]

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
        context.save_for_backward(*inputs)

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, Tensor]:
        keys, query = context.saved_tensors
        return slope[..., None] * query[:, None], (slope[:, None] @ keys)[:, 0]


class FastUpDn(UpDn):
    def question_vector(self, inputs: Inputs) -> Tensor:
        """Without the rest of the forward pass."""
        return self.read(inputs)

    def region_scores(self, v: Tensor, q: Tensor) -> Tensor:
        """w · (k * q) is k · (w * q), and dropout may as well fall on k."""
        keys = self.dropout(self.region_key(v))  # [B, R, width]
        query = self.question_key(q) * self.score.matrix()  # [B, width]
        return DotWithEachKey.apply(keys, query.to(keys.dtype)) + self.score.bias


class FastGroundedUpDn(GroundedUpDn, FastUpDn):
    """It has UpDn's attention."""
