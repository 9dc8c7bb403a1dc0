"""UpDn: bottom-up and top-down attention (Anderson et al., 2018)."""

from einops import rearrange

from vqalib.data.batches import Inputs
from vqalib.data.task import Task
from vqalib.models.backbone import Backbone, ModelSettings, Output
from vqalib.models.layers import (
    Dropout,
    NormedLinear,
    attend,
    classifier,
    dense,
    each_region,
    masked_softmax,
)
from vqalib.models.question import QuestionEncoder


class UpDn(Backbone):
    presets = {"paper": {"group_by_image": True}}  # projecting regions is most of its work

    def __init__(self, task: Task, settings: ModelSettings) -> None:
        super().__init__(task, settings)
        width = settings.width
        self.read = QuestionEncoder(task.words, settings.word_size, width)
        self.region_key = dense(task.feature_size, width)
        self.question_key = dense(width, width)
        self.dropout = Dropout(0.2)
        self.score = NormedLinear(width, 1)
        self.image_value = dense(task.feature_size, width)
        self.question_value = dense(width, width)
        self.classify = classifier(width, len(task.answers), settings.output_bias)

    def forward(self, inputs: Inputs) -> Output:
        question = self.read(inputs.tokens, inputs.word_probe)  # [B, width]

        # Where to look: score each region against the question.
        keys = self.dropout(each_region(self.region_key, inputs))  # [B, R, width]
        query = self.question_key(question) * self.score.matrix()  # [B, width]
        scores = rearrange(keys @ query[..., None], "b r 1 -> b r") + self.score.bias
        attention = masked_softmax(scores, inputs.region_mask)  # [B, R]
        seen = attend(attention, inputs.features)  # [B, D]

        # What to say: combine what was seen with the question.
        joint = self.image_value(seen) * self.question_value(question)  # [B, width]
        return Output(self.classify(joint), question, joint, attention)
