"""Train several methods over several seeds, and write the table. The same call resumes."""

from vqalib.comparison.compare import compare
from vqalib.comparison.report import Comparison

__all__ = ["Comparison", "compare"]
