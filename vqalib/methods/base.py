"""What a method is: a model, and a way to train it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from vqalib.data.batches import Batch, Inputs
from vqalib.data.prepared import Dataset
from vqalib.data.task import Task
from vqalib.errors import VqalibError
from vqalib.models.backbone import Backbone
from vqalib.settings import check_no_clash, combined, names_of

Loss = Tensor | dict[str, Tensor]


class Step(Protocol):
    """One optimiser step down `loss`. Only the parameters of `group` get a gradient.

    Without `clip`, that gradient's norm is not limited. With `coast`, parameters that the loss
    does not depend on still move, by their momentum.
    """

    def __call__(
        self, loss: Tensor, group: str = "model", clip: bool = True, coast: bool = False
    ) -> None: ...


@dataclass(frozen=True)
class NoSettings:
    pass


class Method(nn.Module):
    """Override `loss`; or, to take several steps on a batch, `update`.

    Keep all state in parameters and buffers, and draw random numbers with torch: those are what
    a checkpoint holds, so such a method resumes exactly. It keeps the backbone as `model`, and
    an instance of its `Settings` as `settings`.
    """

    Settings: ClassVar[Any] = NoSettings  #: a dataclass; each field becomes a setting of the run
    backbones: ClassVar[Sequence[str]] = ()  #: the names of the only ones that it takes, if any
    own_model: ClassVar[type[Backbone] | None] = None  #: for a method that takes no backbone
    classifies: ClassVar[bool] = True  #: whether it picks one of the task's answers, or writes text

    def __init_subclass__(cls) -> None:
        """A method made of several, such as CSS on GGE, has the settings of them all."""
        parts = {base.__name__: base.Settings for base in cls.__bases__ if issubclass(base, Method)}
        if "Settings" not in vars(cls) and len(set(parts.values())) > 1:
            check_no_clash({name: names_of(settings) for name, settings in parts.items()})
            cls.Settings = combined(*parts.values())

    def __init__(self, model: Backbone, settings: Any = None) -> None:
        super().__init__()
        self.model, self.settings = model, settings or self.Settings()
        self.progress = 0.0  # the share of the run's steps that is done; the loop keeps it current
        self.notes: list[str] = []  # what `setup` wants a reader of the results to know

    @property
    def task(self) -> Task:
        """The words, candidate answers and priors of the training split."""
        return self.model.task

    @property
    def sizes(self) -> Any:
        """The model's settings, such as `width`."""
        return self.model.settings

    @classmethod
    def defaults(cls, preset: str, settings: Any) -> dict[str, Any]:
        """What the method changes in a `preset`, given its own `settings`: values by name."""
        return {}

    @classmethod
    def objection(cls, backbone: type[Backbone]) -> str | None:
        """Why the method cannot train this `backbone`, or None if it can."""
        return None

    @classmethod
    def uses_softmax(cls, settings: Any) -> bool:
        """A comparison sets such a method against the softmax baseline too."""
        return getattr(settings, "loss", None) == "softmax"

    @classmethod
    def make_model(cls, model: type[Backbone], task: Task, sizes: Any, settings: Any) -> Backbone:
        """Override this if the model needs the method's settings."""
        return model(task, sizes)

    def training_questions(self, data: Dataset) -> pd.DataFrame:
        """The rows of `data` to learn from. Add any of your own after them."""
        return data.split("train")

    def setup(self, data: Dataset) -> None:
        """Read further labels of the training split of `data`, to look up by `Batch.rows`."""

    def loss(self, batch: Batch) -> Loss:
        """The loss of `batch`. Named terms are summed for the step, and recorded one by one."""
        raise NotImplementedError(f"{type(self).__name__} must define loss() or update().")

    def parameter_groups(self) -> dict[str, Iterable[nn.Parameter]]:
        """The parameters by the name of their group. Each group gets an optimiser of its own."""
        return {"model": self.parameters()}

    def update(self, batch: Batch, step: Step) -> dict[str, Tensor]:
        """Learn from `batch` by calling `step`. Returns what to record, the main loss first."""
        terms = self.loss(batch)
        if isinstance(terms, Tensor):
            step(terms)
            return {"loss": terms}
        if "loss" in terms and len(terms) > 1:
            raise VqalibError('The sum of the terms is called "loss". Rename your term.')
        step(total := torch.stack(list(terms.values())).sum())
        return {"loss": total, **terms}

    def tokenize(self, questions: Sequence[str]) -> np.ndarray:
        return self.model.tokenize(questions)

    def margin(self, inputs: Inputs, answers: Tensor) -> Tensor | None:
        """For the swap test: the score [B] of the first of two `answers` [B, 2], less the second's.

        It is None if the method cannot score an answer to `inputs` that it did not choose.
        """
        if not self.classifies:
            return None
        first, second = self.model(inputs).logits.gather(1, answers).unbind(1)
        return first - second

    def predict(self, inputs: Inputs) -> dict[str, list[str]]:
        """Text for each question of `inputs`: its "answer", and any other field to save."""
        best, answers = self.model(inputs).logits.argmax(-1), self.task.answers
        return {"answer": [answers[i] for i in best.tolist()]}
