"""The training loop."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from vqalib.data.batches import Examples, LabelledExamples
from vqalib.errors import VqalibError
from vqalib.methods import Method
from vqalib.training import checkpoint
from vqalib.training.config import TrainSettings
from vqalib.training.devices import autocast, compiled, uses_bf16
from vqalib.training.optimisers import Optimisers
from vqalib.training.progress import Progress
from vqalib.training.team import Team

# Reading a loss makes the host wait for the GPU, so losses are read only every so many steps.
REVIEW_EVERY = 50


def fit(
    method: Method,
    examples: LabelledExamples,
    settings: TrainSettings,
    seed: int,
    checkpoint_file: Path,
    monitor: Callable[[], dict[str, float]],
    team: Team,
    title: str,
    quiet: bool,
) -> list[dict[str, Any]]:
    """Train from the checkpoint, if there is one. `monitor` scores the model after each epoch."""
    device = examples.store.device
    bf16 = uses_bf16(settings.precision, device)
    optimisers = Optimisers(method, settings, team)
    per_epoch = math.ceil(len(examples) / settings.batch_size)
    planned = settings.epochs * per_epoch if optimisers.by_group else 0
    total = min(planned, settings.max_steps or planned)

    state = starting_state(method, optimisers, device, checkpoint_file, team)
    first, losses, next_save = state["step"], [], 0.0
    method.train()
    with (
        closing(Progress(title, total, first, quiet)) as progress,
        compiled(method, settings.compile),
    ):
        for step in range(first, total):
            epoch, position = divmod(step, per_epoch)
            if position == 0 or step == first:
                order = epoch_order(examples, settings, seed, epoch)
                batches = np.array_split(order, per_epoch)  # even sizes: no tiny last batch

            optimisers.set_rate(epoch, (step + 0.5) / planned)
            method.progress = step / total
            team.reseed(seed, step)
            with autocast(device, bf16):
                named = method.update(examples.batch(team.share(batches[position])), optimisers)
            losses.append({name: loss.detach() for name, loss in named.items()})

            done = step + 1
            epoch_ends = position + 1 == per_epoch or done == total
            if epoch_ends or (position + 1) % REVIEW_EVERY == 0:
                team.average_statistics(method.modules())
                reviews = team.gather(review(losses, method, done, checkpoint_file))
                means = pd.DataFrame(reviews).mean().to_dict()
                scores = monitor() if epoch_ends else {}
                row = {"step": done, "epoch": epoch + 1, **means, **scores}
                state, losses = {"step": done, "history": [*state["history"], row]}, []
                if team.leads and (done == total or time.monotonic() >= next_save):
                    started = time.monotonic()
                    checkpoint.save(checkpoint_file, method, optimisers, device, state)
                    # A large model is saved less often: saving takes a twentieth of the time.
                    next_save = started + 20 * (time.monotonic() - started)
                name, value = next(iter(means.items()))
                progress.show(done, f"epoch {epoch + 1} of {settings.epochs}, {name} {value:.2f}")
    return state["history"]


def starting_state(
    method: Method, optimisers: Optimisers, device: torch.device, file: Path, team: Team
) -> dict[str, Any]:
    """A new run is saved too: that is its last good state, and where all processes start."""
    if team.leads and not file.exists():
        checkpoint.save(file, method, optimisers, device, state := {"step": 0, "history": []})
        if team.size == 1:
            return state
    team.gather(None)
    if not file.exists():
        raise VqalibError(f"All machines must see one out folder, and {file} is not here.")
    return checkpoint.restore(file, method, optimisers, device)


def epoch_order(examples: Examples, settings: TrainSettings, seed: int, epoch: int) -> np.ndarray:
    """It depends on seed and epoch alone, so a resumed run can draw it again."""
    rng = np.random.default_rng([seed, epoch])
    order = rng.permutation(len(examples))
    if not settings.group_by_image:
        return order
    places = rng.permutation(examples.images.max() + 1)  # of each image in this epoch
    return order[places[examples.images[order]].argsort(kind="stable")]


def review(
    losses: list[dict[str, Tensor]], method: Method, step: int, checkpoint_file: Path
) -> dict[str, float]:
    """The mean of each loss since the last review. Stops the run if anything is not finite."""
    means, faults = {}, []
    for name in dict.fromkeys(name for named in losses for name in named):
        steps = [i for i, named in enumerate(losses) if name in named]  # a term may come and go
        values = torch.stack([losses[i][name].float() for i in steps]).cpu()
        means[name] = values.mean().item()
        for i in (~values.isfinite()).nonzero()[:1, 0].tolist():
            when = step - len(losses) + steps[i] + 1
            faults.append((when, f"the loss {name!r} was {values[i].item()}"))
    for name, weights in method.named_parameters():
        if not faults and not weights.isfinite().all():
            faults.append((step, f"the weights {name} were no longer finite"))
    if faults:
        when, what = min(faults, key=lambda fault: fault[0])
        raise VqalibError(
            f"Training stopped: at step {when} {what}. Look for a log of zero or a division by "
            f"zero in the loss, or lower learning_rate. Last good state: {checkpoint_file}."
        )
    return means
