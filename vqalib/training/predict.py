"""Answer questions with a trained method."""

import numpy as np
import pandas as pd
import torch

from vqalib.data.batches import Examples
from vqalib.methods import Method
from vqalib.training.team import Team


def predict(
    method: Method, examples: Examples, batch_size: int, team: Team | None = None
) -> pd.DataFrame:
    """One row a question: `question_id`, `answer`, and whatever else the method writes."""
    was_training, parts = method.training, {}
    starts = range(0, len(examples), batch_size)
    method.eval()
    with torch.no_grad():  # always in float32: in bf16, close logits would tie
        for start in starts[team.rank :: team.size] if team else starts:
            rows = np.arange(start, min(start + batch_size, len(examples)))
            parts[start] = pd.DataFrame(method.predict(examples.inputs(rows)))
    method.train(was_training)
    for theirs in team.gather(parts) if team else ():
        parts |= theirs
    predictions = pd.concat([parts[start] for start in starts], ignore_index=True)
    predictions.insert(0, "question_id", examples.questions["question_id"].to_numpy())
    return predictions
