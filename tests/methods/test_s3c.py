import itertools
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
import transformers

from vqalib.data.prepared import Contents
from vqalib.data.writing import write_dataset
from vqalib.errors import VqalibError
from vqalib.methods.s3c import answer_score, self_critical_loss
from vqalib.models.explainer import REASON
from vqalib.training import Run, train

T = torch.tensor


def test_the_answer_score_by_hand():
    chances = T([[0.6, 0.9, 0.1, 1], [0.5, 0.1, 1, 1]]).log()
    assert answer_score(chances, T([[5, 6, 9, 0], [5, 9, 0, 0]]), end=9).tolist() == pytest.approx(
        [0.75, 0.5]
    )


def test_the_reward_weighs_the_gradient_and_gets_none():
    log_p, scores, base = (T(x, requires_grad=True) for x in ([[-1.0, -2]], [[0.9, 0.1]], [0.5]))
    self_critical_loss(log_p, scores, base).backward()
    assert log_p.grad[0].tolist() == pytest.approx([-0.2, 0.2])
    assert scores.grad is None and base.grad is None


@pytest.fixture
def one(make):
    """An untrained S3C, with the prefix, the question and an answer of one sample."""
    method, batch = make("s3c")
    prefix = method.model.prefix(batch.inputs)[:1].detach()
    return method, prefix, batch.inputs.tokens[:1], method.answer_part(batch)[:1]


@pytest.mark.parametrize(("base", "direction"), [(0.0, 1), (1.0, -1)])
def test_a_helpful_candidate_gains_and_a_harmful_one_loses(one, base, direction):
    method, prefix, question, answer = one
    reasons = method.candidates(prefix, question, 2)

    def log_p():
        twice = (x.repeat_interleave(2, 0) for x in (prefix, question, answer))
        return method.with_reason(next(twice), next(twice), reasons, next(twice))[0].sum(1)

    before = log_p()
    # Against a base score of 0 every candidate helps, and against 1 every one harms.
    method.critic(prefix, question, answer, torch.full(answer.shape, base).log()).backward()
    torch.optim.SGD(method.parameters(), 1e-2).step()
    assert (direction * (log_p() - before) > 0).all()


def test_scores_are_those_of_a_plain_forward_pass(one):
    method, prefix, question, _ = one
    model, answer = method.model, method.model.part(["red cat"], end=True)
    tokens = torch.cat([question[question > 0][None], model.part(["the answer is"]), answer], 1) - 1
    words = model.lm.get_input_embeddings()(tokens)
    logits = model.lm(inputs_embeds=torch.cat([prefix, words], 1)).logits[0]
    expected = -F.cross_entropy(logits[-4:-1], tokens[0, -3:], reduction="none")
    torch.testing.assert_close(method.directly(prefix, question, answer)[0], expected)


@pytest.mark.parametrize("name", ["s3c", "post_hoc"])
def test_padding_and_batching_change_nothing(make, toy, name):
    method, batch = make(name)
    inputs, rows = batch.inputs, toy.split("train").head(24)
    together = method.eval().predict(inputs)
    padded = replace(inputs, tokens=F.pad(inputs.tokens, (0, 5)))
    assert method.predict(padded) == together
    texts = list(rows["explanation"]), list(rows["answer"])
    for i in range(0, 24, 5):
        one = slice(i, i + 1)
        words = inputs.tokens[one, : (inputs.tokens[i] > 0).sum()]
        alone = replace(
            inputs, tokens=words, features=inputs.features[one], region_mask=inputs.region_mask[one]
        )
        assert method.predict(alone) == {key: found[one] for key, found in together.items()}
        if name == "s3c":
            reward = method.rewards(alone, *(part[one] for part in texts))
            torch.testing.assert_close(reward, method.rewards(padded, *texts)[one])


def test_a_full_beam_finds_the_likeliest_reasons(one):
    method, prefix, question, answer = one
    model, end = method.model, method.model.spelling.end
    found = model.write(prefix, [question, model.prompt(REASON, prefix)], 2, beams=end - 1)[0]
    every = T([pair for pair in itertools.product(range(1, end + 1), repeat=2) if pair[0] != end])
    many = [x.expand(len(every), *x.shape[1:]) for x in (prefix, question, answer)]
    assert torch.equal(
        found, every[method.with_reason(*many[:2], every, many[2])[0].sum(1).argmax()]
    )


@pytest.mark.parametrize(("critic", "judged"), [("none", 0), ("labelled", 1), ("all", 1)])
def test_which_samples_get_which_loss(make, critic, judged):
    method, batch = make("s3c", critic=critic, explained_share=0.25)
    assert set(method.update(batch, lambda loss: None)) == {"loss", "caption"}
    method.progress, sizes, judge = 0.9, [], method.critic
    method.critic = lambda prefix, *rest: sizes.append(len(prefix)) or judge(prefix, *rest)
    labelled = sum(map(bool, method.reasons[:24]))
    assert 0 < labelled < 24 and sum(map(bool, method.reasons)) == 150
    assert len(method.losses(batch)) == 3 + judged
    assert sizes == {"none": [], "labelled": [labelled], "all": [24]}[critic]


@pytest.mark.parametrize("name", ["s3c", "post_hoc"])
def test_no_held_out_answer_or_explanation_reaches_a_prediction(toy, tmp_path, name):
    questions = toy.questions.copy()
    held_out = questions["split"] != "train"
    questions.loc[held_out, "explanation"] = "leaked"
    questions["answers"] = [
        ["leaked"] if out else a for a, out in zip(questions["answers"], held_out, strict=True)
    ]
    contents = Contents(questions, toy.images.reset_index(), toy.arrays)
    spoilt = write_dataset(tmp_path / "data", contents, {"name": "x", "version": "1"})
    runs = [
        train(d, name, preset="quick", epochs=4, max_steps=None, out=tmp_path / d.name, quiet=True)
        for d in (toy, spoilt)
    ]
    first, second = (Run(run.folder, toy).predictions("test") for run in runs)
    assert first.equals(second)
    assert first["predicted_explanation"].str.len().max() > 0


def test_a_published_language_model_loads_and_can_be_frozen(toy, tmp_path):
    letters = {letter: i for i, letter in enumerate("abcdefghijklmnopqrstuvwxyz0123456789ĠĊ")}
    tokenizer = transformers.GPT2Tokenizer(vocab=letters | {"<|endoftext|>": 38}, merges=[])
    tokenizer.save_pretrained(tmp_path)
    config = transformers.GPT2Config(
        vocab_size=39, n_embd=8, n_layer=1, n_head=1, bos_token_id=38, eos_token_id=38
    )
    (saved := transformers.GPT2LMHeadModel(config)).save_pretrained(tmp_path)
    options = {
        "pretrained": str(tmp_path),
        "width": 8,
        "freeze_language_model": True,
        "longest_reason": 3,
    }
    model = train(toy, "s3c", preset="paper", max_steps=3, quiet=True, **options).method.model
    torch.testing.assert_close(model.lm.state_dict(), saved.state_dict(), rtol=0, atol=0)
    assert model.texts(model.part(["a red\ncat", "no"], end=True)) == ["a red cat", "no"]
    assert model.part(["a"]).tolist() == [[37, 1]]  # GPT-2's token 0 is not our padding


def test_a_dataset_without_explanations_is_refused(clips):
    with pytest.raises(VqalibError, match="toy-av has no explanations"):
        train(clips, "s3c", preset="quick")
