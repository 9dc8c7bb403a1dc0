"""The `step` that methods are handed: one optimiser for each group of parameters."""

import torch
from torch import Tensor, nn

from vqalib.methods.base import Method
from vqalib.training.settings import TrainSettings

KINDS = {"adamax": torch.optim.Adamax, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}


def rate_factor(schedule: str, epoch: int, progress: float) -> float:
    """The share of the full learning rate, in `epoch` and at `progress` from 0 to 1."""
    if schedule == "triangle":  # up for a tenth of the run, then down, as for BERT
        return min(progress / 0.1, (1 - progress) / 0.9)
    if schedule == "rubi":  # up over seven epochs, then four cuts
        return min(1, 0.25 + epoch / 8) * 0.25 ** sum(epoch >= cut for cut in (14, 16, 18, 20))
    if schedule == "mccd":
        return 0.5 ** (epoch // 20)
    if schedule == "stg":
        return 0.1 ** (epoch // 8)
    return 1.0


def optimiser_for(parameters: list[nn.Parameter], settings: TrainSettings) -> torch.optim.Optimizer:
    # A fused update passes over the weights once, and not once for each term. Adamax has none. It
    # pairs a weight with its moments by their places in memory, so they must be laid out alike.
    fused = settings.optimiser != "adamax" and all(p.is_contiguous() for p in parameters)
    how = {"fused": True} if fused else {"foreach": True}
    kind = KINDS[settings.optimiser]
    return kind(parameters, lr=settings.learning_rate, weight_decay=settings.weight_decay, **how)


class Optimisers:
    def __init__(self, method: Method, settings: TrainSettings) -> None:
        self.settings = settings
        self.parameters = {
            group: [parameter for parameter in parameters if parameter.requires_grad]
            for group, parameters in method.parameter_groups().items()
        }
        self.by_group = {
            group: optimiser_for(parameters, settings)
            for group, parameters in self.parameters.items()
        }

    def set_rate(self, epoch: int, progress: float) -> None:
        rate = self.settings.learning_rate * rate_factor(self.settings.schedule, epoch, progress)
        for optimiser in self.by_group.values():
            optimiser.param_groups[0]["lr"] = rate

    def step(
        self, loss: Tensor, group: str = "model", clip: bool = True, coast: bool = False
    ) -> None:
        parameters, optimiser = self.parameters[group], self.by_group[group]
        for trained_before in optimiser.state if coast else ():
            trained_before.grad = torch.zeros_like(trained_before)  # with None it would stand still
        self.backward(loss, parameters)
        if clip and self.settings.clip:
            nn.utils.clip_grad_norm_(parameters, self.settings.clip)
        optimiser.step()
        optimiser.zero_grad()

    def backward(self, loss: Tensor, parameters: list[nn.Parameter]) -> None:
        loss.backward(inputs=parameters)  # so no gradient leaks into another group
