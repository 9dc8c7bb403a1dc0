"""Read and project each image of a batch once, and keep the arrays on a GPU where they fit."""

from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vqalib.data.batches import ImageStore, Inputs, send
from vqalib.data.prepared import Dataset
from vqalib.models.layers import FC, NormedLinear


@dataclass
class Distinct:
    """A batch's images, each of them once."""

    features: Tensor  # [images, R, D]
    index: Tensor  # [B] each question's image
    probe: Tensor | None = None  # [B, R] added to every component of a region
    more: Tensor | None = None  # [B, R, E] further features after those, which each question has

    def repeated(self) -> Tensor:
        """The ordinary features [B, R, D], which remember what they were made from."""
        features: Any = self.features.index_select(0, self.index)
        if self.probe is not None:
            features.add_(self.probe[..., None])
        if self.more is not None:
            features = torch.cat([features, self.more], dim=-1)
        if not features.is_inference():
            features.made_from = self, features._version
        return features


def distinct_images(features: Tensor) -> Distinct | None:
    """What `features` were made from; but nothing, once a method has changed them."""
    distinct, version = getattr(features, "made_from", (None, None))
    return distinct if distinct and features._version == version else None


class OnceForEachImage(FC):
    def forward(self, x: Tensor) -> Tensor:
        if (images := distinct_images(x)) is None:
            return super().forward(x)
        if images.probe is None and images.more is None:
            return super().forward(images.features).index_select(0, images.index)
        linear, activation = cast(NormedLinear, self[0]), self[1]
        size = images.features.shape[-1]
        padded = F.pad(images.features, (0, x.shape[-1] - size))  # zeros in the place of `more`
        projected = linear(padded).index_select(0, images.index)
        if images.probe is not None:
            # W (v + p) = W v + p W 1, so the probe's gradient never passes through wide features.
            projected.addcmul_(images.probe[..., None], linear.matrix()[:, :size].sum(1))
        if images.more is not None:
            projected.add_(F.linear(images.more, linear.matrix()[:, size:]))
        return activation(projected)


class GroupedInputs(Inputs):
    def with_region_probe(self, probe: Tensor) -> Self:
        images = distinct_images(self.features)
        if images is None or images.probe is not None or images.more is not None:
            return super().with_region_probe(probe)
        return replace(self, features=replace(images, probe=probe).repeated())

    def with_more_features(self, *more: Tensor) -> Self:
        images = distinct_images(self.features)
        if images is None or images.more is not None or not more:
            return super().with_more_features(*more)
        joined = torch.cat(more, dim=-1).to(self.features.dtype)
        return replace(self, features=replace(images, more=joined).repeated())

    def with_images(self, features: Tensor, index: Tensor) -> Self:
        return replace(self, features=Distinct(features, index).repeated())


class FastStore(ImageStore):
    def __init__(self, data: Dataset, device: torch.device, grouped: bool = False) -> None:
        """`grouped` says that an image's questions will share a batch."""
        super().__init__(data, device)
        # On a CPU, wide features are most of the work. A GPU would rather have fixed shapes.
        self.finds_repeats = grouped or (device.type == "cpu" and data.feature_size >= 512)
        self.resident: dict[str, Tensor] = {}
        size = sum(array.nbytes for array in data.arrays.values())
        if device.type == "cuda" and size < 0.6 * free_memory(device):
            self.move_to_device()

    def move_to_device(self) -> None:
        for name, array in self.data.arrays.items():
            tensor = torch.empty(array.shape, dtype=torch.float16, device=self.device)
            for start in range(0, len(array), 1024):  # in pieces, to spare the host's memory
                tensor[start : start + 1024] = torch.from_numpy(array[start : start + 1024].copy())
            self.resident[name] = tensor

    def read(self, name: str, images: np.ndarray) -> Tensor:
        if name != "features" or not self.finds_repeats:
            return self.fetch(name, images)
        rows, index = np.unique(images, return_inverse=True)
        return Distinct(self.fetch(name, rows), send(index, self.device)).repeated()

    def fetch(self, name: str, images: np.ndarray) -> Tensor:
        if self.resident:
            return self.resident[name][send(images, self.device)].float()
        return super().read(name, images)

    def inputs(self, tokens: np.ndarray, images: np.ndarray) -> Inputs:
        return GroupedInputs(**vars(super().inputs(tokens, images)))


def free_memory(device: torch.device) -> int:
    """What an earlier run left in PyTorch's cache is free too, though the driver counts it."""
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached
