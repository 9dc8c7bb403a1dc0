"""Questions with a weight on each word."""

from collections.abc import Mapping, Sequence

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from numpy.typing import ArrayLike


def word_weights(ax: Axes, words: Sequence[str], rows: Mapping[str, ArrayLike]) -> None:
    """A row of cells for each entry of `rows`, whose weights run from 0 to 1."""
    weights = np.array([np.asarray(row)[: len(words)] for row in rows.values()])
    style = {"annot": True, "fmt": ".2f", "annot_kws": {"size": 7}, "cmap": "RdPu", "cbar": False}
    sns.heatmap(weights, vmin=0, vmax=1, yticklabels=list(rows), ax=ax, **style)
    ax.set_xticks(
        np.arange(len(words)) + 0.5, words, rotation=0 if len(words) < 7 else 45, parse_math=False
    )
    ax.tick_params(axis="y", rotation=0)
