"""Scores that ask whether a model is right for the right reasons. All are in percent."""

from math import comb

import numpy as np


def average_importance(
    contribution: np.ndarray, relevance: np.ndarray, scores: np.ndarray, k: int
) -> float:
    """AI@K: the mean relevance of the k regions that contribute most; 0 for a wrong answer."""
    best = np.argsort(-contribution, axis=1, kind="stable")[:, :k]
    return 100 * float((np.take_along_axis(relevance, best, 1).mean(axis=1) * (scores > 0)).mean())


def confidence_improvement(whole: np.ndarray, cut: np.ndarray, scores: np.ndarray) -> float:
    """CI: the probability that a right answer loses when the critical word is cut."""
    return 100 * float(((whole - cut) * (scores > 0)).mean())


def consensus(scores: np.ndarray, k: int) -> float:
    """CS(k): the chance that k of a question's wordings [questions, n] are all answered right."""
    right, wordings = (scores > 0).sum(axis=1), scores.shape[1]
    return 100 * float(np.mean([comb(count, k) for count in right])) / comb(wordings, k)


def correct_grounding(
    attention: np.ndarray, relevance: np.ndarray, scores: np.ndarray
) -> dict[str, float]:
    """How often attention is on a relevant region: when right (CGR), and when wrong (CGW)."""
    grounded = (relevance * (attention > 0.2)).sum(axis=1).clip(max=1)
    usable, right = relevance.any(axis=1), scores >= 0.6 - 1e-9
    cgr, cgw = (
        100 * float(grounded[usable & rows].mean()) if (usable & rows).any() else np.nan
        for rows in (right, ~right)
    )
    return {"CGR": cgr, "CGW": cgw, "CGD": cgr - cgw}
