"""Training in bf16, and compiled. Prediction stays in float32: in bf16, close logits would tie."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn
from torch._functorch import config as functorch_config

from vqalib.data.batches import Batch
from vqalib.fast.memory import reusing_memory
from vqalib.fast.products import onednn_is_exact, through_onednn
from vqalib.methods.base import Method, Step
from vqalib.models.backbone import Backbone
from vqalib.training.settings import TrainSettings

# Below this width, a CPU spends more on casting and on choosing kernels than the products gain.
WIDE = 512


def uses_bf16(precision: str, device: torch.device, width: int) -> bool:
    if device.type == "cuda":
        gains = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        gains = width >= WIDE and torch.cpu._is_avx512_bf16_supported()
    return precision == "bf16" or (precision == "auto" and gains)


def use_bf16(method: Method, device: torch.device) -> None:
    """Run the forward passes of `method.update` in bf16, and its steps as they were."""
    update, as_it_is = method.update, torch.autocast(device.type, enabled=False)

    def mixed_update(batch: Batch, step: Step) -> dict[str, Tensor]:
        # Cached bf16 copies of the weights would go stale in a method that steps twice on a batch.
        with torch.autocast(device.type, torch.bfloat16, cache_enabled=False):
            return update(batch, as_it_is(step))

    method.update = mixed_update  # type: ignore[method-assign]
    for part in method.modules():
        if isinstance(part, nn.RNNBase) and device.type == "cuda":
            # Autocast may hand cuDNN's GRU float16, in which unscaled gradients underflow.
            part.register_forward_pre_hook(lambda _, given: (given[0].float(), *given[1:]))
            part.forward = torch.autocast("cuda", enabled=False)(part.forward)


@contextmanager
def fast_arithmetic(
    method: Method, settings: TrainSettings, device: torch.device
) -> Iterator[None]:
    if uses_bf16(settings.precision, device, method.sizes.width):
        use_bf16(method, device)
    with ExitStack() as stack:
        if device.type == "cpu":
            stack.enter_context(reusing_memory())
            if method.sizes.width >= WIDE and onednn_is_exact():
                stack.enter_context(through_onednn())
        if settings.compile:
            for part in method.modules():
                if isinstance(part, Backbone):
                    part.compile()
            # CSS goes back through a graph twice, so the first pass may not give its buffers away.
            stack.enter_context(functorch_config.patch(donated_buffer=False))
        yield
