"""On a GPU, record a whole training step once as a CUDA graph, and replay it for later batches.

A step is hundreds of small kernels, and Python takes longer to launch them than they take to run.
A replay runs no Python: it repeats the recorded kernels on whatever now lies in the same memory.
So each shape of batch has its own graph, and a step that asks the host anything has none.
"""

import math
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from vqalib.data.batches import Batch, Tensors
from vqalib.fast.images import Distinct, distinct_images
from vqalib.fast.replayable import coin_tossed, needs_the_host
from vqalib.methods.base import Method, Step
from vqalib.training.optimisers import Optimisers

IMAGES_AT_A_TIME = 32  # a batch's distinct images are padded to a multiple, so few shapes occur


@contextmanager
def replaying(method: Method, optimisers: Optimisers, sample: Batch) -> Iterator[None]:
    """Inside the block, `method.update` replays graphs, if it is on a GPU and they suit it."""
    device = sample.targets.device
    if device.type != "cuda" or not optimisers.by_group or optimisers.settings.compile:
        yield
        return
    usual, stream = torch.cuda.current_stream(device), torch.cuda.Stream(device)
    stream.wait_stream(usual)
    replay = Replay(method, optimisers, stream)
    try:
        with torch.cuda.stream(stream):  # the default stream cannot be recorded
            if not needs_the_host(method, sample):
                for optimiser in optimisers.by_group.values():
                    optimiser.param_groups[0]["capturable"] = True  # it counts steps on the GPU
                method.update = replay.update  # type: ignore[method-assign]
            yield
    finally:
        stream.synchronize()
        replay.graphs.clear()
        vars(method).pop("update", None)


class Replay:
    def __init__(self, method: Method, optimisers: Optimisers, stream: torch.cuda.Stream) -> None:
        self.method, self.plain_update, self.optimisers = method, method.update, optimisers
        self.stream, self.pool = stream, torch.cuda.graph_pool_handle()
        self.rate = torch.zeros((), device=stream.device)
        self.places = Places()
        self.seen: Counter[Any] = Counter()
        self.graphs: dict[Any, tuple[torch.cuda.CUDAGraph, dict[str, Tensor]]] = {}

    def update(self, batch: Batch, step: Step) -> dict[str, Tensor]:
        for optimiser in self.optimisers.by_group.values():
            group = optimiser.param_groups[0]
            group["lr"] = self.rate.fill_(group["lr"])  # a plain number would be recorded for good
        batch, shapes = self.places.hold(batch)
        with coin_tossed(self.method) as side:
            kind = side, shapes
            self.seen[kind] += 1
            # The first step of a kind is an ordinary one, so that all lazy set-up is done.
            if self.seen[kind] == 2 and has_room(self.stream.device):
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, self.pool, self.stream):
                    self.graphs[kind] = graph, self.run(batch, step)
            if kind not in self.graphs:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", ".*capturable=True")
                    return self.run(batch, step)
        graph, losses = self.graphs[kind]
        graph.replay()
        return {name: loss.clone() for name, loss in losses.items()}  # the next replay overwrites

    def run(self, batch: Batch, step: Step) -> dict[str, Tensor]:
        if isinstance(images := batch.inputs.features, Distinct):
            batch = replace(batch, inputs=replace(batch.inputs, features=images.repeated()))
        return {name: loss.detach() for name, loss in self.plain_update(batch, step).items()}


def has_room(device: torch.device) -> bool:
    """A graph keeps a step's working memory, and ordinary steps and prediction need their own."""
    working = torch.cuda.max_memory_allocated(device) - torch.cuda.memory_allocated(device)
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0] > 3 * working


class Places:
    """The memory that graphs read: one tensor for each part of a batch, and shape of that part."""

    def __init__(self) -> None:
        self.tensors: dict[tuple[str, tuple[int, ...]], Tensor] = {}

    def hold(self, batch: Batch) -> tuple[Batch, tuple[Any, ...]]:
        """The batch, copied into its places, and their shapes. Its images may be `Distinct`."""
        used = []

        def placed(name: str, tensor: Tensor, multiple: int = 1) -> Tensor:
            shape = multiple * math.ceil(len(tensor) / multiple), *tensor.shape[1:]
            if (name, shape) not in self.tensors:
                self.tensors[name, shape] = tensor.new_zeros(shape)
            used.append(shape)
            self.tensors[name, shape][: len(tensor)] = tensor
            return self.tensors[name, shape]

        def held(name: str, value: Any) -> Any:
            if isinstance(value, Tensors):
                return type(value)(**held(name, vars(value)))
            if isinstance(value, dict):
                return {key: held(f"{name}.{key}", part) for key, part in value.items()}
            if not isinstance(value, Tensor):
                return value
            if images := distinct_images(value):
                features = placed(name, images.features, IMAGES_AT_A_TIME)
                return Distinct(features, placed(f"{name}.index", images.index))
            return placed(name, value)

        return held("batch", batch), tuple(used)
