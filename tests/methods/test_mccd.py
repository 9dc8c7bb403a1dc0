import math
from dataclasses import replace

import pytest
import torch
import transformers

from vqalib.errors import VqalibError
from vqalib.methods.mccd import cycle, discrepancy
from vqalib.training import train

T = torch.tensor
each_host = pytest.mark.parametrize("host", ["visualbert", "stg"])


def test_the_terms_by_hand():
    # Distances 5 and 1 are averaged, then inverted.
    assert discrepancy(T([[3.0, 4], [1, 0]]), torch.zeros(2, 2)).item() == pytest.approx(
        1 / 3, 1e-4
    )
    q, a, v = 0.9, 0.5, 0.2

    def kl(p, r):
        return p * math.log(p / r) + (1 - p) * math.log((1 - p) / (1 - r))

    found = cycle(*(T([[p, 1 - p]]).log() for p in (q, a, v))).item()
    assert found == pytest.approx(kl(q, a) + kl(a, v) + kl(v, q), 1e-5)


def test_a_constant_satisfies_both_terms():
    fused = torch.randn(5, 7, generator=torch.Generator().manual_seed(0)).double()
    assert discrepancy(fused, fused + 1e4) < 1e-4
    assert cycle(*[fused + 1e4] * 3) == 0


@each_host
def test_each_term_can_be_switched_off(make, host):
    def losses(**settings):
        method, batch = make("mccd", host, **settings)
        return {k: v.item() for k, v in method.eval().update(batch, lambda loss: None).items()}

    full = losses()
    assert losses(gap_weight=0)["loss"] == pytest.approx(full["answer"] + full["cycle"])
    assert losses(cycle_weight=0)["loss"] == pytest.approx(full["answer"] + full["gap"])
    less = [losses(**{f"{name}_gap": False})["gap"] for name in ("question", "audio", "video")]
    assert max(less) < full["gap"]
    assert sum(less) == pytest.approx(2 * full["gap"])


@each_host
def test_each_bias_learner_has_one_modality(make, host):
    method, batch = make("mccd", host)
    inputs, before = batch.inputs, method.eval().bias_logits(batch)
    changes = {
        "question": {"tokens": inputs.tokens.roll(1, 0)},
        "audio": {"streams": {"audio": inputs.streams["audio"] + 1}},
        "video": {"features": inputs.features + 1},
    }
    for name, change in changes.items():
        after = method.bias_logits(replace(batch, inputs=replace(inputs, **change)))
        assert [m for m in before if not torch.allclose(before[m], after[m], atol=1e-6)] == [name]


def backwards(inputs):
    audio = {"audio": inputs.streams["audio"].flip(1)}
    return replace(inputs, features=inputs.features.flip(1), streams=audio)


@each_host
def test_reversing_a_clip_can_change_the_answer(clips, make, host):
    run = train(clips, backbone=host, epochs=20, batch_size=32, quiet=True)
    inputs = run.batch(clips.questions).inputs
    assert run.method.predict(inputs) != run.method.predict(backwards(inputs))
    method, batch = make("baseline", host, positions=False)
    first, second = (method.eval().model(x).logits for x in (batch.inputs, backwards(batch.inputs)))
    torch.testing.assert_close(first, second, atol=1e-4, rtol=1e-4)


@each_host
def test_a_sense_that_is_off_has_no_effect(make, host):
    method, batch = make("baseline", host, senses="qv")
    model, inputs = method.eval().model, batch.inputs
    louder = replace(inputs, streams={"audio": inputs.streams["audio"] + 1})
    assert torch.equal(model(louder).logits, model(inputs).logits)


def test_published_weights_load_and_no_question_is_cut(clips, tmp_path):
    sizes = {
        "hidden_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "intermediate_size": 8,
    }
    saved = transformers.VisualBertModel(
        transformers.VisualBertConfig(vocab_size=6, visual_embedding_dim=20, **sizes)
    )
    saved.save_pretrained(tmp_path)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "piano"]
    transformers.BertTokenizer(vocab={word: i for i, word in enumerate(words)}).save_pretrained(
        tmp_path
    )
    options = {"pretrained": str(tmp_path), "width": 8, "max_steps": 1, "learning_rate": 0}
    model = train(clips, "mccd", preset="paper", quiet=True, **options).method.model
    assert torch.equal(model.body.pooler.dense.weight, saved.pooler.dense.weight)
    assert model.tokenize(["piano " * 40]).tolist() == [[2, *[5] * 40, 3]]
    with pytest.raises(VqalibError, match="at most 128 words"):
        model.tokenize(["piano " * 400])


def test_senseless_combinations_are_refused(toy, clips):
    with pytest.raises(VqalibError, match="mccd on visualbert needs sound, and toy has none"):
        train(toy, "mccd")
    with pytest.raises(VqalibError, match="genb has no backbone that can hear"):
        train(clips, "genb")
    assert train(clips, preset="quick", quiet=True).config["backbone"] == "visualbert"
