"""The lessons' figures. Each method and each split keeps one colour throughout."""

from vqalib.plots.charts import answer_bars, priors, scores, sweep, trade_off
from vqalib.plots.scenes import gallery, scene
from vqalib.plots.style import color, finish, use_style

__all__ = [
    "answer_bars",
    "color",
    "finish",
    "gallery",
    "priors",
    "scene",
    "scores",
    "sweep",
    "trade_off",
    "use_style",
]
