"""The audit's figures, from its table of questions."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from vqalib.audit.intervals import difference, share
from vqalib.audit.wording import gives_answer
from vqalib.data.answers import normalise
from vqalib.evaluation.accuracy import question_scores

ENOUGH = 10  # questions that a type needs to be called one of the worst
EXAMPLES = 3
Measure = Callable[[np.ndarray, np.ndarray], Any]


class Findings:
    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        known = "image_id" in table and table["image_id"].notna().all()
        images = table["image_id"].astype(str) if known else np.arange(len(table))
        self.images = pd.factorize(images)[0]

    def mean(self, values: pd.Series, rows: Any = slice(None), measure: Measure = share) -> Any:
        rows = rows if isinstance(rows, slice) else np.asarray(rows)
        return measure(values.to_numpy(float)[rows], self.images[rows])

    def by(self, column: str, values: pd.Series, measure: Measure = share) -> dict[str, Any]:
        groups = self.table.groupby(column).indices.items()
        return {str(name): self.mean(values, rows, measure) for name, rows in groups}

    def against(self, column: str) -> dict[str, Any]:
        theirs = self.table[column]
        gap = self.table["score"] - theirs
        return {
            "accuracy": self.mean(theirs),
            "difference": self.mean(gap, measure=difference),
            "by_answer_type": self.by("answer_type", gap, difference),
        }

    def prior(self) -> dict[str, Any]:
        table = self.table
        is_right = table["answer"].map(normalise) == table["prior_answer"].map(normalise)
        known = {normalise(answer) for answer in table["answer"].unique()}
        asked = table[["prediction", "prior_answer", "answer_type"]].itertuples(index=False)
        gives = pd.Series([gives_answer(said, prior, kind, known) for said, prior, kind in asked])
        return {
            "accuracy_of_the_prior": self.mean(question_scores(table, table["prior_answer"])),
            "prior_is_right": self.mean(is_right),
            "model_gives_it": self.mean(gives),
            "then_wrong": self.mean(table["lenient_score"] == 0, gives),
            "accuracy_where_it_is_right": self.mean(table["score"], is_right),
            "accuracy_where_it_is_wrong": self.mean(table["score"], ~is_right),
            # Above 0, the model says the favourite more often than the truth does.
            "lean": self.mean(gives.astype(float) - is_right, measure=difference),
        }

    def examples(self, rows: pd.DataFrame) -> list[dict[str, str]]:
        shown = rows.columns.intersection(["question_id", "question", "prediction", "answer"])
        return rows[shown].head(EXAMPLES).to_dict("records")

    def worst(self, kinds: dict[str, Any]) -> list[dict[str, Any]]:
        large = {k: v for k, v in kinds.items() if v["questions"] >= ENOUGH} or kinds
        names = sorted((k for k in large if large[k]["mean"] < 100), key=lambda k: large[k]["mean"])
        found = []
        for name in names[:5]:
            rows = self.table[self.table["kind"].astype(str) == name]
            wrong = rows[rows["score"] < 1].sort_values("score", kind="stable")
            found.append(
                {
                    "question_type": name,
                    "accuracy": large[name],
                    "prior_answer": rows["prior_answer"].iloc[0],
                    "examples": self.examples(wrong),
                }
            )
        return found

    def all(self) -> dict[str, Any]:
        table, score = self.table, self.table["score"]
        lost = table["lenient_score"] - score
        found = {
            "accuracy": self.mean(score),
            "by_answer_type": self.by("answer_type", score),
            "by_question_type": (kinds := self.by("kind", score)),
            "head_and_tail": self.by("subset", score),
            "prior": self.prior(),
            "wording": {
                "points_lost": self.mean(lost, measure=difference),
                "examples": self.examples(table[lost > 0.5]),
            },
            "worst": self.worst(kinds),
        }
        further = {"by_modality": "modality", "by_group": "group", "vqa_ce": "shortcuts"}
        for key, column in further.items():
            found |= {key: self.by(column, score)} if column in table else {}
        for name in ("blind", "other"):
            found |= {name: self.against(f"{name}_score")} if f"{name}_score" in table else {}
        return found


def leaning(lean: dict[str, Any]) -> str:
    """Towards, against or neither: by at least a point, and with 0 outside the interval."""
    if lean["low"] > 0 and lean["mean"] >= 1:
        return "towards"
    return "against" if lean["high"] < 0 and lean["mean"] <= -1 else "neither"
