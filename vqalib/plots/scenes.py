"""An image with its regions. Without a picture, the labelled boxes stand for it."""

from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike

from vqalib.data.prepared import Dataset


def gallery(
    data: Dataset, questions: pd.DataFrame, attention: ArrayLike | None = None, labels: bool = False
) -> Figure:
    """A scene for each row of `Run.predictions`, under its question and answers."""
    count = max(1, len(questions))
    figure, axes = plt.subplots(1, count, figsize=(2.6 * count, 3.3), squeeze=False)
    for i, row in enumerate(questions.itertuples()):
        title = f"{row.question}\nmodel: {row.prediction}\npeople: {row.answer}"
        weights = None if attention is None else np.asarray(attention)[i]
        scene(axes[0, i], data, row.image_id, title, weights, labels)
    return figure


def scene(
    ax: Axes,
    data: Dataset,
    image_id: int,
    title: str = "",
    attention: ArrayLike | None = None,
    labels: bool = False,
    hidden: ArrayLike | None = None,
) -> None:
    """`attention` [R] sets each outline's thickness, and `hidden` [R] greys regions out."""
    row = data.images.index.get_loc(image_id)
    names, picture = data.images["labels"].iloc[row], data.picture(image_id)
    if picture:
        ax.imshow(picture, extent=(0, 1, 1, 0), interpolation="hanning")
    else:
        ax.set_facecolor("0.96")
    weights = np.zeros(len(names)) if attention is None else np.asarray(attention)
    named = labels or not picture

    for region, name in enumerate(names):
        left, top, right, bottom = data.arrays["boxes"][row, region].astype(float)
        weight, box = weights[region], ((left, top), right - left, bottom - top)
        if hidden is not None and np.asarray(hidden)[region]:
            ax.add_patch(Rectangle(*box, facecolor="0.3", alpha=0.8 if picture else 0.3, lw=0))
        if named:
            ax.add_patch(Rectangle(*box, fill=False, edgecolor="0.35", lw=0.7))
            backing = {"facecolor": "white", "alpha": 0.75, "pad": 0.6, "lw": 0}
            name = name.replace(" ", "\n") if len(name) > 11 else name
            ax.text(left + 0.01, top + 0.01, name, size=6.5, va="top", bbox=backing, clip_on=True)
        if weight >= 0.05:
            ax.add_patch(Rectangle(*box, fill=False, edgecolor="crimson", lw=0.5 + 4 * weight))
            backing = {"facecolor": "crimson", "pad": 0.8, "lw": 0}
            place: dict[str, Any] = {"ha": "right", "va": "bottom", "clip_on": True}
            ax.text(
                right - 0.01,
                bottom - 0.01,
                f"{weight:.2f}",
                c="white",
                size=7,
                bbox=backing,
                **place,
            )

    ax.set(xlim=(0, 1), ylim=(1, 0), xticks=[], yticks=[], aspect="equal")
    ax.set_title("\n".join(fill(line, 32) for line in title.split("\n")), size=9, parse_math=False)
