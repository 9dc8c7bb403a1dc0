"""What a method is: a model, and a way to train it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from torch import Tensor, nn

from vqalib.data.batches import Batch, Inputs
from vqalib.data.prepared import Dataset
from vqalib.data.task import Task
from vqalib.models import BACKBONES
from vqalib.models.backbone import Backbone, ModelSettings


class Step(Protocol):
    """One optimiser step down `loss`. Only the parameters of `group` get a gradient."""

    def __call__(self, loss: Tensor, group: str = "model", clip: bool = True) -> None: ...


@dataclass(frozen=True)
class NoSettings:
    pass


class Method(nn.Module):
    """Override `loss`; or, to take several steps on a batch, `update`.

    Keep all state in parameters and buffers, and draw random numbers with torch: those are what
    a checkpoint holds, so such a method resumes exactly.
    """

    Settings: ClassVar[Any] = NoSettings  # a dataclass; each field becomes a setting of the run
    backbones: ClassVar[Sequence[str]] = tuple(BACKBONES)  # the first that suits the data leads
    own_model: ClassVar[type[Backbone] | None] = None  # for a method that takes no backbone
    scored_each_epoch: ClassVar[bool] = True

    def __init__(self, model: Backbone, settings: Any) -> None:
        super().__init__()
        self.model, self.settings = model, settings
        self.progress = 0.0  # the share of the run's steps that is done; the loop keeps it current
        self.notes: list[str] = []  # what `setup` wants a reader of the results to know

    @property
    def task(self) -> Task:
        return self.model.task

    @property
    def sizes(self) -> ModelSettings:
        return self.model.settings

    @classmethod
    def defaults(cls, preset: str, settings: Any) -> dict[str, Any]:
        """What the method changes in a preset, such as its paper's own schedule."""
        return {}

    @classmethod
    def make_model(
        cls, model: type[Backbone], task: Task, sizes: ModelSettings, settings: Any
    ) -> Backbone:
        """Override this if the model needs the method's settings."""
        return model(task, sizes)

    def setup(self, data: Dataset) -> None:
        """Read any further labels of the training split, to look up later by `Batch.rows`."""

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define loss() or update().")

    def parameter_groups(self) -> dict[str, Iterable[nn.Parameter]]:
        """Each group gets an optimiser of its own."""
        return {"model": self.parameters()}

    def update(self, batch: Batch, step: Step) -> dict[str, Tensor]:
        """Learn from one batch. Returns the losses to record, by name."""
        loss = self.loss(batch)
        step(loss)
        return {"loss": loss}

    def tokenize(self, questions: Sequence[str]) -> np.ndarray:
        return self.model.tokenize(questions)

    def predict(self, inputs: Inputs) -> dict[str, list[str]]:
        """Text for each question: its "answer", and any other field for the predictions file."""
        best = self.model(inputs).logits.argmax(-1)
        return {"answer": [self.task.answers[i] for i in best.tolist()]}
