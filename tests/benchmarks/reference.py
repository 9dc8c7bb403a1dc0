"""UpDn as one would first write it, in plain eager PyTorch, with the library's own weights.

The tests hold the fast paths to it, and the benchmark times them against it.
"""

import torch
import torch.nn.functional as F

from vqalib.data.text import PAD
from vqalib.models.backbone import Output
from vqalib.models.updn import UpDn


class PlainUpDn(UpDn):
    def forward(self, inputs):
        tokens = F.pad(inputs.tokens, (0, max(0, 14 - inputs.tokens.shape[1])))
        words = self.read.embedding(tokens)
        if inputs.word_probe is not None:
            words = (
                words
                + F.pad(inputs.word_probe, (0, tokens.shape[1] - inputs.tokens.shape[1]))[..., None]
            )
        states, _ = self.read.gru(words)
        question = states[torch.arange(len(tokens)), (tokens != PAD).sum(1) - 1]

        regions = inputs.features
        asked = self.question_key(question)[:, None].repeat(1, regions.shape[1], 1)
        mixed = F.dropout(self.region_key(regions) * asked, self.dropout.p, self.training)
        scores = self.score(mixed)[..., 0].masked_fill(~inputs.region_mask, -1e30)
        attention = scores.softmax(1) * inputs.region_mask
        seen = (attention[..., None] * regions).sum(1)

        joint = self.image_value(seen) * self.question_value(question)
        hidden, dropout, last = self.classify
        logits = last(F.dropout(hidden(joint), dropout.p, self.training))
        return Output(logits, question, joint, attention)


def make_plain(method):
    """Turn each UpDn of the method into the plain one. Says whether there was any."""
    models = [part for part in method.modules() if type(part) is UpDn]
    for model in models:
        model.__class__ = PlainUpDn
    return bool(models)
