"""Whole training steps and prediction at the `paper` size, on random data shaped like VQA-CP v2.

`make bench`, or `python -m tests.benchmarks.steps [METHOD ...] [--device cuda] [--compile]`.
"""

import argparse
import math
import statistics
import tempfile
import time
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from vqalib.data.batches import ImageStore, examples_of
from vqalib.data.prepared import Contents
from vqalib.data.task import Task
from vqalib.data.writing import write_dataset
from vqalib.fast import speed_up
from vqalib.fast.arithmetic import fast_arithmetic
from vqalib.fast.graphs import replaying
from vqalib.fast.images import FastStore
from vqalib.fast.products import onednn_is_exact, through_onednn
from vqalib.hub import load, transformers
from vqalib.methods import METHODS
from vqalib.runs.devices import pick_device
from vqalib.runs.plan import resolve
from vqalib.training.loop import epoch_order
from vqalib.training.optimisers import Optimisers

EPOCH, ANSWERS, WORDS = 438_183, 2274, 15_000
COLUMNS = ["method", "batch", "plain step", "float32 step", "its floor", "default step"]
COLUMNS += ["with no graphs", "prediction", "epoch"]
DATASETS = {}


def random_dataset(folder, training, shapes, answers, val=1, test=1):
    """3.6 training questions an image, and 6 words a question: one of 65 openings, then any."""
    rng, images = np.random.default_rng(0), round(training / 3.6)
    questions = training + val + test
    kinds = rng.zipf(1.3, questions) % 65
    openings = [" ".join(f"t{k // n}" for n in (16, 4, 1)[: 2 + k % 2]) for k in range(65)]
    tails = [" ".join(f"w{w}" for w in rng.zipf(1.15, 1 + rng.poisson(2.5)) % WORDS) for _ in kinds]
    names = ["yes", "no", *(f"a{i}" for i in range(answers - 2))]
    table = pd.DataFrame(
        {
            "split": ["val"] * val + ["test"] * test + ["train"] * training,
            "question_id": range(questions),
            "image_id": np.arange(questions) % images,
            "question": [f"{openings[k]} {tail}" for k, tail in zip(kinds, tails, strict=True)],
            "question_type": [openings[k] for k in kinds],
            "answer_type": "other",
            "answers": [[names[i % answers]] * 10 for i in range(questions)],
            "explanation": "there is a man who holds a red umbrella",
        }
    )
    arrays = {  # 2,000 different images, in turn: drawing 18 GB would take minutes
        name: np.resize(rng.random((2000, *shape), np.float32).astype("f2"), (images, *shape))
        for name, shape in shapes.items()
    }
    regions = shapes["features"][0]
    arrays["boxes"] = np.zeros((images, regions, 4))
    nouns = np.array([f"w{w}" for w in range(1, 1600)], object)
    labels = rng.choice(nouns, (images, regions)).tolist()
    listed = pd.DataFrame({"image_id": range(images), "regions": regions, "labels": labels})
    data = write_dataset(
        folder, Contents(table, listed, arrays), {"name": "random", "version": "0"}
    )
    task = Task.of(data, 1)
    unseen = [f"unseen{i}" for i in range(WORDS - len(task.words))]  # the full vocabulary
    return data, replace(task, words=task.words + unseen)


def seconds(action, device, repeats):
    """The median time of `action(i)`, after two rounds to warm up."""
    calls, times = 20 if device.type == "cuda" else 1, []
    for round_ in range(2 + repeats):
        started = time.perf_counter()
        for i in range(calls):
            action(round_ * calls + i)
        if device.type == "cuda":
            torch.cuda.synchronize()
        times.append((time.perf_counter() - started) / calls)
    return statistics.median(times[2:])


def product_rate(device):
    """Of large float32 products, by the library that a wide model's step uses."""
    left, right = (torch.rand(shape, device=device) for shape in ((8192, 2048), (2048, 1024)))
    with through_onednn() if onednn_is_exact() else nullcontext():
        return 2 * 8192 * 2048 * 1024 / seconds(lambda _: left @ right, device, 7)


class Operations(TorchDispatchMode):
    """Counts those of the matrix products. PyTorch's own counter forbids CSS's `autograd.grad`."""

    total = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if count := flop_registry.get(function.overloadpacket):
            self.total += count(*args, **(kwargs or {}), out_val=result)
        return result


