"""Choose the device, the precision, and whether to compile."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from torch import nn
from torch._functorch import config as functorch_config

from vqalib.errors import VqalibError
from vqalib.models.backbone import Backbone
from vqalib.models.question import QuestionEncoder


def pick_device(name: str = "auto") -> torch.device:
    name = str(name).lower()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    known = ["cpu", *(f"cuda:{i}" for i in range(torch.cuda.device_count()))]
    if name == "cuda" and torch.cuda.is_available():
        name = f"cuda:{torch.cuda.current_device()}"
    if name not in known:
        raise VqalibError(f"There is no device {name!r} here. Use auto, {', '.join(known)}.")
    return torch.device(name)


def uses_bf16(precision: str, device: torch.device) -> bool:
    native = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    return precision == "bf16" or (precision == "auto" and native)


def autocast(device: torch.device, bf16: bool) -> AbstractContextManager[object]:
    if not bf16:
        return nullcontext()
    # Cached bf16 copies of the weights would go stale in a method that steps twice on a batch.
    return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)


@contextmanager
def compiled(method: nn.Module, wanted: bool) -> Iterator[None]:
    """Compile the method's backbones. The question encoder stays as it is: on a GPU it is one
    call to cuDNN already, and on a CPU its shapes change with every batch."""
    if not wanted:
        yield
        return
    for part in method.modules():
        if isinstance(part, QuestionEncoder):
            part.forward = torch.compiler.disable(part.forward)  # type: ignore[method-assign]
            part.each_word = torch.compiler.disable(part.each_word)  # type: ignore[method-assign]
        elif isinstance(part, Backbone):
            part.compile()
    # CSS goes back through a graph twice, so the first pass may not give its buffers away.
    with functorch_config.patch(donated_buffer=False):
        yield


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch inside the block, and leave the caller's random numbers as they were."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index].manual_seed(seed)
        yield
