"""What the assignments' checks are made of. A failure says what probably went wrong."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from vqalib.data.batches import Batch, Inputs
from vqalib.data.task import Task
from vqalib.methods import Method
from vqalib.models.backbone import ModelSettings
from vqalib.models.updn import UpDn


def as_numbers(value: Any) -> Tensor:
    if value is None or value is ...:
        raise AssertionError("Nothing is returned yet. Replace each ... with your code.")
    return value.detach().double() if torch.is_tensor(value) else torch.tensor(value).double()


def agree(found: Tensor, wanted: Any) -> bool:
    wanted = as_numbers(wanted)
    return found.shape == wanted.shape and torch.allclose(found, wanted, rtol=1e-3, atol=2e-4)


def expect(
    found: Any, wanted: Any, mistakes: Mapping[str, Any] | None = None, hint: str = ""
) -> None:
    """Compare numbers. `mistakes` maps a message to the result of making that mistake."""
    found, wanted = as_numbers(found), as_numbers(wanted)
    if wanted.ndim == 0 and found.numel() == 1:  # a loss of shape [1, 1] works as well
        found = found.reshape(())
    if agree(found, wanted):
        return
    for message, value in (mistakes or {}).items():
        if agree(found, value):
            raise AssertionError(message)
    if found.shape != wanted.shape:
        raise AssertionError(f"The shape should be {list(wanted.shape)}, not {list(found.shape)}.")
    if not found.isfinite().all():
        hint = hint or "Look for log 0, 0 / 0, or the exp of a large number."
    if found.numel() > 8:
        worst = (found - wanted).abs().nan_to_num(torch.inf).argmax()
        found, wanted = found.flatten()[worst], wanted.flatten()[worst]
    yours, ours = (" ".join(f"{x:.4g}" for x in values.flatten()) for values in (found, wanted))
    raise AssertionError(f"Found [{yours}] where [{ours}] belongs. {hint}".strip())


def gradient(function: Callable[..., Tensor], *inputs: Any, of: int = 0) -> Tensor:
    """The gradient of the sum of `function(*inputs)` on input number `of`; 0 if none arrives."""
    leaves = [
        x.detach().clone().requires_grad_() if torch.is_tensor(x) and x.is_floating_point() else x
        for x in inputs
    ]
    as_numbers(result := function(*leaves))
    if not torch.is_tensor(result):
        raise AssertionError("Return a tensor. A plain number has no gradient.")
    if not result.requires_grad:
        return torch.zeros_like(leaves[of])
    return torch.autograd.grad(result.sum(), leaves[of], materialize_grads=True)[0]


def expect_constant(function: Callable[..., Tensor], *inputs: Any, of: int, message: str) -> None:
    """No gradient may reach input number `of`."""
    if gradient(function, *inputs, of=of).abs().nan_to_num(1).max() > 1e-7:
        raise AssertionError(message)


def expect_same(
    function: Callable[..., Tensor], reference: Callable[..., Tensor], *inputs: Any
) -> None:
    """The reference's values, and its gradient on every input that can have one."""
    values = reference(*inputs)
    expect(function(*(x.clone() if torch.is_tensor(x) else x for x in inputs)), values)
    # Unequal weights, or any result that sums to 1 would pass with any gradient at all.
    weights = 1 + torch.rand(values.shape, generator=torch.Generator().manual_seed(0))
    names = list(inspect.signature(reference).parameters)
    for place, x in enumerate(inputs):
        if torch.is_tensor(x) and x.is_floating_point():
            found, wanted = (
                gradient(lambda *xs, f=f: f(*xs) * weights, *inputs, of=place)
                for f in (function, reference)
            )
            hint = f"This is the gradient on {names[place]}. Check what you detach."
            expect(found, wanted, hint=hint)


def untrained(method: type[Method], **settings: Any) -> tuple[Method, Batch]:
    """A method on a tiny UpDn with dropout off, and a random batch. It needs no dataset."""
    words, answers, prior = ["<pad>", "<mask>", *"abcd"], list("vwxyz"), torch.full((2, 5), 0.2)
    task = Task(words, answers, ["a"], prior.numpy(), feature_size=4, regions=3)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = UpDn(task, ModelSettings(width=8, word_size=4, output_bias=0))
        tokens, features = torch.randint(2, 6, (64, 3)), torch.randn(64, 3, 4)
        inputs = Inputs(tokens, features, torch.rand(64, 3, 4), torch.ones(64, 3).bool())
        types = torch.zeros(64).long()
        batch = Batch(inputs, torch.rand(64, 5), types, prior[types], torch.arange(64))
        return method(model, method.Settings(**settings)).eval(), batch
