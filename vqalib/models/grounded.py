"""Ours: UpDn, with regions that know whether the question names them.

It reads `Inputs.labels`, what the detector calls each region, which the papers' backbones never
see. Words are compared by their stems, so that "dogs" names a "dog". L is a label's length.
"""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqalib.data.batches import Inputs
from vqalib.data.similarity import stem_ids
from vqalib.data.task import Task
from vqalib.data.text import MASK, PAD
from vqalib.errors import VqalibError
from vqalib.models.backbone import ModelSettings, Output
from vqalib.models.layers import attend
from vqalib.models.updn import UpDn

COUNTS = 12  # the last stands for that many or more


def noun_of(labels: Tensor) -> Tensor:
    """The last word [...] of each label [..., L]: "cup" of "red cup"."""
    last = ((labels != PAD).sum(-1, keepdim=True) - 1).clamp(min=0)
    return labels.gather(-1, last)[..., 0]


def same_word(a: Tensor, b: Tensor) -> Tensor:
    """Padding, and a word that is hidden or unknown, is the same as nothing."""
    return a.where(a > MASK, -1) == b  # no word has the id -1


def match_features(question: Tensor, labels: Tensor) -> Tensor:
    """Three numbers for each region [B, R, 3], from the words [B, T] and the labels [B, R, L].

    They are: whether the question has the label's noun; whether it has that noun before any other
    region's, as "people" in "how many people are on the bus"; and the share of the label's words
    that it has.
    """
    hits = same_word(noun_of(labels)[..., None], question[:, None])  # [B, R, T]
    named, length = hits.any(-1), question.shape[1]
    place = torch.where(hits, torch.arange(length, device=hits.device), length).amin(-1)  # [B, R]
    first = named & (place == place.amin(1, keepdim=True))
    said = same_word(labels[..., None], question[:, None, None]).any(-1)  # [B, R, L]
    share = said.sum(-1) / (labels != PAD).sum(-1).clamp(min=1)
    return torch.stack([named, first, share], dim=-1)


def count_features(labels: Tensor) -> Tensor:
    """How many regions have this region's noun, one-hot: [B, R, COUNTS]."""
    nouns = noun_of(labels)
    alike = same_word(nouns[:, :, None], nouns[:, None]).sum(-1)  # [B, R]
    return F.one_hot(alike.clamp(max=COUNTS - 1), COUNTS)


@dataclass(frozen=True)
class GroundedSizes(ModelSettings):
    match: bool = True  # each region is told whether the question names it
    count: bool = True  # and how many of its kind there are
    point: bool = True  # each answer is told whether a region has its name


class GroundedUpDn(UpDn):
    Settings = GroundedSizes
    reads_labels = True
    stems: Tensor
    answer_nouns: Tensor

    def __init__(self, task: Task, settings: GroundedSizes | None = None) -> None:
        settings = settings or GroundedSizes()
        added = 3 * settings.match + COUNTS * settings.count
        super().__init__(replace(task, feature_size=task.feature_size + added), settings)
        self.task = task
        self.trust = nn.Linear(settings.width, 2) if settings.point else None
        stems = torch.from_numpy(stem_ids(task.words))  # [words]; PAD and MASK keep their ids
        answers = stems[task.vocabulary.encode(task.answers)]
        self.register_buffer("stems", stems, persistent=False)
        self.register_buffer("answer_nouns", noun_of(answers), persistent=False)  # [A]

    def forward(self, inputs: Inputs) -> Output:
        if inputs.labels is None:
            raise VqalibError("The grounded backbone needs Inputs.labels, the regions' names.")
        labels = self.stems[inputs.labels] * inputs.region_mask[..., None]  # hidden, so nameless
        match = match_features(self.stems[inputs.tokens], labels)
        more = [match] if self.settings.match else []
        more += [count_features(labels)] if self.settings.count else []
        output = super().forward(inputs.with_more_features(*more))
        if self.trust is None:
            return output

        # "What is on the plate?" is often answered by the name of a region: one that is attended
        # to, or any that the question does not name. The question says how far to trust each.
        called = same_word(noun_of(labels)[..., None], self.answer_nouns).float()  # [B, R, A]
        attended = attend(output.attention, called)  # [B, A]
        unnamed = attend(1 - match[..., 0], called).clamp(max=1)  # [B, A]
        trust = self.trust(output.question)  # [B, 2]
        pointed = trust[:, :1] * attended + trust[:, 1:] * unnamed
        return replace(output, logits=output.logits + pointed)
