import math
from dataclasses import replace

import pytest
import torch

from vqalib.data.prepared import Contents
from vqalib.data.writing import write_dataset
from vqalib.methods.dlr import dlr_losses, mask_loss
from vqalib.models.decomposed import apply_mask, survivors, type_attention
from vqalib.training import Run, train

T = torch.tensor


def test_type_attention_counts_fourteen_slots():
    is_word = T([[True, True, False], [True, True, True]])
    weights = type_attention(T([[math.log(7), 0, 9], [0, 0, 0]]), is_word)
    torch.testing.assert_close(weights, T([[7 / 20, 1 / 20, 0], [1 / 14] * 3]))
    assert survivors(weights, is_word).int().tolist() == [[0, 1, 0], [1, 1, 1]]
    assert survivors(T([[0.6, 0.4, 0]]), is_word[:1]).int().tolist() == [[0, 1, 0]]


def test_a_zero_mask_rules_an_answer_out_and_the_loss_can_push_it_there():
    assert apply_mask(T([[-1.0, -1, 30]]), T([[1, 0.25, 0]])).softmax(1)[
        0
    ].tolist() == pytest.approx([0.8, 0.2, 0])
    logits = torch.zeros(1, 2, requires_grad=True)
    mask_loss(logits, T([[True, False]])).backward()
    assert logits.grad.tolist() == [[-0.25, 0.25]]


def test_the_answer_loss_by_hand(make):
    method, batch = make("dlr")
    answers, trace = method.task.answers, method.model.trace(batch.inputs)
    targets = torch.zeros_like(batch.targets)
    targets[:6, answers.index("yes")], targets[6:, answers.index("red")] = 1, 1
    even = replace(trace, yes=0 * trace.yes, scores=0 * trace.scores, mask=1 + 0 * trace.mask)
    losses = dlr_losses(even, replace(batch, targets=targets), method.model.verdicts, targets > 0)
    assert losses["verify"].item() == pytest.approx(
        math.log(2) / 4 + math.log(len(answers)) * 3 / 4
    )


def test_the_answer_loss_does_not_train_the_mask(make):
    method, batch = make("dlr")
    model = method.model
    dlr_losses(model.trace(batch.inputs), batch, model.verdicts, batch.prior > 0)[
        "verify"
    ].backward()
    assert model.type_key.weight.grad is None
    assert model.object_key.weight.grad.any() and model.concept_key.weight.grad.any()


@pytest.mark.parametrize("without", ["nothing", "attention", "threshold", "mask"])
def test_padding_and_hidden_regions_change_nothing(make, without):
    method, batch = make("dlr", without=without)
    for weights in method.parameters():
        weights.data += 0.1 * torch.randn_like(weights)
    model, inputs = method.model.eval(), batch.inputs
    inputs.region_mask[:, 0] = False
    noisy = inputs.features + 9 * ~inputs.region_mask[..., None]
    changed = replace(
        inputs, tokens=torch.nn.functional.pad(inputs.tokens, (0, 11)), features=noisy
    )
    torch.testing.assert_close(model(changed).logits, model(inputs).logits, atol=1e-3, rtol=1e-4)
    losses = method.update(batch, lambda loss: None)
    assert ("category" in losses, "mask" in losses) == (without != "threshold", without != "mask")


def test_the_predicted_type_chooses_the_route(make):
    method, batch = make("dlr", without="mask")
    method.eval().model.is_yes_no.bias.data.fill_(99)
    assert set(method.predict(batch.inputs)["answer"]) <= {"yes", "no"}
    method.model.is_yes_no.bias.data.fill_(-99)
    expected = method.model.trace(batch.inputs).scores.argmax(1).tolist()
    assert method.predict(batch.inputs)["answer"] == [method.task.answers[i] for i in expected]


def test_scrambled_types_change_no_prediction(toy, tmp_path):
    questions, types = toy.questions.copy(), ["question_type", "answer_type"]
    held_out = questions["split"] != "train"
    questions.loc[held_out, types] = (
        questions.loc[held_out, types].sample(frac=1, random_state=0).values
    )
    contents = Contents(questions, toy.images.reset_index(), toy.arrays)
    scrambled = write_dataset(tmp_path / "data", contents, {"name": "x", "version": "1"})
    options = {"preset": "quick", "epochs": 8, "quiet": True}
    first, second = (train(d, "dlr", out=tmp_path / d.name, **options) for d in (toy, scrambled))
    answers = first.predictions("test")["prediction"]
    assert answers.nunique() > 2
    assert answers.equals(Run(second.folder, toy).predictions("test")["prediction"])
