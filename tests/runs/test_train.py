import json
import subprocess
import sys
import time

import pytest
import torch
from filelock import FileLock
from safetensors.torch import load_file

from data_recipes import load, prepare
from vqalib.errors import VqalibError
from vqalib.methods import METHODS, Method
from vqalib.methods.baseline import Baseline
from vqalib.runs import checkpoint
from vqalib.runs.plan import resolve
from vqalib.training import Run, train

QUICK = {"preset": "quick", "quiet": True, "device": "cpu"}


def test_the_baseline_learns_to_look_and_leans_on_the_prior():
    data = load("toy")
    baseline = train(data, quiet=True)
    blind = train(data, "question_only", epochs=3, quiet=True)
    assert baseline.accuracy("val") >= max(75, baseline.accuracy("test") + 20)
    for kind in ("yes/no", "number", "other"):
        assert baseline.accuracy("balanced", kind) > blind.accuracy("balanced", kind) + 5
    assert baseline.metrics["test"]["shuffled_images"] < baseline.accuracy("test") - 20
    assert blind.metrics["test"]["shuffled_images"] == blind.accuracy("test")
    assert baseline.history["test"].iloc[-1] == pytest.approx(baseline.accuracy("test"), abs=0.01)


def test_a_debiasing_method_gains_where_the_prior_has_changed():
    baseline, lmh = (train(load("toy"), name, quiet=True) for name in ("baseline", "lmh"))
    assert lmh.accuracy("test") > baseline.accuracy("test") + 5
    assert lmh.accuracy("val") < baseline.accuracy("val")


def test_a_run_says_what_share_it_cannot_answer(toy):
    run = train(toy, min_answer_count=40, **QUICK)
    test = toy.split("test")
    lost = sum(not set(people) & set(run.task.answers) for people in test["answers"]) / len(test)
    assert lost > 0.1 and f"For {lost:.0%} of the test questions, none of" in run.notes[0]


def test_a_finished_run_is_returned_and_another_is_refused(toy, tmp_path):
    first = train(toy, out=tmp_path, **QUICK)
    written = (tmp_path / "metrics.json").stat().st_mtime_ns
    assert train(toy, out=tmp_path, **QUICK).metrics == first.metrics
    with pytest.raises(VqalibError, match=r"settings\.width: 32 there, 16 here"):
        train(toy, out=tmp_path, width=16, **QUICK)
    with pytest.raises(VqalibError, match=r"data\.settings\.strength: 0\.8 there, 0\.1 here"):
        train(load("toy", images=240, strength=0.1), out=tmp_path, **QUICK)
    assert (tmp_path / "metrics.json").stat().st_mtime_ns == written


