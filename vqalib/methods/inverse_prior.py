"""A control: guess against the training prior, without looking (after Teney et al., 2020)."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vqalib.data.batches import Inputs
from vqalib.methods.base import Method
from vqalib.models.blind import PriorTable
from vqalib.settings import Share


def least_likely(prior: Tensor, floor: float) -> Tensor:
    """The rarest plausible answer [B] under each prior [B, A].

    Without the floor, the rarest answer to "is there ...?" would be something like "pizza".
    """
    plausible = prior >= prior.amax(-1, keepdim=True).clamp(max=floor)
    return prior.masked_fill(~plausible, torch.inf).argmin(-1)


@dataclass(frozen=True)
class InversePriorSettings:
    floor: Share = 0.05  # the prior that makes an answer plausible for a question type


class InversePrior(Method):
    Settings = InversePriorSettings
    own_model = PriorTable

    def parameter_groups(self) -> dict[str, Iterable[nn.Parameter]]:
        return {}  # nothing to learn, so the run takes no step

    def predict(self, inputs: Inputs) -> dict[str, list[str]]:
        guesses = least_likely(self.model(inputs).logits, self.settings.floor)
        return {"answer": [self.task.answers[i] for i in guesses.tolist()]}
