"""The small parts that all backbones are made of."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqalib.data.batches import Inputs


class NormedLinear(nn.Linear):
    """A linear layer with weight normalisation: one learned gain sets the whole matrix's norm."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        # PyTorch's default start shrinks the signal at each layer. Attention multiplies two such
        # signals, and would then stay flat for most of a short run.
        nn.init.kaiming_normal_(self.weight)
        self.gain = nn.Parameter(self.weight.detach().norm())

    def matrix(self) -> Tensor:
        return self.weight * (self.gain / self.weight.norm())

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.matrix(), self.bias)


class Dropout(nn.Dropout):
    """Ordinary dropout. On a CPU, where drawing the mask is slow, each draw serves four units."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.device.type == "cpu"):
            return super().forward(x)
        draws = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        chance = draws.view(torch.int16)[: x.numel()].view(x.shape).float()  # -2**15 to 2**15
        return x * chance.ge_(2**16 * (self.p - 0.5)).div_(1 - self.p).to(x.dtype)


def dense(inputs: int, outputs: int) -> nn.Sequential:
    """The papers' "FC" block."""
    return nn.Sequential(NormedLinear(inputs, outputs), nn.ReLU())


def each_region(block: nn.Sequential, inputs: Inputs) -> Tensor:
    """A `dense` block on the features, [B, R, width], computed once for each distinct image."""
    if (images := inputs.short_cut()) is None:
        return block(inputs.features)
    linear: Any = block[0]
    if images.probe is None:
        return linear(images.features).relu_().index_select(0, images.index)
    # W (v + p) = W v + p W 1, so the probe's gradient never passes through the wide features.
    projected = linear(images.features).index_select(0, images.index)
    return projected.addcmul_(images.probe[..., None], linear.matrix().sum(1)).relu_()


def classifier(width: int, answers: int, output_bias: float) -> nn.Module:
    last = NormedLinear(2 * width, answers)
    last.bias.data += output_bias
    return nn.Sequential(dense(width, 2 * width), Dropout(0.5), last)


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Softmax over the last axis. Masked entries get exactly 0, even when all are masked."""
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(-1) * mask


def attend(weights: Tensor, items: Tensor) -> Tensor:
    """The weighted sum of items [B, N, D] under weights [B, N]."""
    return (weights[:, None] @ items)[:, 0]


def masked_mean(items: Tensor, mask: Tensor) -> Tensor:
    """The mean of those items [B, N, D] that `mask` [B, N] allows."""
    return attend(mask / mask.sum(1, keepdim=True).clamp(min=1), items)
