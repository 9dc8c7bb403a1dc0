"""One training loop for all methods, and the run folders that it writes."""

from vqalib.training.run import Run
from vqalib.training.train import train

__all__ = ["Run", "train"]
