"""Speed tricks. Each replaces a plain part of the core, and gives that part's result.

A fast part is a subclass with the same weights, so swapping it in is a change of class alone.
"""

import torch
from torch import Tensor, nn

from vqalib.data.batches import Inputs
from vqalib.fast.dropout import FastDropout
from vqalib.fast.gpt import FastExplainer, FastExplainerWithAnswerer
from vqalib.fast.gru import PrefixTreeEncoder
from vqalib.fast.images import OnceForEachImage
from vqalib.fast.updn import FastGroundedUpDn, FastUpDn
from vqalib.models.backbone import Backbone

FAST = {
    fast.__bases__[0]: fast
    for fast in (
        FastExplainer,
        FastExplainerWithAnswerer,
        FastGroundedUpDn,
        FastUpDn,
        OnceForEachImage,
        PrefixTreeEncoder,
    )
}


def speed_up(method: nn.Module, sample: Inputs) -> None:
    """Swap the fast parts in, where they give the plain ones' result on `sample`.

    A student who edits a plain part must get what she wrote, and not its twin.
    """
    for part in method.modules():
        if type(part) is nn.Dropout:
            part.__class__ = FastDropout
    for model in [part for part in method.modules() if isinstance(part, Backbone)]:
        plain = {part: type(part) for part in model.modules() if type(part) in FAST}
        if not plain:
            continue
        expected = outputs_and_gradients(model, sample)
        for part, cls in plain.items():
            part.__class__ = FAST[cls]
        if not gives(model, sample, expected):
            for part, cls in plain.items():
                part.__class__ = cls


def gives(model: Backbone, sample: Inputs, expected: list[Tensor]) -> bool:
    try:
        found = outputs_and_gradients(model, sample)
    except (AttributeError, RuntimeError, TypeError, ValueError):  # a layer is gone, or another
        return False
    pairs = zip(found, expected, strict=True)
    return all((mine - theirs).norm() <= 1e-3 * theirs.norm() for mine, theirs in pairs)


@torch.enable_grad()
def outputs_and_gradients(model: Backbone, sample: Inputs) -> list[Tensor]:
    """With dropout, but with no effect on the random numbers or on BatchNorm's statistics."""
    device = sample.tokens.device
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        output = torch.func.functional_call(model, buffers, sample)
        logits = output.logits
        mixture = (logits * torch.randn_like(logits)).sum()
        question = model.question_vector(sample) if isinstance(model, FastUpDn) else output.question
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    gradients = torch.autograd.grad(mixture, weights, materialize_grads=True) if weights else ()
    flat = torch.cat([logits.new_zeros(1), *(gradient.flatten() for gradient in gradients)])
    return [logits.detach(), question.detach(), flat]
