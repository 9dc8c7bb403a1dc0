"""Each fast part against the plain one that it replaces."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from vqalib.data.batches import CPU, examples_of
from vqalib.data.text import PAD
from vqalib.fast import FAST, speed_up
from vqalib.fast.arithmetic import fast_arithmetic, uses_bf16
from vqalib.fast.dropout import FastDropout
from vqalib.fast.gru import PrefixTreeEncoder
from vqalib.fast.images import FastStore, distinct_images, free_memory
from vqalib.fast.updn import DotWithEachKey
from vqalib.methods.css import contributions, with_probe
from vqalib.methods.grounded import OTHERS
from vqalib.models.layers import FC
from vqalib.models.question import QuestionEncoder
from vqalib.models.updn import UpDn
from vqalib.training import train
from vqalib.training.settings import TrainSettings


def grouped(method, data):
    store, questions = FastStore(data, CPU, grouped=True), data.split("train").head(24)
    return examples_of(data, questions, method.task, method.tokenize, store).batch(np.arange(24))


def losses_and_gradients(method, batch):
    found = []

    def step(loss, group="model", **_):
        weights = list(method.parameter_groups()[group])
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True, retain_graph=True)
        found.append([loss, *gradients])

    torch.manual_seed(1)
    method.update(batch, step)
    return found


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in ("baseline", "question_only", "rubi", "lmh", "gge", "dlr")),
        *((name, {}) for name in ("question_adjustment", "grounded")),
        ("grounded", {"match": False, "count": False}),
        ("css", {"backbone": "grounded", "word_share": 0}),
        *((name, {"width": 512}) for name in ("baseline", "css")),
        *(("baseline", {"backbone": name}) for name in ("san", "ban")),
        *(("genb", {"invent_for": each}) for each in ("question", "image")),
        *((name, {"word_share": share}) for name in ("css", "lmh_css") for share in (0, 1)),
    ],
)
def test_every_step_has_the_plain_loss_and_gradients(make, toy, name, settings):
    plain, batch = make(name, **settings)
    fast, short_cut = copy.deepcopy(plain), grouped(plain, toy)
    assert len(distinct_images(short_cut.inputs.features).features) == 6
    speed_up(fast, short_cut.inputs)
    assert not any(type(part) in (*FAST, torch.nn.Dropout) for part in fast.modules())
    for part in (*plain.modules(), *fast.modules()):
        if isinstance(part, torch.nn.Dropout):
            part.p = 0
    expected, found = losses_and_gradients(plain, batch), losses_and_gradients(fast, short_cut)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-3)


def test_the_contrast_is_that_of_asking_about_each_other_image_in_turn(make, toy):
    plain, batch = make("grounded")
    fast, inputs, answers = copy.deepcopy(plain).eval(), grouped(plain, toy).inputs, []
    speed_up(fast, inputs)
    for i in range(OTHERS):
        image = {name: values[[i] * 24] for name, values in plain.others().items()}
        answers.append(plain.eval().probabilities(replace(batch.inputs, **image)))
    for found in (plain.usual(batch.inputs), fast.usual(inputs)):
        torch.testing.assert_close(found, torch.stack(answers).mean(0))


def test_the_tree_gives_each_word_its_plain_contribution(make):
    plain, batch = make("css")
    fast = copy.deepcopy(plain)
    speed_up(fast, batch.inputs)
    found = []
    for method in (plain, fast):
        inputs, probe = with_probe(batch.inputs, words=True)
        found.append(contributions(method.eval().model(inputs).logits, batch.targets, probe))
    assert type(fast.model.read) is PrefixTreeEncoder and found[0].any()
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-3)


def two_encoders(seed):
    """PyTorch's GRU and the tree, and questions of few words, so that many start alike."""
    torch.manual_seed(seed)
    plain = QuestionEncoder(list("abcde"), 4, 6).double()
    fast = copy.deepcopy(plain)
    fast.__class__ = PrefixTreeEncoder
    count, length = torch.randint(1, 9, (2,)).tolist()
    real = torch.arange(length) < torch.randint(length + 1, (count, 1))  # some are empty
    return plain, fast, torch.randint(1, 5, real.shape) * real


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("probed", [False, True])
def test_the_tree_has_the_first_and_second_gradients_of_pytorchs_gru(seed, probed):
    *encoders, tokens = two_encoders(seed)
    probe, found = torch.randn(tokens.shape).double().requires_grad_() if probed else None, []
    for encoder in encoders:
        weights = [*encoder.parameters(), *[probe] * probed]
        states = encoder.states(tokens, probe) * (tokens != PAD)[..., None]
        once = torch.autograd.grad(states.sin().sum(), weights, retain_graph=True)
        first = torch.autograd.grad(states.sin().sum(), weights, create_graph=True)
        second = torch.autograd.grad(sum(slope.square().sum() for slope in first), weights)
        found.append([states, once, first, second])
    torch.testing.assert_close(*found)


def test_the_tree_works_under_torch_func():
    *encoders, tokens = two_encoders(0)
    probe, found = torch.zeros(tokens.shape).double(), []
    for encoder in encoders:
        slopes = torch.func.jacrev(partial(encoder.states, tokens))(probe)
        found.append(slopes[tokens != PAD])
    torch.testing.assert_close(*found)


def test_the_gradient_of_the_attention_matches_finite_differences():
    torch.manual_seed(0)
    keys, query = (torch.randn(shape).double().requires_grad_() for shape in [(3, 4, 5), (3, 5)])
    assert torch.autograd.gradcheck(DotWithEachKey.apply, (keys, query))
    assert torch.autograd.gradgradcheck(DotWithEachKey.apply, (keys, query))


