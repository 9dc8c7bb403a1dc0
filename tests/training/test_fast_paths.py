import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.benchmarks.reference import make_plain
from vqalib.data.batches import ImageStore, LabelledExamples
from vqalib.training import train
from vqalib.training.config import TrainSettings
from vqalib.training.loop import epoch_order

CPU = torch.device("cpu")


def grouped(method, data):
    questions = data.split("train").head(24)
    tokens = method.tokenize(list(questions["question"]))
    return LabelledExamples(questions, tokens, ImageStore(data, CPU, grouped=True), method.task)


def losses_and_gradients(method, batch):
    found = []

    def step(loss, group="model", clip=True):
        weights = list(method.parameter_groups()[group])
        found.append([loss, *torch.autograd.grad(loss, weights, materialize_grads=True)])

    torch.manual_seed(1)
    method.update(batch, step)
    return found


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in ("baseline", "logit_adjustment", "rubi", "lmh", "gge", "genb")),
        *((name, {"word_share": share}) for name in ("css", "lmh_css") for share in (0, 1)),
    ],
)
def test_every_step_has_the_plain_loops_loss_and_gradients(make, toy, name, settings):
    fast, _ = make(name, **settings)
    for part in fast.modules():
        if isinstance(part, torch.nn.Dropout):
            part.p = 0
    assert make_plain(plain := copy.deepcopy(fast))
    batch = grouped(fast, toy).batch(np.arange(24))
    assert len(batch.inputs.short_cut().features) == 6
    expected = losses_and_gradients(plain, batch)
    torch.testing.assert_close(losses_and_gradients(fast, batch), expected, atol=1e-4, rtol=1e-3)


def test_changed_features_are_never_answered_from_the_short_cut(make, toy):
    method, _ = make("baseline")
    model, inputs = method.eval().model, grouped(method, toy).inputs(np.arange(24))
    expected = model(replace(inputs, features=2 * inputs.features, distinct=None)).logits
    assert torch.equal(model(replace(inputs, features=2 * inputs.features)).logits, expected)
    inputs.features *= 2
    assert torch.equal(model(inputs).logits, expected)


def test_a_grouped_epoch_has_each_question_once(make, toy):
    examples = grouped(make("baseline")[0], toy)
    orders = [epoch_order(examples, TrainSettings(group_by_image=True), 0, e) for e in (0, 1)]
    assert sorted(orders[0]) == list(range(24))
    assert (np.diff(examples.images[orders[0]]) != 0).sum() == 5
    assert list(examples.images[orders[0]]) != list(examples.images[orders[1]])


@pytest.mark.parametrize("group_by_image", [False, True])
@pytest.mark.parametrize("name", ["css", "genb"])
def test_a_compiled_run_learns_like_a_plain_one(toy, name, group_by_image):
    torch.compiler.reset()
    options = {"preset": "quick", "batch_size": 150, "epochs": 2, "quiet": True}
    options["group_by_image"] = group_by_image
    plain, fast = (train(toy, name, compile=wanted, **options) for wanted in (False, True))
    assert fast.history["loss"].tolist() == pytest.approx(plain.history["loss"].tolist(), rel=0.1)
    assert fast.method.predict(fast.batch(toy.split("val")).inputs)["answer"]
