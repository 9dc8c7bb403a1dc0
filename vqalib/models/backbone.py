"""The interface that lets any method train any backbone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from torch import Tensor, nn

from vqalib.data.batches import Inputs
from vqalib.data.task import Task
from vqalib.settings import Count


@dataclass(frozen=True)
class ModelSettings:
    width: Count = 128
    word_size: Count = 64
    max_words: Count | None = None  # questions are cut only if this is set
    # Nearly every answer is wrong for any one question. A classifier that starts by saying so
    # does not spend its first epochs learning it.
    output_bias: float = -5.0
    attention_dropout: bool = True  # ban only
    pretrained: str | None = None  # a hub name or a folder, where there are published weights
    positions: bool = True  # audio-visual models only: whether they are told each second's place
    senses: Literal["qav", "qa", "qv", "q", "a", "v"] = "qav"  # the same: question, audio, video


@dataclass
class Output:
    logits: Tensor  # [B, A] a score for each answer
    question: Tensor  # [B, width] the question, before it meets the image
    joint: Tensor  # [B, width] what the classifier reads
    attention: Tensor  # [B, R] weights over the regions


class Backbone(nn.Module):
    """A VQA model, with nothing in it about debiasing."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {}  # what it changes in each preset
    own_settings: ClassVar[tuple[str, ...]] = ()  # settings that most backbones have no use for
    hears: ClassVar[bool] = False  # whether it needs a dataset with sound

    def __init__(self, task: Task, settings: ModelSettings) -> None:
        super().__init__()
        self.task, self.settings = task, settings

    def tokenize(self, questions: Sequence[str]) -> np.ndarray:
        return self.task.vocabulary.encode(questions, self.settings.max_words)

    def forward(self, inputs: Inputs) -> Output:
        raise NotImplementedError