@pytest.mark.parametrize("options", [{"precision": "bf16"}, {"compile": True}])
def test_a_wide_model_also_learns_in_bf16_and_compiled(toy, options):
    torch.compiler.reset()
    short = {"preset": "quick", "width": 512, "batch_size": 16, "max_steps": 2, "quiet": True}
    with torch.compiler.set_stance(force_backend="aot_eager"):
        plain, other = (train(toy, **short | o) for o in ({"precision": "float32"}, options))
    assert other.history["loss"].tolist() == pytest.approx(plain.history["loss"].tolist(), rel=0.1)


def added(self, v, q):
    return self.score(self.dropout(self.region_key(v) + self.question_key(q)[:, None]))[..., 0]


def without_dropout(self, v, q):
    return self.score(self.region_key(v) * self.question_key(q)[:, None])[..., 0]


def forward(self, inputs, plain=UpDn.forward):
    output = plain(self, inputs)
    return replace(output, question=output.question.tanh())


def detached(self, v, q):
    fit = self.region_key(v) * self.question_key(q.detach())[:, None]
    return self.score(self.dropout(fit))[..., 0]


@pytest.mark.parametrize("edit", [added, without_dropout, detached, forward])
def test_an_edited_plain_part_is_never_replaced_by_its_twin(make, monkeypatch, edit):
    monkeypatch.setattr(UpDn, "forward" if edit is forward else "region_scores", edit)
    method, batch = make("baseline")
    state = torch.get_rng_state()
    speed_up(method, batch.inputs)
    assert type(method.model) is UpDn and type(method.model.region_key) is FC
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    "reader",
    [partial(torch.nn.GRU, num_layers=2), partial(torch.nn.GRU, bias=False), torch.nn.LSTM],
)
def test_another_recurrent_layer_is_never_walked_as_a_tree(make, reader):
    method, batch = make("baseline")
    method.model.read.gru = reader(method.sizes.word_size, method.sizes.width, batch_first=True)
    speed_up(method, batch.inputs)
    assert type(method.model.read) is QuestionEncoder


def test_changed_features_are_never_answered_from_the_short_cut(make, toy):
    method, batch = make("baseline")
    inputs = grouped(method, toy).inputs
    speed_up(method, inputs)
    model = method.eval().model
    expected = model(replace(batch.inputs, features=2 * batch.inputs.features)).logits
    assert torch.equal(model(replace(inputs, features=2 * inputs.features)).logits, expected)
    inputs.features *= 2
    assert torch.equal(model(inputs).logits, expected)


@pytest.mark.parametrize(("invent_for", "images"), [("question", 24), ("image", 6)])
def test_a_setting_and_not_the_store_says_who_shares_an_invented_image(
    make, toy, invent_for, images
):
    method, batch = make("genb", invent_for=invent_for)
    for inputs in (batch.inputs, grouped(method, toy).inputs):
        assert len(method.imagine(inputs).features.unique(dim=0)) == images


@pytest.mark.parametrize("p", [0.2, 0.5])
def test_dropout_drops_each_unit_independently_at_its_rate(p):
    torch.manual_seed(0)
    out = FastDropout(p)(torch.ones(50_001, 3))
    assert out.unique().tolist() == pytest.approx([0, 1 / (1 - p)])
    assert (out == 0).float().mean(0).tolist() == pytest.approx([p] * 3, abs=0.01)
    assert (out[:, :2] == 0).all(1).float().mean() == pytest.approx(p * p, abs=0.01)


@pytest.mark.parametrize("native", [False, True])
def test_auto_means_bf16_on_a_cpu_only_if_it_has_it_and_the_model_is_wide(monkeypatch, native):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert [uses_bf16("auto", CPU, width) for width in (128, 1024)] == [False, native]
    assert not uses_bf16("float32", CPU, 1024)


def test_a_wide_models_float32_products_stay_float32_and_the_setting_is_put_back(make):
    method, _ = make("baseline", width=512)
    a, b = torch.randn(2, 600, 600)
    before = torch.backends.mkldnn.matmul.fp32_precision
    with fast_arithmetic(method, TrainSettings(precision="float32"), CPU):
        error = (a @ b - a.double() @ b.double()).abs().max()
    assert error < 1e-3  # in bf16 it is about 0.3
    assert torch.backends.mkldnn.matmul.fp32_precision == before


def test_memory_that_pytorch_has_cached_counts_as_free(monkeypatch):
    for name, value in {
        "mem_get_info": (10, 80),
        "memory_reserved": 69,
        "memory_allocated": 4,
    }.items():
        monkeypatch.setattr(torch.cuda, name, lambda device, value=value: value)
    assert free_memory(torch.device("cuda")) == 75


@pytest.mark.parametrize("group_by_image", [False, True])
@pytest.mark.parametrize("name", ["css", "genb"])
def test_a_compiled_run_learns_like_a_plain_one(toy, name, group_by_image):
    torch.compiler.reset()
    options = {"preset": "quick", "batch_size": 150, "epochs": 2, "quiet": True}
    options["group_by_image"] = group_by_image
    # CSS makes many graphs, and writing C++ for each takes minutes. GenB's do go that far.
    with torch.compiler.set_stance(force_backend="aot_eager" if name == "css" else None):
        plain, fast = (train(toy, name, compile=wanted, **options) for wanted in (False, True))
    assert fast.history["loss"].tolist() == pytest.approx(plain.history["loss"].tolist(), rel=0.1)
    assert fast.method.predict(fast.batch(toy.split("val")).inputs)["answer"]
