"""The plain loop, with nothing around it."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import ConcatDataset, DataLoader, Subset

from vqalib.data.batches import examples_of
from vqalib.errors import VqalibError
from vqalib.methods import Method
from vqalib.models.updn import UpDn
from vqalib.training import Callback, fit
from vqalib.training.loop import epoch_order
from vqalib.training.optimisers import Optimisers, optimiser_for, rate_factor
from vqalib.training.settings import TrainSettings


class Slope(Method):
    """Two weights, whose gradient is always (3, 4)."""

    def __init__(self):
        super().__init__(nn.Identity())
        self.weights = nn.Parameter(torch.zeros(2))

    def loss(self, batch):
        return self.weights @ torch.tensor([3.0, 4.0])


@pytest.fixture
def examples(toy, task):
    return examples_of(toy, toy.split("train").head(24), task)


def descend(examples, callbacks=(), **settings):
    """With plain gradient descent, so that each step can be worked out by hand."""
    method = Slope()
    optimisers = Optimisers(method, TrainSettings(batch_size=12, learning_rate=1, **settings))
    optimisers.by_group["model"] = torch.optim.SGD(method.parameters())
    fit(method, examples, optimisers, callbacks=callbacks)
    return method.weights.tolist()


@pytest.mark.parametrize(("clip", "end"), [(0, [-3, -4]), (0.5, [-0.3, -0.4]), (9, [-3, -4])])
def test_a_gradient_is_clipped_to_its_norm(examples, clip, end):
    assert descend(examples, clip=clip, max_steps=1) == pytest.approx(end)


def test_the_loop_applies_the_schedule(examples):
    # Two steps an epoch: eight epochs at the full rate, and one at a tenth.
    assert descend(examples, clip=0, epochs=9, schedule="stg")[0] == pytest.approx(-3 * 16.2)
    # Ten steps, each at its middle: the triangle's area is a half.
    assert descend(examples, clip=0, epochs=5, schedule="triangle")[0] == pytest.approx(-3 * 5)


def test_schedules():
    rubi = [6e-4 * rate_factor("rubi", epoch, 0) for epoch in (0, 6, 13, 14, 21)]
    assert rubi == pytest.approx([1.5e-4, 6e-4, 6e-4, 1.5e-4, 6e-4 / 256])
    triangle = [rate_factor("triangle", 0, p) for p in (0.05, 0.1, 0.55)]
    assert triangle == pytest.approx([0.5, 1, 0.5])


def test_callbacks_hear_of_every_step_and_epoch(examples):
    heard = []

    class Listen(Callback):
        def on_step(self, state):
            heard.append((state.step, state.losses["loss"].item()))

        def on_epoch_end(self, state):
            heard.append(f"epoch {state.epoch}")

    descend(examples, [Listen()], clip=0, max_steps=3)
    assert heard == [(1, 0), (2, -25), "epoch 1", (3, -50), "epoch 2"]


def test_a_term_called_loss_is_not_counted_twice():
    class Twice(Slope):
        def loss(self, batch):
            return {"loss": self.weights.sum(), "first": self.weights[0]}

    with pytest.raises(VqalibError, match="Rename your term"):
        Twice().update(None, None)


def test_a_grouped_epoch_has_each_question_once(examples):
    orders = [epoch_order(examples, True, 0, epoch) for epoch in (0, 1)]
    assert sorted(orders[0]) == list(range(24))
    assert (np.diff(examples.images[orders[0]]) != 0).sum() == 5
    assert list(examples.images[orders[0]]) != list(examples.images[orders[1]])


@pytest.mark.parametrize("workers", [0, 1])
def test_a_data_loader_draws_batches(examples, task, workers):
    first, second = DataLoader(Subset(examples, [5, 3, 20]), batch_size=2, num_workers=workers)
    assert (first.rows.tolist(), second.rows.tolist()) == ([5, 3], [20])
    assert torch.equal(first.targets, examples.batch(np.array([5, 3])).targets)
    assert UpDn(task)(first.inputs).logits.shape == first.targets.shape
    moved = first.to("meta")
    assert moved.targets.is_meta and moved.inputs.features.is_meta and not first.targets.is_meta


def test_rows_of_two_tables_are_not_mistaken_for_one(examples, toy, task):
    with pytest.raises(ValueError, match="one table"):
        list(DataLoader(ConcatDataset([examples, examples_of(toy, "val", task)]), batch_size=30))


def test_the_core_imports_nothing_that_serves_it():
    code = "import sys, vqalib.training.predict, vqalib.models; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "vqalib.training.loop" in loaded
    assert not any(f"vqalib.{part}" in loaded for part in ("runs", "fast", "evaluation"))


@pytest.mark.parametrize("name", ["adamax", "adam", "adamw"])
@pytest.mark.parametrize("weights", [torch.zeros(2, 3), torch.zeros(3, 2).T])
def test_a_first_step_goes_against_the_gradients_sign_however_the_weights_lie(name, weights):
    weights = nn.Parameter(weights.clone())
    weights.grad = torch.tensor([[1.0, 2, -3], [-4, -5, 6]])
    optimiser_for([weights], TrainSettings(optimiser=name, learning_rate=0.1)).step()
    torch.testing.assert_close(weights.data, -0.1 * weights.grad.sign())
