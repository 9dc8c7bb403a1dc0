"""A control: how far do the words alone go?"""

from vqalib.methods.baseline import Baseline
from vqalib.models.blind import BlindModel


class QuestionOnly(Baseline):
    own_model = BlindModel
