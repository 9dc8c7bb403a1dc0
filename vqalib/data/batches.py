"""Batches of tensors. Shapes use B questions, T words, R regions, D features and A answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils.data._utils.collate import default_collate_fn_map

from vqalib.data.prepared import Dataset
from vqalib.data.task import Task
from vqalib.data.text import PAD

CPU = torch.device("cpu")


class Tensors:
    """A dataclass of tensors, which move together."""

    def to(self, device: torch.device | str) -> Self:
        def moved(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: moved(part) for name, part in value.items()}
            return value.to(device) if isinstance(value, Tensor | Tensors) else value

        return type(self)(**moved(vars(self)))


@dataclass
class Inputs(Tensors):
    """All that a model sees when it predicts: no answer and no annotated question type."""

    tokens: Tensor  #: [B, T] word ids, padded on the right
    features: Tensor  #: [B, R, D] one vector a region
    boxes: Tensor  #: [B, R, 4] left, top, right, bottom, as fractions of the image
    region_mask: Tensor  #: [B, R] False where a region is absent or hidden
    streams: dict[str, Tensor] = field(default_factory=dict)  #: other arrays, such as sound
    #: [B, T] added to every component of a word's vector. Its gradient is the word's contribution.
    word_probe: Tensor | None = None
    images: np.ndarray | None = None  #: [B] equal where two questions are about one image
    #: [B, R, L] word ids of what the detector calls each region. Padding, where it says nothing.
    labels: Tensor | None = None

    def with_region_probe(self, probe: Tensor) -> Self:
        """Add `probe` [B, R] to every component of each region."""
        return replace(self, features=self.features + probe[..., None])

    def with_more_features(self, *more: Tensor) -> Self:
        """Append each of `more` [B, R, ...] to the regions' features."""
        return replace(self, features=torch.cat([self.features, *more], dim=-1))

    def with_images(self, features: Tensor, index: Tensor) -> Self:
        """Ask each question about the image `index` [B] of `features` [images, R, D]."""
        return replace(self, features=features[index])


@dataclass
class Batch(Tensors):
    """Inputs, and the labels that only training may use."""

    inputs: Inputs  #: what the model sees
    targets: Tensor  #: [B, A] soft scores between 0 and 1
    question_type: Tensor  #: [B] the annotated type, as a row of Task.prior
    prior: Tensor  #: [B, A] that row
    rows: Tensor  #: [B] positions in the split, to look up a method's own extra labels


def send(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy to the device. From pinned memory the host need not wait for the GPU to catch up."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


class ImageStore:
    """A dataset's arrays, read from disk batch by batch."""

    def __init__(self, data: Dataset, device: torch.device = CPU) -> None:
        self.data, self.device = data, device
        self.region_counts = data.images["regions"].to_numpy(np.int64)

    def read(self, name: str, images: np.ndarray) -> Tensor:
        return send(self.data.arrays[name][images], self.device).float()

    def inputs(self, tokens: np.ndarray, images: np.ndarray) -> Inputs:
        """Pair questions [B, T] with the images at rows [B] of the arrays."""
        streams = {name: self.read(name, images) for name in self.data.arrays}
        features, boxes = streams.pop("features"), streams.pop("boxes")
        present = np.arange(features.shape[1]) < self.region_counts[images, None]
        longest = max(1, (tokens != PAD).sum(axis=1).max())
        words = send(np.ascontiguousarray(tokens[:, :longest]), self.device)
        return Inputs(words, features, boxes, send(present, self.device), streams, images=images)


class Examples:
    """Questions joined to their images, from which any rows can be drawn."""

    def __init__(
        self, questions: pd.DataFrame, tokens: np.ndarray, store: ImageStore, task: Task
    ) -> None:
        self.questions, self.tokens, self.store = questions, tokens, store
        self.images = store.data.image_rows(questions)
        self.label_ids, names = store.data.region_labels
        self.label_words = task.vocabulary.encode(names)

    def __len__(self) -> int:
        return len(self.tokens)

    def inputs(self, rows: np.ndarray) -> Inputs:
        inputs = self.store.inputs(self.tokens[rows], self.images[rows])
        labels = self.label_words.take(self.label_ids[self.images[rows]], axis=0)
        return replace(inputs, labels=send(labels, self.store.device))


class LabelledExamples(Examples, torch.utils.data.Dataset):
    """Examples with their answers. A `DataLoader` draws a `Batch` at a time from them."""

    def __init__(
        self, questions: pd.DataFrame, tokens: np.ndarray, store: ImageStore, task: Task
    ) -> None:
        super().__init__(questions, tokens, store, task)
        # Ten slots a question, not one an answer: a dense table would take gigabytes.
        ids, scores = task.sparse_targets(questions)
        self.answer_ids, self.scores = send(ids, store.device), send(scores, store.device)
        self.types = send(task.type_ids(questions), store.device)
        self.prior = send(task.prior, store.device)

    def batch(self, rows: np.ndarray) -> Batch:
        index = send(rows, self.store.device)
        types = self.types[index]
        prior = self.prior[types]
        ids, scores = self.answer_ids[index], self.scores[index]  # [B, people] each
        targets = torch.zeros_like(prior).scatter_add_(1, ids, scores)
        return Batch(self.inputs(rows), targets, types, prior, index)

    def __getitem__(self, row: int) -> "Example":
        return Example(self, range(len(self))[row])


@dataclass
class Example:
    """One row. It is read with the rest of its batch, which is far quicker than one by one."""

    examples: LabelledExamples
    row: int


def collate(chosen: Sequence[Example], **_: Any) -> Batch:
    if any(example.examples is not chosen[0].examples for example in chosen):
        raise ValueError("A batch must come from one table of questions. Join them with pd.concat.")
    return chosen[0].examples.batch(np.array([example.row for example in chosen]))


default_collate_fn_map[Example] = collate  # PyTorch's documented way to teach it a new type


def examples_of(
    data: Dataset,
    split: str | pd.DataFrame,
    task: Task,
    tokenize: Callable[[list[str]], np.ndarray] | None = None,
    store: ImageStore | None = None,
) -> LabelledExamples:
    """Questions with their images and answers, ready to be drawn as tensors.

    Args:
        data: the dataset.
        split: a split's name, or any rows of the question table.
        task: gives the words and the candidate answers.
        tokenize: from questions to ids, for a model that has its own.
        store: where images are read, and to which device. By default, from disk to the CPU.

    Returns:
        A PyTorch dataset. Its `batch(rows)`, or a `DataLoader`, gives a `Batch`.
    """
    questions = data.split(split) if isinstance(split, str) else split
    tokens = (tokenize or task.vocabulary.encode)(questions["question"].tolist())
    return LabelledExamples(questions, tokens, store or ImageStore(data), task)
