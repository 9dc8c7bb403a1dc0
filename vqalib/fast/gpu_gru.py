"""Recurrent layers under autocast on a GPU."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def without_float16(layer: nn.RNNBase, words: Any, *more: Any, **named: Any) -> Any:
    """Autocast would hand cuDNN float16, in which unscaled gradients underflow."""
    plain = type(layer) is nn.GRU and layer.batch_first and len(list(layer.parameters())) == 4
    usual_call = isinstance(words, Tensor) and words.ndim == 3 and not (more or named)
    if plain and usual_call and torch.is_autocast_enabled("cuda"):
        return gru_in_bf16(layer, words)
    with torch.autocast("cuda", enabled=False):
        return type(layer).forward(layer, words.float(), *more, **named)


def gru_in_bf16(gru: nn.RNNBase, words: Tensor) -> tuple[Tensor, Tensor]:
    """From words [B, T, word size], the states [B, T, width] and the last of them [1, B, width]."""
    word_weight, state_weight, word_bias, state_bias = (p.bfloat16() for p in gru.parameters())
    from_words = F.linear(words.transpose(0, 1), word_weight, word_bias)  # [T, B, 3 * width]
    states = [from_words.new_zeros(len(words), gru.hidden_size)]
    for from_word in from_words:
        from_state = F.linear(states[-1], state_weight, state_bias)
        # All of a GRU's gates in one kernel, as nn.GRUCell has them.
        states.append(torch.ops.aten._thnn_fused_gru_cell(from_word, from_state, states[-1])[0])
    return torch.stack(states[1:], dim=1), states[-1][None]