@pytest.mark.parametrize("name", ["metrics.json", "config.json"])
def test_other_peoples_files_are_left_alone(toy, tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(VqalibError, match="not a run's"):
        train(toy, out=tmp_path, **QUICK)
    assert (tmp_path / name).read_text() == '{"mine": 1}'


def test_two_processes_cannot_share_a_run(toy, tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(VqalibError, match="Another process"):
        train(toy, out=tmp_path, **QUICK)


def test_the_seed_decides_and_the_callers_random_numbers_are_untouched(toy, tmp_path):
    state = torch.get_rng_state()
    runs = [train(toy, out=tmp_path / str(i), seed=s, **QUICK) for i, s in enumerate([1, 1, 2])]
    a, b, c = (run.method.model.score.weight for run in runs)
    assert torch.equal(a, b)
    assert not torch.equal(a, c)
    assert torch.equal(state, torch.get_rng_state())


def test_a_killed_process_resumes_to_the_same_weights(empty_home, tmp_path):
    data, out = prepare("toy", images=240), tmp_path / "killed"
    command = [sys.executable, "-m", "vqalib", "train", "--preset", "quick", "--out", str(out)]
    command += ["--device", "cpu", "--max-steps", "120", "--set", "epochs=100"]
    file = out / "checkpoint.safetensors"
    with subprocess.Popen(command) as process:
        while process.poll() is None and not (
            file.exists() and checkpoint.read(file, "-")[1]["step"]
        ):
            time.sleep(0.01)
        process.kill()
    assert process.returncode != 0 and not (out / "metrics.json").exists()
    assert 0 < checkpoint.read(file, "-")[1]["step"] < 120
    subprocess.run(command, check=True)
    whole = train(data, out=tmp_path / "whole", epochs=100, max_steps=120, **QUICK)
    expected = load_file(whole.folder / file.name)
    torch.testing.assert_close(load_file(file), expected, rtol=0, atol=0)


def test_a_loss_that_is_not_finite_stops_the_run_and_spares_the_checkpoint(toy, tmp_path):
    class Diverges(Baseline):
        steps = 0

        def loss(self, batch):
            self.steps += 1
            return super().loss(batch) * (torch.nan if self.steps == 5 else 1)

    with pytest.raises(VqalibError, match="at step 5 the loss 'loss' was nan"):
        train(toy, Diverges, out=tmp_path, epochs=3, **QUICK)
    tensors, state = checkpoint.read(tmp_path / "checkpoint.safetensors", "method/")
    assert state["step"] == 3
    assert all(tensor.isfinite().all() for tensor in tensors.values())
    assert not (tmp_path / "metrics.json").exists()


def test_an_edited_method_never_gets_a_stale_result(toy):
    class Scaled(Baseline):
        def loss(self, batch):
            return factor * super().loss(batch)

    factor = 1
    first = train(toy, Scaled, **QUICK)
    factor = 0
    assert first.history["loss"][0] > train(toy, Scaled, **QUICK).history["loss"][0] == 0


def test_a_method_may_step_twice_use_more_labels_and_write_text(toy, tmp_path):
    class Explains(Method):
        def setup(self, data):
            lengths = data.split("train")["explanation"].str.len().tolist()
            self.register_buffer("lengths", torch.tensor(lengths), persistent=False)

        def update(self, batch, step):
            for _ in range(2):
                step(self.model(batch.inputs).logits.square().mean())
            return {"length": self.lengths[batch.rows].float().mean()}

        def predict(self, inputs):
            return super().predict(inputs) | {"explanation": ["because"] * len(inputs.tokens)}

    run = train(toy, Explains, out=tmp_path, **QUICK)
    assert run.history["length"][0] == pytest.approx(
        toy.split("train")["explanation"].str.len().mean()
    )
    first = json.loads((tmp_path / "predictions" / "test.json").read_text())[0]
    assert (list(first), first["explanation"]) == (
        ["question_id", "answer", "explanation"],
        "because",
    )
    assert Run(tmp_path, method=Explains).method.model.score.weight.isfinite().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "rubbi"}, "Did you mean 'rubi'"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"penalty": 1}, "Unknown setting 'penalty'"),
        ({"method": "question_only", "backbone": "san"}, "brings its own model"),
        ({"pretrained": "x"}, "of lxmert and visualbert only"),
        ({"device": "cuda:99"}, "no device 'cuda:99'"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"min_answer_count": 10**6}, "Fewer than two answers"),
    ],
)
def test_mistakes_are_named_and_do_not_claim_the_folder(toy, tmp_path, options, message):
    with pytest.raises(VqalibError, match=message):
        train(toy, out=tmp_path, **QUICK | options)
    assert not (tmp_path / "config.json").exists()


@pytest.mark.parametrize(
    ("method", "backbone", "expected"),
    [
        ("lmh", None, ("adamax", 2e-3, 512, 15)),
        ("rubi", None, ("adam", 6e-4, 256, 22)),
        ("gge", "ban", ("adamax", 1e-3, 512, 25)),
        ("genb", "lxmert", ("adam", 5e-5, 32, 4)),
    ],
)
def test_the_paper_preset_has_each_papers_schedule(toy, method, backbone, expected):
    settings = resolve(toy, METHODS[method], backbone, "paper", 0, {}).config["settings"]
    assert (
        tuple(settings[k] for k in ("optimiser", "learning_rate", "batch_size", "epochs"))
        == expected
    )
