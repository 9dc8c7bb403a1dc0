"""Whole `paper` runs through `train`, on random data as large as VQA-CP v2. It wants a GPU.

`python -m tests.benchmarks.epochs [METHOD ...]` writes 18 GB to the temporary folder.
"""

import argparse
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import torch

from tests.benchmarks.steps import ANSWERS, EPOCH, random_dataset
from vqalib.runs.history import History
from vqalib.training import train

TEST = 219_928
STAGES = ["start", *(f"{part} {n}" for n in (1, 2, 3) for part in ("epoch", "scoring")), "end"]


def stages(data, name, out):
    """The seconds of each of STAGES. A callback would turn the graphs off, so we patch one in."""
    times, score = [], History.on_epoch_end

    def note(*_):
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter())

    def timed_score(history, state):
        note()
        score(history, state)
        note()

    with patch.multiple(History, on_start=note, on_epoch_end=timed_score):
        note()
        train(data, name, out=out, preset="paper", epochs=3, quiet=True)
        note()
    return [later - earlier for earlier, later in pairwise(times)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["baseline", "genb"])
    parser.add_argument("--share", type=float, default=1, help="of the full size")
    options = parser.parse_args()
    training, test = (round(options.share * size) for size in (EPOCH, TEST))
    print("| method |", " | ".join(STAGES), "| GB on the card |")
    with tempfile.TemporaryDirectory() as scratch:
        shapes = {"features": (36, 2048)}
        data, _ = random_dataset(
            Path(scratch, "data"), training, shapes, ANSWERS, training // 20, test
        )
        for name in options.methods:
            row = [*stages(data, name, Path(scratch, name)), torch.cuda.max_memory_reserved() / 1e9]
            print(f"| {name} |", " | ".join(f"{cell:.1f}" for cell in row), "|", flush=True)


if __name__ == "__main__":
    main()
