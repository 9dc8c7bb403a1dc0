"""The question-only branch that RUBi and GGE train beside the model, and then throw away."""

from torch import Tensor, nn

from vqalib.methods.base import Method


class QuestionBranch(nn.Module):
    def __init__(self, method: Method) -> None:
        super().__init__()
        width, answers = method.sizes.width, len(method.task.answers)
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, answers))
        self.classify = nn.Linear(answers, answers)
        nn.init.constant_(self.classify.bias, method.sizes.output_bias)

    def forward(self, question: Tensor) -> tuple[Tensor, Tensor]:
        """The branch's opinion u and its own answer logits s, both [B, A]."""
        # Detached, or the branch would teach the shared encoder to carry the very bias we fight.
        opinion = self.head(question.detach())
        return opinion, self.classify(opinion)
