"""Batches of tensors. Shapes use B questions, T words, R regions, D features and A answers."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from vqalib.data.prepared import Dataset
from vqalib.data.task import Task
from vqalib.data.text import PAD


@dataclass
class Distinct:
    """A batch's images, each of them once, so that a model need not project one twice."""

    features: Tensor  # [images, R, D]
    index: Tensor  # [B] each question's image
    probe: Tensor | None = None  # [B, R] added to every component of a region

    def __post_init__(self) -> None:
        repeated = self.features.index_select(0, self.index)
        self.repeated = repeated if self.probe is None else repeated.add_(self.probe[..., None])
        self.version = None if repeated.is_inference() else self.repeated._version

    def stands_for(self, features: Tensor) -> bool:
        """Not any more, once a method has replaced the batch's features or changed them."""
        tracked = features is self.repeated and self.version is not None
        return tracked and features._version == self.version


@dataclass
class Inputs:
    """All that a model sees when it predicts: no label and no annotated question type."""

    tokens: Tensor  # [B, T] word ids, padded on the right
    features: Tensor  # [B, R, D] one vector a region
    boxes: Tensor  # [B, R, 4] left, top, right, bottom, as fractions of the image
    region_mask: Tensor  # [B, R] False where a region is absent or hidden
    streams: dict[str, Tensor] = field(default_factory=dict)  # other arrays, such as sound
    # [B, T] added to every component of a word's vector. Its gradient is the word's contribution.
    word_probe: Tensor | None = None
    distinct: Distinct | None = None  # only ever a short cut: `features` always holds it all

    def short_cut(self) -> Distinct | None:
        return self.distinct if self.distinct and self.distinct.stands_for(self.features) else None

    def with_images(self, distinct: Distinct) -> "Inputs":
        return replace(self, features=distinct.repeated, distinct=distinct)


@dataclass
class Batch:
    """Inputs, and the labels that only training may use."""

    inputs: Inputs
    targets: Tensor  # [B, A] soft scores between 0 and 1
    question_type: Tensor  # [B] the annotated type, as a row of Task.prior
    prior: Tensor  # [B, A] that row
    rows: Tensor  # [B] positions in the split, to look up a method's own extra labels


def send(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy to the device. From pinned memory the host need not wait for the GPU to catch up."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


class ImageStore:
    """A dataset's arrays: on the GPU if they fit, otherwise read from disk batch by batch."""

    def __init__(self, data: Dataset, device: torch.device, grouped: bool = False) -> None:
        self.data, self.device = data, device
        self.expect(grouped)
        self.region_counts = data.images["regions"].to_numpy(np.int64)
        self.resident: dict[str, Tensor] = {}
        size = sum(array.nbytes for array in data.arrays.values())
        if device.type == "cuda" and size < 0.6 * torch.cuda.mem_get_info(device)[0]:
            self.move_to_device()

    def expect(self, grouped: bool) -> None:
        """Say whether an image's questions will share a batch."""
        # On a CPU, wide features are most of the work. A GPU would rather have fixed shapes.
        self.finds_repeats = grouped or (
            self.device.type == "cpu" and self.data.feature_size >= 512
        )

    def move_to_device(self) -> None:
        for name, array in self.data.arrays.items():
            tensor = torch.empty(array.shape, dtype=torch.float16, device=self.device)
            for start in range(0, len(array), 1024):  # in pieces, to spare the host's memory
                tensor[start : start + 1024] = torch.from_numpy(array[start : start + 1024].copy())
            self.resident[name] = tensor

    def read(self, name: str, images: np.ndarray) -> Tensor:
        if self.resident:
            return self.resident[name][send(images, self.device)].float()
        return send(self.data.arrays[name][images], self.device).float()

    def inputs(self, tokens: np.ndarray, images: np.ndarray) -> Inputs:
        """Pair questions [B, T] with the images at rows [B] of the arrays."""
        distinct = None
        if self.finds_repeats:
            rows, index = np.unique(images, return_inverse=True)
            distinct = Distinct(self.read("features", rows), send(index, self.device))
        features = distinct.repeated if distinct else self.read("features", images)
        streams = {name: self.read(name, images) for name in self.data.arrays if name != "features"}
        present = np.arange(features.shape[1]) < self.region_counts[images, None]
        longest = max(1, (tokens != PAD).sum(axis=1).max())
        words = send(np.ascontiguousarray(tokens[:, :longest]), self.device)
        boxes, mask = streams.pop("boxes"), send(present, self.device)
        return Inputs(words, features, boxes, mask, streams, distinct=distinct)


class Examples:
    """Questions joined to their images, from which any rows can be drawn."""

    def __init__(self, questions: pd.DataFrame, tokens: np.ndarray, store: ImageStore) -> None:
        self.questions, self.tokens, self.store = questions, tokens, store
        self.images = store.data.image_rows(questions)

    def __len__(self) -> int:
        return len(self.tokens)

    def inputs(self, rows: np.ndarray) -> Inputs:
        return self.store.inputs(self.tokens[rows], self.images[rows])


class LabelledExamples(Examples):
    """Examples with their answers."""

    def __init__(
        self, questions: pd.DataFrame, tokens: np.ndarray, store: ImageStore, task: Task
    ) -> None:
        super().__init__(questions, tokens, store)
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
