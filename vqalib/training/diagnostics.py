"""Question a trained model: where does it look, and which words does it heed?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from vqalib.data.prepared import Dataset
from vqalib.data.similarity import has_labels, region_similarity
from vqalib.data.text import stem, tokenize
from vqalib.errors import VqalibError
from vqalib.evaluation import grounding
from vqalib.evaluation.accuracy import question_scores
from vqalib.methods.css import contributions, with_probe
from vqalib.training.run import Run


def relevance(data: Dataset, questions: pd.DataFrame) -> np.ndarray:
    """[questions, R]: the critical objects if they are known, else the regions that are named."""
    if "critical_objects" not in questions:
        return region_similarity(data, questions)
    regions = np.arange(data.arrays["features"].shape[1])
    return np.array([np.isin(regions, known) for known in questions["critical_objects"]], float)


def critical_word(data: Dataset, questions: pd.DataFrame) -> pd.Series:
    """Each question's known subject, or else its first word that names a region; or nothing."""
    if "critical_words" in questions:
        return questions["critical_words"].str[0]
    found = []
    for question, labels in zip(
        questions["question"], data.images["labels"][questions["image_id"]], strict=True
    ):
        names = {stem(word) for label in labels for word in tokenize(label)}
        found.append(next((word for word in tokenize(question) if stem(word) in names), None))
    return pd.Series(found, questions.index)


def pieces(questions: pd.DataFrame) -> Iterator[pd.DataFrame]:
    return (questions.iloc[start : start + 512] for start in range(0, len(questions), 512))


def chances(run: Run, questions: pd.DataFrame) -> np.ndarray:
    """A softmax over the answers, [questions, A], whatever loss the model was trained with."""
    return torch.cat([run.inspect(part).logits.softmax(-1) for part in pieces(questions)]).numpy()


def region_scores(run: Run, questions: pd.DataFrame) -> dict[str, float]:
    attention, contribution = [], []
    for part in pieces(questions):
        batch = run.batch(part)
        inputs, probe = with_probe(batch.inputs, words=False)
        output = run.method.model(inputs)
        found = contributions(output.logits, batch.targets, probe)
        contribution.append(found.masked_fill(~inputs.region_mask, -torch.inf))
        attention.append(output.attention.detach())
    relevant, scores = relevance(run.data, questions), questions["score"].to_numpy()
    ranked = torch.cat(contribution).numpy()
    result = {
        f"AI@{k}": grounding.average_importance(ranked, relevant, scores, k) for k in (1, 2, 3)
    }
    return result | grounding.correct_grounding(torch.cat(attention).numpy(), relevant, scores)


def word_scores(run: Run, questions: pd.DataFrame) -> dict[str, float]:
    asked = questions.assign(word=critical_word(run.data, questions)).dropna(subset="word")
    if asked.empty:
        return {}
    pairs = zip(asked["question"], asked["word"], strict=True)
    cut = [" ".join(w for w in tokenize(question) if w != word) for question, word in pairs]
    whole, without = chances(run, asked), chances(run, asked.assign(question=cut))
    given = (np.arange(len(asked)), whole.argmax(axis=1))
    scores = asked["score"].to_numpy()
    return {"CI": grounding.confidence_improvement(whole[given], without[given], scores)}


def wording_scores(run: Run, questions: pd.DataFrame) -> dict[str, float]:
    scores = [questions["score"]]
    for i in range(questions["rewordings"].map(len).min()):
        best = chances(run, questions.assign(question=questions["rewordings"].str[i])).argmax(1)
        scores.append(question_scores(questions, [run.task.answers[a] for a in best]))
    table = np.stack(scores, axis=1)
    return {f"CS({k})": grounding.consensus(table, k) for k in range(1, table.shape[1] + 1)}


def diagnose(run: Run, split: str = "test") -> dict[str, float]:
    """AI@K, CGR, CGW, CGD, CI and CS(k): each only if the dataset has the labels that it needs."""
    if run.config["method"] in ("inverse_prior", "s3c"):
        raise VqalibError(f"{run.config['method']} has no answer logits to diagnose.")
    questions, found = run.predictions(split), {}
    if "critical_objects" in questions or has_labels(run.data):
        found |= region_scores(run, questions) | word_scores(run, questions)
    if "rewordings" in questions:
        found |= wording_scores(run, questions)
    return {name: round(value, 2) for name, value in found.items()}
