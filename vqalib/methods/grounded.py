"""Ours: better evidence, where the other methods change what is made of it.

Its backbone reads the regions' labels. It also learns from balanced questions that are written from
those labels, and it answers by contrast with other images.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from vqalib.data.batches import Inputs, examples_of
from vqalib.data.prepared import Dataset
from vqalib.data.written import written_questions
from vqalib.methods.baseline import Baseline, BaselineSettings
from vqalib.models.backbone import Backbone
from vqalib.models.grounded import GroundedUpDn
from vqalib.models.pretrained_words import encoded_words
from vqalib.settings import Between, Weight
from vqalib.training.settings import TrainSettings

OTHERS = 8  # training images to contrast with
LABEL_WORDS = 8  # room for each of their labels


def contrasted(own: Tensor, usual: Tensor, strength: float) -> Tensor:
    """Favour the answers that this image makes likelier than other images do. All are [B, A].

    `own` is each answer's probability with the image, and `usual` its mean with others.
    """
    scores = own.log() - strength * (usual + 0.01).log()
    plausible = own >= 0.15 * own.amax(-1, keepdim=True)  # or any rare answer would win
    return scores.masked_fill(~plausible, -torch.inf)


@dataclass(frozen=True)
class GroundedSettings(BaselineSettings):
    loss: Literal["bce", "softmax"] = "softmax"
    written: Annotated[float, Between(0, 4)] = 0.33  # questions, for each real one
    contrast: Weight = 0.5
    word_encoder: str | None = None  # a hub name or a folder: start the word vectors from it


class Grounded(Baseline):
    Settings = GroundedSettings
    backbones = ("grounded",)
    model: GroundedUpDn

    def __init__(self, model: Backbone, settings: GroundedSettings) -> None:
        super().__init__(model, settings)
        # Kept with the weights, so that a finished run needs no dataset to answer.
        shape = (OTHERS, self.task.regions)
        self.register_buffer("other_features", torch.zeros(*shape, self.task.feature_size))
        self.register_buffer("other_boxes", torch.zeros(*shape, 4))
        self.register_buffer("other_region_mask", torch.zeros(shape, dtype=torch.bool))
        self.register_buffer("other_labels", torch.zeros(*shape, LABEL_WORDS, dtype=torch.long))

    @classmethod
    def defaults(cls, preset: str, settings: GroundedSettings) -> dict[str, Any]:
        """An epoch is longer, so there are fewer, and about as many steps as the baseline's."""
        epochs = round(TrainSettings.epochs / (1 + settings.written))
        return {"epochs": epochs} if preset == "lesson" else {}

    def training_questions(self, data: Dataset) -> pd.DataFrame:
        real = super().training_questions(data)
        written = written_questions(data, self.task, round(self.settings.written * len(real)))
        return pd.concat([real, written], ignore_index=True) if len(written) else real

    def setup(self, data: Dataset) -> None:
        super().setup(data)
        asked = data.split("train").drop_duplicates("image_id")
        asked = asked.sample(OTHERS, replace=len(asked) < OTHERS, random_state=0)
        others = examples_of(data, asked, self.task).inputs(np.arange(OTHERS))
        assert others.labels is not None
        others.labels = F.pad(others.labels, (0, LABEL_WORDS - others.labels.shape[-1]))
        for name, buffer in self.others().items():
            buffer.copy_(getattr(others, name))

        if self.settings.written and written_questions(data, self.task, 200).empty:
            self.notes.append("No questions could be written: they need English words and answers.")
        if name := self.settings.word_encoder:
            vectors = encoded_words(name, self.task.words[2:], self.sizes.word_size)
            self.model.read.embedding.start_from(vectors)

    def others(self) -> dict[str, Any]:
        """The other images, as fields of `Inputs`."""
        names = ("features", "boxes", "region_mask", "labels")
        return {name: self.get_buffer(f"other_{name}") for name in names}

    def probabilities(self, inputs: Inputs) -> Tensor:
        logits = self.model(inputs).logits
        return logits.softmax(-1) if self.settings.loss == "softmax" else logits.sigmoid()

    def usual(self, inputs: Inputs) -> Tensor:
        """Each answer's mean probability [B, A], when the question is asked about the others."""
        others, means = self.others(), []
        features = others.pop("features")
        questions, index = inputs.tokens.unique(dim=0, return_inverse=True)  # each wording once
        for tokens in questions.split(64):  # a few at a time, as each is asked many times
            which = torch.arange(OTHERS, device=tokens.device).repeat(len(tokens))
            rest = {name: values[which] for name, values in others.items()}
            asked = type(inputs)(tokens.repeat_interleave(OTHERS, dim=0), features, **rest)
            asked = asked.with_images(features, which)
            means.append(self.probabilities(asked).unflatten(0, (-1, OTHERS)).mean(1))
        return torch.cat(means)[index]

    def predict(self, inputs: Inputs) -> dict[str, list[str]]:
        if not self.settings.contrast:
            return super().predict(inputs)
        scores = contrasted(self.probabilities(inputs), self.usual(inputs), self.settings.contrast)
        return {"answer": [self.task.answers[i] for i in scores.argmax(-1).tolist()]}
