"""One run in a process of its own, so that not even a crash can harm the others.

It reads its order from the first line of standard input, and stops when that input closes: a
comparison that is killed leaves nothing training.
"""

import json
import math
import os
import sys
import threading
import time
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vqalib.data.batches import ImageStore, LabelledExamples
from vqalib.data.prepared import Dataset
from vqalib.data.task import Task
from vqalib.errors import VqalibError
from vqalib.settings import fill
from vqalib.training import train
from vqalib.training.config import TrainSettings, method_class
from vqalib.training.devices import autocast, pick_device, uses_bf16
from vqalib.training.loop import epoch_order
from vqalib.training.optimisers import Optimisers
from vqalib.training.train import ready


def seconds_a_run(method_name: str, config: dict[str, Any], task: Task, store: ImageStore) -> float:
    """Time a few steps, from early and from late in the run, and scale them up."""
    settings, data = fill(TrainSettings, config["settings"]), store.data
    method = ready(method_class(method_name), config, data, task).to(store.device)
    optimisers, sizes = Optimisers(method, settings), data.manifest["splits"]
    questions = data.split("train").head(8 * settings.batch_size)
    store.expect(settings.group_by_image)
    tokens = method.tokenize(list(questions["question"]))
    examples = LabelledExamples(questions, tokens, store, task)
    times = []
    for step in range(6 if optimisers.by_group else 0):
        rows = epoch_order(examples, settings, 0, step)[: settings.batch_size]
        method.progress, started = step / 6, time.monotonic()
        with autocast(store.device, uses_bf16(settings.precision, store.device)):
            losses = method.update(examples.batch(rows), optimisers)
        next(iter(losses.values())).item()  # wait for the GPU
        times.append(time.monotonic() - started)
    steps = settings.epochs * math.ceil(sizes["train"] / settings.batch_size)
    steps = min(steps, settings.max_steps or steps)
    # Scoring val and test after each epoch costs about a third of training on as many questions.
    scoring = 1 + method.scored_each_epoch * (sizes["val"] + sizes["test"]) / sizes["train"] / 3
    return 5 + float(np.mean(times[1:] or [0])) * steps * scoring


def estimate(data: Dataset, device: str, jobs: dict[str, Any]) -> None:
    store, task_of = ImageStore(data, pick_device(device)), cache(partial(Task.of, data))
    for label, (method, config) in jobs.items():
        try:
            task = task_of(config["settings"]["min_answer_count"])
            seconds = seconds_a_run(method, config, task, store)
        except Exception:  # the run itself will report it
            continue
        print(json.dumps(["estimate", label, seconds]), flush=True)


def main() -> None:
    order = json.loads(sys.stdin.buffer.readline())

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    torch.set_num_threads(1)  # the digits then do not depend on the machine's cores
    data = Dataset(Path(order.pop("data")))
    if "estimate" in order:
        estimate(data, order["device"], order["estimate"])
        return
    try:
        train(data, **order)
    except VqalibError as error:
        sys.exit(" ".join(str(error).split()))


if __name__ == "__main__":
    main()
