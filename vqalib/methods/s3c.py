"""S3C: semi-supervised explanations by self-critical learning (Suo et al., 2023)."""

from dataclasses import dataclass
from typing import Literal

import torch
from einops import rearrange
from torch import Tensor

from vqalib.data.batches import Batch, Inputs
from vqalib.data.text import PAD
from vqalib.methods.explaining import LONGEST_ANSWER, Explaining, ExplainingSettings, text_loss
from vqalib.models.explainer import ANSWER, REASON
from vqalib.settings import Count, Share, Weight


def answer_score(log_chances: Tensor, answer: Tensor, end: int) -> Tensor:
    """S [B]: the mean probability of the answer's own tokens. Both inputs are [B, L]."""
    own = (answer != PAD) & (answer != end)
    return (log_chances.exp() * own).sum(1) / own.sum(1).clamp(min=1)


def self_critical_loss(reason_log_chances: Tensor, scores: Tensor, base: Tensor) -> Tensor:
    """REINFORCE. log p(candidate) and its answer score are [B, K]; the base score is [B]."""
    reward = (scores - base[:, None]).detach()  # a verdict on the candidate, not a thing to train
    return -(reward * reason_log_chances).mean()


@dataclass(frozen=True)
class S3CSettings(ExplainingSettings):
    # Which samples get the self-critical loss. none: supervised only.
    critic: Literal["all", "labelled", "none"] = "all"
    critic_weight: Weight = 10.0  # the paper's lambda
    beams: Count = 2  # its K
    critic_from: Share = 0.8  # when it starts: a model that cannot write yet has nothing to judge


class S3C(Explaining):
    Settings = S3CSettings

    def directly(self, prefix: Tensor, question: Tensor, answer: Tensor) -> Tensor:
        """log p [B, L] of the answer's tokens in [image; question; "the answer is"; answer]."""
        parts = [question, self.model.prompt(ANSWER, prefix), answer]
        return self.model.log_chances(prefix, parts, read=[2])[0]

    def with_reason(
        self, prefix: Tensor, question: Tensor, reason: Tensor, answer: Tensor
    ) -> list[Tensor]:
        """log p of the reason's tokens and of the answer's, when the reason comes first."""
        why, so = (self.model.prompt(text, prefix) for text in (REASON, ANSWER))
        return self.model.log_chances(prefix, [question, why, reason, so, answer], read=[2, 4])

    def candidates(self, prefix: Tensor, question: Tensor, beams: int) -> Tensor:
        parts = [question, self.model.prompt(REASON, prefix)]
        return self.model.write(prefix, parts, self.settings.longest_reason, beams)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        settings = self.settings
        prefix, question = self.model.prefix(batch.inputs), batch.inputs.tokens
        answer = self.answer_part(batch)

        # Every sample teaches the answer.
        direct = self.directly(prefix, question, answer)
        losses = {"answer": text_loss(direct, answer)}

        # Those with a written explanation teach it, and teach the answer that follows from it.
        rows, texts = self.one_of(self.reasons, batch)
        if rows:
            reason = self.model.part(texts, end=True)
            said, after = self.with_reason(prefix[rows], question[rows], reason, answer[rows])
            losses["reason"] = text_loss(said, reason)
            losses["answer after reason"] = text_loss(after, answer[rows])

        # The model's own explanations are judged by what they do for the answer.
        judged = {"all": list(range(len(prefix))), "labelled": rows, "none": []}[settings.critic]
        if judged and self.progress >= settings.critic_from:
            critic = self.critic(prefix[judged], question[judged], answer[judged], direct[judged])
            # Each judged sample weighs the same, however many of them the batch has.
            losses["critic"] = settings.critic_weight * critic * len(judged) / len(prefix)
        return losses

    def critic(self, prefix: Tensor, question: Tensor, answer: Tensor, direct: Tensor) -> Tensor:
        beams, end = self.settings.beams, self.model.spelling.end
        base = answer_score(direct, answer, end)
        reasons = self.candidates(prefix, question, beams)  # [B * K, L], without a gradient
        prefix, question, answer = (
            x.repeat_interleave(beams, 0) for x in (prefix, question, answer)
        )
        said, after = self.with_reason(prefix, question, reasons, answer)
        each = [said.sum(1), answer_score(after, answer, end)]
        log_chances, scores = rearrange(each, "x (b k) -> x b k", k=beams)
        return self_critical_loss(log_chances, scores, base)

    @torch.no_grad()
    def rewards(self, inputs: Inputs, reasons: list[str], answers: list[str]) -> Tensor:
        """What these explanations would earn, [B]."""
        model, end = self.model, self.model.spelling.end
        prefix = model.prefix(inputs)
        reason, answer = model.part(reasons, end=True), model.part(answers, end=True)
        _, after = self.with_reason(prefix, inputs.tokens, reason, answer)
        direct = self.directly(prefix, inputs.tokens, answer)
        return answer_score(after, answer, end) - answer_score(direct, answer, end)

    def answer_after(self, prefix: Tensor, question: Tensor, reason: Tensor) -> list[str]:
        why, so = (self.model.prompt(text, prefix) for text in (REASON, ANSWER))
        answer = self.model.write(prefix, [question, why, reason, so], LONGEST_ANSWER)
        return self.model.texts(answer)

    def predict(self, inputs: Inputs) -> dict[str, list[str]]:
        prefix = self.model.prefix(inputs)
        reason = self.candidates(prefix, inputs.tokens, beams=1)
        answers = self.answer_after(prefix, inputs.tokens, reason)
        return {"answer": answers, "explanation": self.model.texts(reason)}
