"""The control that every result gets: the same questions, about the wrong images."""

import numpy as np
import pandas as pd


def shuffle_images(questions: pd.DataFrame) -> pd.DataFrame:
    """Swap each image for another of the same split, in the same way for every run."""
    ring = np.random.default_rng(0).permutation(np.unique(questions["image_id"]))
    neighbour = pd.Series(np.roll(ring, 1), index=ring)  # so no image stays in its place
    return questions.assign(image_id=questions["image_id"].map(neighbour))
