"""LXMERT (Tan and Bansal, 2019): a transformer over words and regions, from `transformers`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from vqalib.data.batches import Inputs
from vqalib.data.task import Task
from vqalib.data.text import PAD
from vqalib.errors import VqalibError
from vqalib.models.backbone import Backbone, ModelSettings, Output

MOST_WORDS = 128


class LXMERT(Backbone):
    own_settings = ("pretrained",)
    presets = {
        # A transformer trained from nothing needs a gentler rate than the recurrent models.
        "lesson": {"width": 32, "optimiser": "adam", "learning_rate": 4e-3, "schedule": "triangle"},
        "paper": {
            "pretrained": "unc-nlp/lxmert-base-uncased",
            "width": 768,
            "max_words": 20,
            "optimiser": "adam",
            "learning_rate": 5e-5,
            "schedule": "triangle",
            "batch_size": 32,
            "epochs": 4,
            "clip": 5.0,
        },
    }

    def __init__(self, task: Task, settings: ModelSettings) -> None:
        super().__init__(task, settings)
        try:
            import transformers
        except ImportError as error:
            raise VqalibError(
                "lxmert needs the hub extra: pip install 'transformers>=5'"
            ) from error
        build = self.published if settings.pretrained else self.small
        self.body: Any
        self.word_pieces: Any
        self.body, self.word_pieces = build(transformers)
        width = settings.width
        self.classify = nn.Sequential(
            nn.Linear(width, 2 * width),
            nn.GELU(),
            nn.LayerNorm(2 * width),
            last := nn.Linear(2 * width, len(task.answers)),
        )
        nn.init.constant_(last.bias, settings.output_bias)

    def small(self, transformers: Any) -> tuple[nn.Module, None]:
        """One layer of each kind, with random weights and the dataset's own words."""
        width = self.settings.width
        config = transformers.LxmertConfig(
            vocab_size=len(self.task.words) + 1,  # the last id is [CLS]
            hidden_size=width,
            num_attention_heads=2 - width % 2,
            intermediate_size=2 * width,
            l_layers=1,
            r_layers=1,
            x_layers=1,
            max_position_embeddings=MOST_WORDS + 1,
            visual_feat_dim=self.task.feature_size,
            initializer_range=width**-0.5,  # BERT's 0.02 suits its width of 768
            hidden_dropout_prob=0.0,  # a model this small needs all the capacity that it has
            attention_probs_dropout_prob=0.0,
        )
        return transformers.LxmertModel(config), None

    def published(self, transformers: Any) -> tuple[nn.Module, Any]:
        name = self.settings.pretrained
        try:
            body = transformers.LxmertModel.from_pretrained(name)
            word_pieces = transformers.AutoTokenizer.from_pretrained(name)
        except OSError as error:
            raise VqalibError(
                f"Could not load the weights {name}. Set pretrained to a folder that holds them, "
                "or to none for a small model with random weights."
            ) from error
        found = (body.config.hidden_size, body.config.visual_feat_dim)
        if found != (self.settings.width, self.task.feature_size):
            raise VqalibError(
                f"{name} has width {found[0]} and reads {found[1]} features a region, but this "
                f"run has width {self.settings.width} and {self.task.feature_size} features."
            )
        return body.train(), word_pieces

    def tokenize(self, questions: Sequence[str]) -> np.ndarray:
        """Each row starts with [CLS], whose last state is the one that gets classified."""
        limit = self.settings.max_words
        if self.word_pieces is not None:
            options = {"padding": True, "truncation": limit is not None, "max_length": limit}
            return np.array(self.word_pieces(list(questions), **options)["input_ids"], np.int64)
        tokens = super().tokenize(questions)
        if tokens.shape[1] > MOST_WORDS:
            raise VqalibError(f"lxmert reads at most {MOST_WORDS} words. Set max_words to cut.")
        return np.insert(tokens, 0, len(self.task.words), axis=1)

    def forward(self, inputs: Inputs) -> Output:
        mask = inputs.region_mask
        result = self.body(
            input_ids=inputs.tokens,
            attention_mask=inputs.tokens != PAD,
            # Zeroed as well as masked: with every region masked, attention would read them all.
            visual_feats=inputs.features * mask[..., None],
            visual_pos=inputs.boxes * mask[..., None],
            visual_attention_mask=mask,
            output_attentions=True,
            output_hidden_states=True,
        )
        question = result.language_hidden_states[self.body.config.l_layers - 1][:, 0]
        attention = result.cross_encoder_attentions[-1][:, :, 0].mean(1)  # [CLS] over the regions
        joint = result.pooled_output
        return Output(self.classify(joint), question, joint, torch.where(mask, attention, 0))
