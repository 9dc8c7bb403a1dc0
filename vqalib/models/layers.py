"""The small parts that all backbones are made of."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class NormedLinear(nn.Linear):
    """A linear layer with weight normalisation: one learned gain sets the whole matrix's norm."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        # PyTorch's default start shrinks the signal at each layer. Attention multiplies two such
        # signals, and would then stay flat for most of a short run.
        nn.init.kaiming_normal_(self.weight)
        self.gain = nn.Parameter(self.weight.detach().norm())

    def start_as_released(self) -> None:
        """Draw the weights as PyTorch does, and so as the papers' code does: √6 times smaller."""
        nn.init.kaiming_uniform_(self.weight, a=5**0.5)
        self.gain.data = self.weight.detach().norm()

    def matrix(self) -> Tensor:
        return self.weight * (self.gain / self.weight.norm())

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.matrix(), self.bias)


class FC(nn.Sequential):
    """The papers' fully connected block: a weight-normalised linear layer, then a ReLU."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(NormedLinear(inputs, outputs), nn.ReLU())


def classifier(width: int, answers: int, output_bias: float) -> nn.Module:
    last = NormedLinear(2 * width, answers)
    last.bias.data += output_bias
    return nn.Sequential(FC(width, 2 * width), nn.Dropout(0.5), last)


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Softmax over the last axis. Masked entries get exactly 0, even when all are masked."""
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(-1) * mask


def attend(weights: Tensor, items: Tensor) -> Tensor:
    """The weighted sum of items [B, N, D] under weights [B, N]."""
    return (weights[:, None] @ items)[:, 0]


def masked_mean(items: Tensor, mask: Tensor) -> Tensor:
    """The mean of those items [B, N, D] that `mask` [B, N] allows."""
    return attend((mask / mask.sum(1, keepdim=True).clamp(min=1)).to(items.dtype), items)
