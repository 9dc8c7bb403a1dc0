"""GGE: greedy gradient ensemble (Han et al., 2021)."""

from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor

from vqalib.data.batches import Batch
from vqalib.methods.base import Method, Step
from vqalib.methods.baseline import LOSSES
from vqalib.methods.question_branch import QuestionBranch
from vqalib.models.backbone import Backbone
from vqalib.models.ban import BAN


def pseudo_label(targets: Tensor, bias: Tensor) -> Tensor:
    """What is left to learn: a right answer's target shrinks as the bias favours it. [B, A]."""
    return 2 * targets * (-2 * targets * bias.detach()).sigmoid()


def residual_label(targets: Tensor, bias: Tensor) -> Tensor:
    """The softmax form: simply subtract the probability that the bias already gives. [B, A]."""
    return (targets - bias.detach()).clamp(0, 1)


@dataclass(frozen=True)
class GGESettings:
    biases: Literal["dq", "d", "q"] = "dq"  # d: the type's answer distribution; q: the branch
    # iter: step the branch, then the model against the improved branch. tog: one step for both.
    order: Literal["iter", "tog"] = "iter"
    loss: Literal["bce", "softmax"] = "bce"


class GGE(Method):
    Settings = GGESettings

    def __init__(self, model: Backbone, settings: GGESettings) -> None:
        super().__init__(model, settings)
        self.branch = QuestionBranch(self) if "q" in settings.biases else None

    @classmethod
    def defaults(cls, preset: str, settings: GGESettings) -> dict[str, Any]:
        return {"learning_rate": 1e-3, "epochs": 25} if preset == "paper" else {}

    def update(self, batch: Batch, step: Step) -> dict[str, Tensor]:
        loss = LOSSES[self.settings.loss]
        label = pseudo_label if self.settings.loss == "bce" else residual_label
        output, targets = self.model(batch.inputs), batch.targets
        if self.branch is None:
            step(main := loss(output.logits, label(targets, batch.prior)))
            return {"loss": main}

        # Greedy: the prior explains what it can, then the branch, and the model gets the rest.
        uses_prior, in_turn = "d" in self.settings.biases, self.settings.order == "iter"
        opinion, guess = self.branch(output.question)
        branch = loss(guess, label(targets, batch.prior) if uses_prior else targets)
        if in_turn:
            step(branch)  # this leaves the backbone as it is, so its forward pass still holds
            opinion, guess = self.branch(output.question)
        bias = self.branch_bias(opinion, guess) + (batch.prior if uses_prior else 0)
        main = loss(output.logits, label(targets, bias))
        step(main if in_turn else main + branch)
        return {"loss": main, "branch": branch}

    def branch_bias(self, opinion: Tensor, guess: Tensor) -> Tensor:
        """The released code reads the branch at one layer or the other, by variant."""
        if self.settings.loss == "softmax":
            return guess.softmax(-1)
        dq_together = (self.settings.biases, self.settings.order) == ("dq", "tog")
        return (guess if dq_together and not isinstance(self.model, BAN) else opinion).sigmoid()
