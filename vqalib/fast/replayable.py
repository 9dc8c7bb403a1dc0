"""Whether a method's step can be replayed without its Python, and still do what it says."""

import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vqalib.data.batches import Batch
from vqalib.methods.base import Method
from vqalib.methods.css import Counterfactuals


@contextmanager
def coin_fixed(method: Method, words: bool) -> Iterator[None]:
    settings = method.settings
    method.settings = replace(settings, word_share=float(words))
    try:
        yield
    finally:
        method.settings = settings


@contextmanager
def coin_tossed(method: Method) -> Iterator[bool | None]:
    """CSS tosses a coin for words or regions. We toss it first, and each side has its graphs."""
    if not isinstance(method, Counterfactuals):
        yield None
        return
    words = bool(torch.rand(()) < method.settings.word_share)
    with coin_fixed(method, words), torch.random.fork_rng(devices=[]):
        yield words


class Withheld:
    """Stands in for a value that a replay could not look at. Any use of it is a TypeError."""

    def __array__(self, *_: Any, **__: Any) -> None:
        raise TypeError("withheld")

    __bool__ = __eq__ = __array__  # type: ignore[assignment]


def numbers_of(method: Method) -> list[dict[str, float]]:
    """The plain numbers that each module keeps, such as a count of steps."""
    return [
        {name: value for name, value in vars(part).items() if isinstance(value, int | float)}
        for part in method.modules()
    ]


def host_state(method: Method) -> list[Any]:
    numpys = str(np.random.get_state())  # as text, since it holds an array
    return [torch.get_rng_state().tolist(), numpys, random.getstate(), numbers_of(method)]


def needs_the_host(method: Method, sample: Batch) -> bool:
    """Students edit the library, so no list of methods can tell. We try a step of each kind."""
    if not isinstance(method, Counterfactuals):
        return trial_needs_the_host(method, sample, tosses=0)
    share = method.settings.word_share
    for words in {share > 0, share >= 1}:
        with coin_fixed(method, words):
            if trial_needs_the_host(method, sample, tosses=1):
                return True
    return False


def trial_needs_the_host(method: Method, sample: Batch, tosses: int) -> bool:
    """Take a step that changes nothing, without all that a replay would lack.

    That is the run's progress, the images' numbers, reading any result back from the GPU, and
    changing anything on the host: by counting, say, or by drawing more than `tosses` numbers.
    """
    withheld: Any = Withheld()
    sample = replace(sample, inputs=replace(sample.inputs, images=withheld))
    buffers = [(buffer, buffer.clone()) for buffer in method.buffers()]
    numbers, method.progress = numbers_of(method.train()), withheld
    with torch.random.fork_rng(devices=[]):
        torch.rand(tosses)
        expected = host_state(method)

    def backward_only(loss: Tensor, *_: Any, **__: Any) -> None:
        loss.backward(retain_graph=True)

    try:
        with waiting_forbidden(sample.targets.device):
            method.update(sample, backward_only)
            return host_state(method) != expected
    except (RuntimeError, TypeError):  # if the step itself is at fault, training will say so
        return True
    finally:
        method.zero_grad()
        for part, kept in zip(method.modules(), numbers, strict=True):
            vars(part).update(kept)
        for buffer, before in buffers:
            buffer.copy_(before)


@contextmanager
def waiting_forbidden(device: torch.device) -> Iterator[None]:
    """Waiting for the GPU is a RuntimeError. Afterwards the random numbers are as they were."""
    mode = torch.cuda.get_sync_debug_mode()
    with torch.random.fork_rng([device]), warnings.catch_warnings(action="ignore"):
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(mode)
