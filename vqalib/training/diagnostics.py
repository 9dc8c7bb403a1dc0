"""Question a trained model: where does it look, and which words does it heed?"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from vqalib.data.explanations import explanations_of
from vqalib.data.prepared import Dataset
from vqalib.data.similarity import has_labels, region_similarity
from vqalib.data.text import stem, tokenize
from vqalib.errors import VqalibError
from vqalib.evaluation import grounding
from vqalib.evaluation.accuracy import question_scores
from vqalib.evaluation.protocol import shuffle_images
from vqalib.methods.css import contributions, with_probe
from vqalib.methods.s3c import S3C
from vqalib.training.run import Run


def relevance(data: Dataset, questions: pd.DataFrame) -> np.ndarray:
    """[questions, R]: the critical objects if they are known, else the regions that are named."""
    if "critical_objects" not in questions:
        return region_similarity(data, questions)
    regions = np.arange(data.regions)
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


def sense_scores(run: Run, questions: pd.DataFrame) -> dict[str, float]:
    """Accuracy on each modality's questions, with another clip's audio or with its video."""
    answers: dict[str, list[str]] = {"audio": [], "video": []}
    for own, other in zip(pieces(questions), pieces(shuffle_images(questions)), strict=True):
        right, wrong = run.batch(own).inputs, run.batch(other).inputs
        with torch.no_grad():
            answers["audio"] += run.method.predict(replace(right, streams=wrong.streams))["answer"]
            answers["video"] += run.method.predict(replace(wrong, streams=right.streams))["answer"]
    found: dict[str, float] = {}
    for sense, given in answers.items():
        means = question_scores(questions, given).groupby(questions["modality"]).mean()
        found |= {f"{name}, wrong {sense}": 100 * mean for name, mean in means.items()}
    return found


def original_wording(run: Run, questions: pd.DataFrame) -> dict[str, float]:
    best = chances(run, questions.assign(question=questions["original"])).argmax(1)
    scores = question_scores(questions, [run.task.answers[a] for a in best])
    return {"original wording": 100 * scores.mean()}


def explanation_rewards(run: Run, questions: pd.DataFrame) -> pd.DataFrame:
    """What an `s3c` run would pay for each question's own explanation, and for another scene's.

    The other scene was asked a question of the same type, so its explanation has the same form.
    """
    if not isinstance(method := run.method, S3C):
        raise VqalibError(f"Only s3c has rewards, and this run trained {run.config['method']}.")
    asked = questions.assign(own=[texts[:1] for texts in explanations_of(questions)])
    asked = asked.explode("own").dropna(subset="own")
    asked["other"] = asked.groupby("question_type")["own"].transform(lambda own: np.roll(own, 1))
    rewards = {
        name: torch.cat(
            [
                method.rewards(run.batch(part).inputs, list(part[column]), list(part["answer"]))
                for part in pieces(asked)
            ]
        ).numpy()
        for name, column in (("own scene", "own"), ("another scene", "other"))
    }
    return pd.DataFrame(rewards, asked.index)


def own_reward(run: Run, predictions: pd.DataFrame) -> float:
    """The mean reward of the explanations that the run itself wrote."""
    written = [[text] for text in predictions["predicted_explanation"]]
    return explanation_rewards(run, predictions.assign(explanations=written))["own scene"].mean()


def diagnose(run: Run, split: str = "test") -> dict[str, float]:
    """Every diagnostic for which the dataset has the labels. docs/methods.md defines them."""
    if run.config["method"] in ("inverse_prior", "s3c", "post_hoc"):
        raise VqalibError(f"{run.config['method']} has no answer logits to diagnose.")
    questions = run.predictions(split)
    found: dict[str, float] = {}
    if "critical_objects" in questions or has_labels(run.data):
        found |= region_scores(run, questions) | word_scores(run, questions)
    if "rewordings" in questions:
        found |= wording_scores(run, questions)
    if run.data.audio_size:
        found |= sense_scores(run, questions)
    if "original" in questions and questions["original"].notna().all():
        found |= original_wording(run, questions)
    return {name: round(float(value), 2) for name, value in found.items()}
