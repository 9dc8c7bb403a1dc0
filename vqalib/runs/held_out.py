"""Score a method on the held-out splits, by the protocol."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import torch

from vqalib.data.batches import Examples, ImageStore
from vqalib.evaluation.accuracy import question_scores, summarise
from vqalib.evaluation.protocol import shuffle_images
from vqalib.evaluation.swap import swap_pairs, swap_scores
from vqalib.methods import Method
from vqalib.runs.team import Team
from vqalib.training.predict import margins, predict


class HeldOut:
    def __init__(self, method: Method, store: ImageStore, batch_size: int, team: Team) -> None:
        self.method, self.store, self.batch_size, self.team = method, store, batch_size, team
        self.splits = {s: store.data.split(s) for s in store.data.splits if s != "train"}
        self.tokens = {s: method.tokenize(q["question"].tolist()) for s, q in self.splits.items()}

    def notes(self) -> list[str]:
        """A classifier cannot give an answer that is not among its candidates."""
        method = self.method
        share = method.task.unreachable(self.splits["test"]) if method.classifies else 0
        if share < 0.005:
            return []
        count = len(method.task.answers)
        return [f"For {share:.0%} of the test questions, none of the {count:,} answers is right."]

    def examples(self, questions: pd.DataFrame, tokens: np.ndarray | None = None) -> Examples:
        tokens = self.method.tokenize(questions["question"].tolist()) if tokens is None else tokens
        return Examples(questions, tokens, self.store, self.method.task)

    def shared(self, ask: Callable[..., pd.DataFrame], *given: Any) -> pd.DataFrame:
        """Each process takes its turn of the batches."""
        turn = slice(self.team.rank, None, self.team.size)
        with torch.compiler.set_stance("force_eager"):  # to compile this too would take longer
            parts = self.team.gather(ask(self.method, *given, self.batch_size, turn))
        return pd.concat(filter(len, parts)).sort_index()

    def answer(self, split: str, shuffled: bool = False) -> tuple[pd.DataFrame, pd.Series]:
        """The predictions, and each one's score."""
        questions = shuffle_images(self.splits[split]) if shuffled else self.splits[split]
        predictions = self.shared(predict, self.examples(questions, self.tokens[split]))
        return predictions, question_scores(questions, predictions["answer"].tolist())

    def swap(self, split: str) -> dict[str, Any]:
        """The swap test; but nothing, if there are no pairs or the method cannot score answers."""
        questions = self.splits[split]
        ids = pd.Index(self.method.task.answers).get_indexer(questions["answer"])
        numbered = questions.assign(answer_id=ids, row=range(len(questions)))
        first, second = swap_pairs(numbered[ids >= 0])
        if first.empty:
            return {}
        evidence = np.zeros(len(first))
        for asked, other in ((first, second), (second, first)):
            answers = np.stack([asked["answer_id"], other["answer_id"]], axis=1)
            tokens = self.tokens[split][asked["row"]]
            # The batches are the same but for their images, so a blind model's difference is 0.
            own, swapped = (
                self.shared(margins, self.examples(shown, tokens), answers)
                for shown in (asked, asked.assign(image_id=other["image_id"]))
            )
            if "margin" not in own:
                return {}
            evidence += (own["margin"] - swapped["margin"]).to_numpy()
        return swap_scores(first["answer_type"], evidence)

    def monitor(self) -> dict[str, float]:
        """Test is recorded only to show what choosing an epoch on it would have gained."""
        watched = ("val", "test") if self.method.classifies else ()  # writing takes too long
        return {split: 100 * self.answer(split)[1].mean() for split in watched}

    def evaluate(self) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
        """The predictions, by their files' names, and the content of metrics.json."""
        predictions, metrics = {}, {}
        for split, questions in self.splits.items():
            predictions[split], seeing = self.answer(split)
            predictions[f"{split}_shuffled"], shuffled = self.answer(split, shuffled=True)
            metrics[split] = summarise(questions, seeing, shuffled) | self.swap(split)
        if (asked := self.store.data.unlabelled) is not None:
            predictions["test_server"] = self.shared(predict, self.examples(asked))
        return predictions, metrics
