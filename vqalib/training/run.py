"""A finished run: its scores, its predictions and its trained model."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from vqalib.data.batches import Batch, ImageStore, LabelledExamples
from vqalib.data.prepared import Dataset, dataset_folder
from vqalib.data.task import Task
from vqalib.errors import VqalibError
from vqalib.evaluation.accuracy import question_scores
from vqalib.methods import Method
from vqalib.models.backbone import Output
from vqalib.storage import read_json
from vqalib.training.checkpoint import load_weights
from vqalib.training.config import FORMAT, build, method_class
from vqalib.training.devices import seeded

CHECKPOINT = "checkpoint.safetensors"
CPU = torch.device("cpu")


class Run:
    """Opens a run folder. Pass `method` if the run trained a class or a file of your own."""

    def __init__(
        self,
        folder: str | Path,
        data: Dataset | None = None,
        method: str | type[Method] | None = None,
    ) -> None:
        self.folder, self._data, self._method = Path(folder), data, method
        if not (self.folder / "metrics.json").exists():
            raise VqalibError(f"{self.folder} holds no finished run: it has no metrics.json.")
        self.config: dict[str, Any] = read_json(self.folder / "config.json")
        if self.config["format"] != FORMAT:
            raise VqalibError(f"{self.folder} was written by a newer vqalib. Upgrade vqalib.")
        self.notes: list[str] = self.config.get("notes", [])
        self.metrics: dict[str, dict[str, Any]] = read_json(self.folder / "metrics.json")
        self.history = pd.DataFrame(read_json(self.folder / "history.json"))

    def __repr__(self) -> str:
        return "Run({method} on {dataset}, seed {seed})".format(**self.config)

    @cached_property
    def data(self) -> Dataset:
        folder = dataset_folder(self.config["dataset"]) / self.config["data"]["version"]
        return self._data or Dataset(folder)

    @cached_property
    def task(self) -> Task:
        return Task.load(self.folder / "task.json")

    @cached_property
    def method(self) -> Method:
        """The trained method, on the CPU and in evaluation mode."""
        if self.config["method_code"] and not self._method:  # a run never names code to load
            raise VqalibError(
                f"{self.folder} trained {self.config['method']}, a method of your own. "
                "Give its class or its file as the method."
            )
        cls = method_class(self._method or self.config["method"])
        with seeded(0, CPU):  # building draws weights, which must not disturb the caller
            method = build(cls, self.config, self.task)
        load_weights(self.folder / CHECKPOINT, method)
        return method.eval()

    def accuracy(self, split: str, answer_type: str | None = None) -> float:
        scores = self.metrics[split]
        return scores["by_answer_type"][answer_type] if answer_type else scores["accuracy"]

    def oracle_test(self) -> float:
        """Test accuracy at the epoch that is best on test: what peeking would have reported."""
        return self.history["test"].max() if "test" in self.history else self.accuracy("test")

    def predictions(self, split: str, shuffled: bool = False) -> pd.DataFrame:
        """The split's questions, with the model's `prediction` and the `score` that it earned."""
        questions = self.data.split(split)
        file = self.folder / "predictions" / f"{split}{'_shuffled' if shuffled else ''}.json"
        written = pd.DataFrame(read_json(file), dtype=object).iloc[:, 1:]  # after the id
        answers = list(written.pop("answer" if "answer" in written else "prediction"))
        scored = questions.assign(prediction=answers, score=question_scores(questions, answers))
        return scored.join(written.add_prefix("predicted_"))  # such as predicted_explanation

    def batch(self, questions: pd.DataFrame) -> Batch:
        """Any rows of the dataset's question table, as tensors."""
        tokens = self.method.tokenize(list(questions["question"]))
        examples = LabelledExamples(questions, tokens, ImageStore(self.data, CPU), self.task)
        return examples.batch(np.arange(len(examples)))

    def inspect(self, questions: pd.DataFrame) -> Output:
        """The model's logits, attention and inner vectors for those rows."""
        with torch.no_grad():
            return self.method.model(self.batch(questions).inputs)