class Loop:
    def __init__(self, name, data, task, device, plain=False, **given):
        torch.manual_seed(0)
        plan = resolve(data, name, None, "paper", 0, given)
        self.method = plan.ready(data, task).to(device)
        self.method.progress, self.device = 1, device
        self.settings, self.plain = plan.training, plain
        self.kinds = 1 + hasattr(self.method.settings, "word_share")  # CSS has two kinds of step
        self.optimisers = Optimisers(self.method, self.settings)
        grouped = self.settings.group_by_image
        store = ImageStore(data, device) if plain else FastStore(data, device, grouped)
        self.examples = examples_of(data, "train", task, self.method.tokenize, store)
        if not plain:
            speed_up(self.method, self.examples.inputs(np.arange(6)))
        order, size = epoch_order(self.examples, grouped, 0, 0), self.settings.batch_size
        self.batches = order[: len(order) // size * size].reshape(-1, size)
        self.by_image = self.examples.images.argsort()[:size]  # as the official files are ordered

    def step(self, i):
        if self.kinds == 2:
            self.method.settings = replace(self.method.settings, word_share=i % 2)
        batch = self.examples.batch(self.batches[i % len(self.batches)])
        self.method.update(batch, self.optimisers.step)

    def round(self, i):
        for kind in range(self.kinds):
            self.step(self.kinds * i + kind)

    def time(self, repeats, replay=True):
        with ExitStack() as fast:
            if replay and not self.plain:
                sample = self.examples.batch(np.arange(6))
                fast.enter_context(replaying(self.method, self.optimisers, sample))
            if not self.plain:
                fast.enter_context(fast_arithmetic(self.method, self.settings, self.device))
            self.method.train()
            return seconds(self.round, self.device, repeats) / self.kinds

    def operations(self):
        with Operations() as counter:
            self.round(0)
        return counter.total / self.kinds

    def predict(self, _):
        with torch.no_grad():
            self.method.eval().predict(self.examples.inputs(self.by_image))


def measure(name, scratch, device, rate, options):
    shapes, given = {"features": (36, 2048)}, {"compile": options.compile}
    if name == "mccd":  # at the published size, with random weights
        shapes = {"features": (60, 512), "audio": (60, 128)}
        given["pretrained"] = full_size_visualbert(scratch / "visualbert")
    elif name in ("s3c", "post_hoc"):
        shapes = {"features": (1, 512)}
    key = str(shapes)
    if key not in DATASETS:
        answers = 42 if name == "mccd" else ANSWERS
        DATASETS[key] = random_dataset(scratch / str(len(DATASETS)), 6000, shapes, answers)

    make = partial(Loop, name, *DATASETS[key], device)
    loop = make(**given)
    row = {"method": name, "batch": loop.settings.batch_size}
    with fast_arithmetic(loop.method, replace(loop.settings, precision="float32"), device):
        row["prediction"] = seconds(loop.predict, device, options.repeats)
    if not loop.optimisers.by_group:
        return row
    row["default step"] = loop.time(options.repeats)
    row["epoch"] = row["default step"] * math.ceil(EPOCH / row["batch"])
    row["float32 step"] = make(**given, precision="float32").time(options.repeats)
    row["its floor"] = make(**given).operations() / rate
    if device.type == "cuda":
        row["with no graphs"] = make(**given).time(options.repeats, replay=False)
    if options.plain:
        row["plain step"] = make(plain=True, group_by_image=False).time(options.repeats)
    return row


def full_size_visualbert(folder):
    config = transformers().VisualBertConfig(visual_embedding_dim=2048)
    transformers().VisualBertModel(config).save_pretrained(folder)
    load("AutoTokenizer", "google-bert/bert-base-uncased").save_pretrained(folder)
    return str(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(METHODS))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--plain", action="store_true", help="also time the core with no fast path")
    options = parser.parse_args()
    device = pick_device(options.device)
    rate = product_rate(device)
    print(f"{device}, {torch.get_num_threads()} threads, {rate / 1e9:.0f} GFLOP/s. In seconds:")
    print("|", " | ".join(COLUMNS), "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.methods:
            row = measure(name, Path(scratch), device, rate, options)
            print("|", " | ".join(cell(row.get(column, "")) for column in COLUMNS), "|", flush=True)


def cell(value):
    return f"{value:.{3 if value < 1000 else 6}g}" if isinstance(value, float) else str(value)


if __name__ == "__main__":
    main()
